"""Times a ResNet-50 step bare, recorded, and under PyTorch's memory history, taking turns in one run."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from recording import VRAMWHY

ROUNDS = 10
SCRIPT = [sys.executable, Path(__file__).parent / "workloads/step_time.py"]


def main(folder):
    commands = {
        "bare": SCRIPT,
        "vramwhy": [VRAMWHY, "run", "-o", f"{folder}/trace", "--", *SCRIPT],
        "memory history": [*SCRIPT, "history"],
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    workers = {name: subprocess.Popen(command, **pipes) for name, command in commands.items()}
    times = {name: [] for name in workers}
    for _ in range(ROUNDS + 1):
        for name, worker in workers.items():
            print(file=worker.stdin, flush=True)
            times[name].append(float(worker.stdout.readline()))
    for name, worker in workers.items():
        worker.communicate()
        warm = times[name][1:]
        ratios = [time / bare for time, bare in zip(warm, times["bare"][1:])]
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
        print(f"{name}: {statistics.median(warm) * 1000:.1f} ms, x{statistics.median(ratios):.3f} ({spread})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
