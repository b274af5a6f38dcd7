"""Records programs and their leaky twins into a folder: NAME.vramwhy, and the truth in NAME.json."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from program import stable_hash
from sites import LEAST_BLOCKS, LEAST_BYTES, MIB, choose_sites, is_even

HERE = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 120
IDLE_SECONDS = 2
BINS_PER_DOUBLING = 32  # as in plant.cpp


class RunError(Exception):
    pass


class WeakPlantError(Exception):
    """The run worked, but what the plant kept is not plainly a leak, so the twin does not count."""


def confirm(blocks, history):
    """The size of a leak, from the plant's own history of (time, bytes)."""
    total = sum(size for _, size in history)
    if total < LEAST_BYTES or blocks < LEAST_BLOCKS / 2:
        raise WeakPlantError(f"it kept only {total:,} B in {blocks:,} blocks")
    return {"blocks": blocks, "bytes": total}


def start_of_bin(index):
    doublings, step = divmod(index, BINS_PER_DOUBLING)
    return 2**doublings * (1 + step / BINS_PER_DOUBLING)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_listening(process, port):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RunError("it never listened")


@dataclass
class Recorder:
    vramwhy: Path
    folder: Path
    work: Path  # generated inputs, the plant, and the sites chosen for it
    conda: Path

    def build_plant(self):
        flags = "-x c++ -std=c++20 -O2 -shared -fPIC -fno-exceptions -fno-builtin -ftls-model=initial-exec"
        with tempfile.TemporaryDirectory(dir=self.work) as scratch:
            subprocess.run(
                ["gcc", *flags.split(), HERE / "plant/plant.cpp", "-o", f"{scratch}/so"], check=True
            )
            os.replace(f"{scratch}/so", self.work / "libplant.so")

    def run(self, program, scratch, env, trace=None):
        """Runs the program in an empty folder, and a server's client beside it."""
        port = free_port()
        names = {"in": self.work / "inputs", "conda": self.conda / "bin", "port": port, "scratch": scratch}
        names |= {"python": sys.executable, "workloads": HERE / "workloads"}
        options = {"cwd": scratch, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        plain = {"PATH": "/usr/bin:/bin", "HOME": scratch, "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
        base = {**(os.environ if program.gpu else plain), **program.env}

        def words(command):
            return [word.format_map(names) for word in shlex.split(command)]

        def run_beside(command):
            subprocess.run(
                words(command), env=base, stderr=log, check=True, timeout=TIMEOUT_SECONDS, **options
            )

        for name, text in program.files.items():
            (scratch / name).write_text(text.format_map(names))
        # The shell loads the plant into the program alone. It also keeps the program's errors apart from
        # vramwhy's report, which a failure would otherwise show for a program that is set aside.
        preload = 'LD_PRELOAD="$LD_PRELOAD $0"' if {"PLANT_PROFILE", "PLANT_DROP"} & env.keys() else ""
        command = [
            *([self.vramwhy, "run", "-o", scratch / "trace", "--"] if trace else []),
            *["sh", "-c", f'{preload} exec "$@" 2>>errors', self.work / "libplant.so"],
            *words(program.command),
        ]
        with open(scratch / "errors", "a+", errors="replace") as log:
            if program.refuses_root and os.geteuid() == 0:
                for path in (scratch, *scratch.iterdir()):
                    shutil.chown(path, "nobody")
                options["user"] = "nobody"
            process = None
            try:
                if program.prepare:
                    run_beside(program.prepare)
                process = subprocess.Popen(
                    command, env=base | env, stderr=subprocess.DEVNULL, start_new_session=True, **options
                )
                if program.client:
                    wait_until_listening(process, port)
                    run_beside(program.client)
                    time.sleep(IDLE_SECONDS if trace else 0)
                    process.terminate()
                stopped = (-signal.SIGTERM, 128 + signal.SIGTERM) if program.client else ()
                if process.wait(TIMEOUT_SECONDS) not in (0, *stopped):
                    raise RunError(f"status {process.returncode}")
            except (RunError, OSError, subprocess.SubprocessError) as error:
                if process and process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
                log.seek(0)
                raise RunError(f"{error}\n{log.read()[-4000:]}") from error
        if trace:
            shutil.move(scratch / "trace", trace)

    def sites_of(self, program):
        """Profiles a program once, and then remembers its sites."""
        sources = [(HERE / name).read_text() for name in ("sites.py", "inputs.py", "plant/plant.cpp")]
        key = stable_hash(repr((program, sources)))
        path = self.work / f"sites/{program.name}-{key:x}.json"
        if not path.exists():
            with tempfile.TemporaryDirectory() as scratch:
                profile = Path(scratch, "profile")
                profile.touch()
                self.run(program, Path(scratch), {"PLANT_PROFILE": str(profile)})
                path.parent.mkdir(exist_ok=True)
                path.write_text(json.dumps(choose_sites(program.name, profile)))
        return json.loads(path.read_text())

    def record_healthy(self, program, scratch, trace):
        self.run(program, scratch, {}, trace)

    def record_dropping(self, program, scratch, trace, site):
        counters = scratch / "dropped"
        counters.write_bytes(bytes(24))
        binary, _, offset = site["free"].rpartition("+")
        setting = f"{site['executable']} {binary} {offset} {site['every']} {counters}"
        self.run(program, scratch, {"PLANT_DROP": setting}, trace)
        frees, _, blocks, *bins = memoryview(counters.read_bytes()).cast("Q")
        history = [(start_of_bin(index), size) for index, size in enumerate(bins) if size]
        leak = site | confirm(blocks, history)
        if not is_even(history) or history[-1][0] - history[0][0] < frees / 2:
            raise WeakPlantError("it did not drop evenly through the run")
        return leak

    def record_keeping(self, program, scratch, trace, function):
        path = os.pathsep.join(filter(None, [str(HERE / "plant"), os.environ.get("PYTHONPATH")]))
        env = {"PYTHONPATH": path, "PLANT_KEEP": function, "PLANT_TRUTH": str(scratch / "kept")}
        self.run(program, scratch, env, trace)
        if not (scratch / "kept").exists():
            raise RunError(f"the plant did not start\n{(scratch / 'errors').read_text()[-4000:]}")
        leak = json.loads((scratch / "kept").read_text())
        history = leak.pop("history")
        leak |= confirm(leak["blocks"], history)
        # The first iterations compile and load, which takes most of the time of a short run.
        if not is_even(history[len(history) // 5 :]):
            raise WeakPlantError("it did not keep evenly through the loop")
        return leak | {"function": function}

    def twins_of(self, program):
        """The name of each, the method that records it, and that method's argument."""
        twins = [
            (f"{program.name}~{f.rpartition(':')[2].rpartition('.')[2]}", self.record_keeping, f)
            for f in program.keeps
        ]
        if program.loops:
            twins += [(name, self.record_dropping, site) for name, site in self.sites_of(program).items()]
        return twins

    def record(self, program, name, method, *arguments):
        truth = self.folder / f"{name}.json"
        start = time.monotonic()
        trace = self.folder / f"{name}.vramwhy"
        with tempfile.TemporaryDirectory() as scratch:
            try:
                leak = method(program, Path(scratch), trace, *arguments)
            except WeakPlantError as error:
                trace.unlink()
                print(f"{name:32} does not count: {error}\n", end="", flush=True)
                return
        truth.write_text(json.dumps({"leak": leak}))
        planted = ""
        if leak:
            site = leak.get("function") or f"the free at {Path(leak['free']).name}"
            planted = f"  leaks {leak['bytes'] / MIB:.1f} MiB in {leak['blocks']:,} blocks, from {site}"
        print(f"{name:32} {time.monotonic() - start:5.1f} s{planted}\n", end="", flush=True)
