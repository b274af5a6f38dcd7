"""Kills the program, the collector or both at seeded moments. KILLS=1000 tries more of them."""

import contextlib
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recording import BUILD, VRAMWHY, Recording, environment

KILLS, AT_ONCE = int(os.environ.get("KILLS", 60)), 10


def kill_program(collector):
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{collector.pid}/task/{collector.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)


def try_kill(seed, folder, env):
    """Returns how many of the program's streams the trace had to hold."""
    chance = random.Random(seed)
    victims = chance.choice([["program"], ["collector"], ["program", "collector"]])
    moment = chance.choice([chance.uniform(0, 0.05), *[chance.uniform(0, 2.7)] * 4])
    trace = folder / f"{seed}.vramwhy"
    command = [VRAMWHY, "run", "-o", trace, "--", BUILD / "tests/ticker"]
    collector = subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    time.sleep(moment)
    killed_at = time.monotonic()
    if "program" in victims:
        kill_program(collector)
        time.sleep(chance.uniform(0, 0.01))
    if "collector" in victims:
        collector.kill()
        collector.wait()
    lines = collector.communicate(timeout=30)[0].split()  # the pipe ends only when the program does

    if lines and "program" not in victims:
        assert lines[-1] == "finished", seed
    if not lines and (not trace.exists() or trace.stat().st_size == 0):
        return 0
    owed_until = killed_at - 1 if "collector" in victims else killed_at
    owed = sum(line != "finished" and float(line) < owed_until for line in lines)
    objects = [held for process in Recording(trace).report()["processes"] for held in process["objects"]]
    assert sum(held["count"] for held in objects if held["kind"] == "stream") >= owed, seed
    return owed


def test_a_trace_holds_all_up_to_a_second_before_a_kill(tmp_path, fake_gpu):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        owed = list(pool.map(lambda seed: try_kill(seed, tmp_path, environment(fake_gpu)), range(KILLS)))
    assert sum(count > 0 for count in owed) > KILLS / 3
