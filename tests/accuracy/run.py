#!/usr/bin/env python3
"""Judges the leak verdict on other people's programs, healthy and with planted leaks.

`record` fills a folder with traces and their truth. `score` reports on them, so a new verdict needs no new
recording. `list` prints the programs and their parts.
"""

import argparse
import fnmatch
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from aside import ASIDE
from inputs import generate_inputs
from record import Recorder, RunError
from score import score
from tuning import TUNING

BUILD = Path(__file__).resolve().parents[2] / "build"
LEAST_SHARE_FOUND = 0.95
PARTS = {"tuning": TUNING, "aside": ASIDE, "all": TUNING + ASIDE}


def parse_arguments():
    def path(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["record", "score", "list"])
    parser.add_argument("names", nargs="*", help="globs of programs; each comes with its twins")
    parser.add_argument("--part", choices=PARTS, default="tuning")
    parser.add_argument("--gpu", action="store_true", help="the GPU programs, run by this Python")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--vramwhy", type=path, default=BUILD / "bin/vramwhy")
    parser.add_argument("--folder", type=path, default=BUILD / "accuracy/recordings", help="of traces")
    parser.add_argument("--work", type=path, default=BUILD / "accuracy", help="for inputs and profiles")
    parser.add_argument("--conda", type=path, default=BUILD / "accuracy-env", help="the conda environment")
    return parser.parse_intermixed_args()


def program_of(path):
    return path.stem.partition("~")[0]


def record(options, programs):
    """Returns whether every run worked."""
    options.folder.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(options.vramwhy, options.folder, options.work, options.conda)
    if not options.gpu:
        generate_inputs(options.work / "inputs")
        recorder.build_plant()
    failed = []

    def attempt(name, function, *arguments):
        try:
            return function(*arguments)
        except RunError as error:
            failed.append(name)
            print(f"{name} FAILED: {error}", file=sys.stderr, flush=True)

    with ThreadPoolExecutor(options.jobs) as pool:
        profiles, runs = {}, []
        for program in programs:
            for stale in options.folder.iterdir():
                if program_of(stale) == program.name:
                    stale.unlink()
            profiles[pool.submit(attempt, program.name, recorder.twins_of, program)] = program
        for profile in as_completed(profiles):
            program = profiles[profile]
            for name, *how in [(program.name, recorder.record_healthy), *(profile.result() or [])]:
                runs.append(pool.submit(attempt, name, recorder.record, program, name, *how))
        for run in runs:
            run.result()
    if failed:
        print("These failed:", *failed, file=sys.stderr)
    return not failed


def meets_the_bar(options, programs):
    names = {program.name for program in programs}
    paths = [path for path in sorted(options.folder.glob("*.json")) if program_of(path) in names]
    missing = names - {path.stem for path in paths}
    if missing:
        print("Not recorded:", *sorted(missing))
    alarms, found, twins = score(options.vramwhy, paths, options.jobs)
    return not missing and alarms == 0 and found >= LEAST_SHARE_FOUND * twins


def main():
    options = parse_arguments()
    programs = [
        program
        for program in PARTS[options.part]
        if program.gpu == options.gpu
        and any(fnmatch.fnmatch(program.name, glob) for glob in options.names or ["*"])
    ]
    for glob in options.names:
        if not fnmatch.filter([program.name for program in programs], glob):
            sys.exit(f"No program is called {glob} here. See --part, --gpu and `list`.")
    if options.step == "list":
        for program in programs:
            print(f"{program.name:20} {'aside' if program in ASIDE else 'tuning':7} {program.command}")
        return 0
    return 0 if (record if options.step == "record" else meets_the_bar)(options, programs) else 1


if __name__ == "__main__":
    sys.exit(main())
