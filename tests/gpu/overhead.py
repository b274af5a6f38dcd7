"""Times a ResNet-50 step bare, recorded, under PyTorch's memory history and with a remedy, in turns."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from recording import REMEDY, VRAMWHY

ROUNDS, COPIES = 6, 4  # a process is a few percent faster or slower than its twin for as long as it lives
SCRIPT = [sys.executable, Path(__file__).parent / "workloads/step_time.py"]


def main(folder):
    commands = {
        "bare": lambda _: SCRIPT,
        "vramwhy": lambda copy: [VRAMWHY, "run", "-o", f"{folder}/{copy}", "--", *SCRIPT],
        "memory history": lambda _: [*SCRIPT, "history"],
        "small-stack alone": lambda _: [
            "env",
            f"LD_PRELOAD={REMEDY}",
            "VRAMWHY_REMEDIES=small-stack",
            *SCRIPT,
        ],
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    workers = [
        (name, subprocess.Popen(make(copy), **pipes))
        for copy in range(COPIES)
        for name, make in commands.items()
    ]
    times = {name: [] for name in commands}
    for _ in range(ROUNDS + 1):
        for name, worker in workers:
            print(file=worker.stdin, flush=True)
            times[name].append(float(worker.stdout.readline()))
    for _, worker in workers:
        worker.stdin.close()
    for _, worker in workers:
        worker.wait()
    bare = statistics.median(times["bare"][COPIES:])
    for name, seconds in times.items():
        median = statistics.median(seconds[COPIES:])
        each = " ".join(
            f"{statistics.median(seconds[COPIES + copy :: COPIES]) / bare:.3f}" for copy in range(COPIES)
        )
        print(f"{name}: {median * 1000:.1f} ms, x{median / bare:.3f} (each process: {each})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
