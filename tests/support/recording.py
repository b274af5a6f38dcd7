"""Runs vramwhy as a user does, and reads its reports."""

import functools
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VRAMWHY_BUILD", ROOT / "build"))
VRAMWHY = Path(os.environ.get("VRAMWHY_NATIVE", BUILD / "bin/vramwhy"))
REMEDY = BUILD / "lib/libvramwhy-remedy.so"
# What runs the built programs, if they are for another processor.
EMULATOR = os.environ.get("VRAMWHY_EMULATOR", "").split()
MIB = 1 << 20


def environment(extra):
    # Some runners set a width, which would change how reports wrap.
    return {**os.environ, "COLUMNS": "", **{name: str(value) for name, value in extra.items()}}


def run(*command, env=None, timeout=120, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=environment(env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )


def vramwhy(*arguments, **options):
    return run(*([] if "VRAMWHY_NATIVE" in os.environ else EMULATOR), VRAMWHY, *arguments, **options)


@dataclass(frozen=True)
class Recording:
    path: Path
    stdout: str = ""
    stderr: str = ""
    status: int = 0

    def text(self, *options):
        result = vramwhy("report", self.path, *options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    @functools.cache  # noqa: B019
    def report(self, at="peak"):
        report = json.loads(self.text("--format", "json", "--at", at))
        for process in report["processes"]:
            for space in process["spaces"]:
                assert sum(row["bytes"] for row in space["rows"]) == space["total_bytes"]
        return report

    def process(self, at="peak"):
        return self.report(at)["processes"][0]

    def space(self, at="peak", name="gpu:0"):
        empty = {"total_bytes": 0, "rows": [], "beside": []}
        return next((space for space in self.process(at)["spaces"] if space["name"] == name), empty)

    def printed(self, tag):
        """The program's own lines of the form `tag name number...`, by name."""
        lines = [line.split() for line in self.stdout.splitlines() if line.startswith(f"{tag} ")]
        return {words[1]: [int(word) for word in words[2:]] for words in lines}

    def findings(self, rule):
        return [finding for finding in self.report()["findings"] if finding["rule"] == rule]

    def leaks(self):
        return [finding for finding in self.report()["findings"] if finding["verdict"] == "leak"]

    def blind_spots(self):
        return "\n".join(f"{spot['what']}: {spot['why']}" for spot in self.report()["blind_spots"])


def record(path, *command, **options):
    result = vramwhy("run", "-o", path, "--", *command, **options)
    return Recording(Path(path), result.stdout, result.stderr, result.returncode)


def stored(name):
    """The path of a recording from a real GPU."""
    return ROOT / f"tests/recordings/{name}.vramwhy"


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def rows_of(space, kind, part="rows"):
    return [row for row in space[part] if row["kind"] == kind]


def bytes_of(space, kind, part="rows"):
    return sum(row["bytes"] for row in rows_of(space, kind, part))


def is_at(item, label):
    """Whether the item's site is the source line that carries the comment `site: <label>`."""
    site = item["site"]
    if not site or not site["file"]:
        return False
    sources = [
        *ROOT.glob(f"tests/**/{Path(site['file']).name}"),
        *ROOT.glob(f"examples/**/{Path(site['file']).name}"),
    ]
    lines = ["".join(source.read_text().splitlines()[site["line"] - 1 : site["line"]]) for source in sources]
    return any(line.endswith(f"site: {label}") for line in lines)


def only_at(items, label):
    found = [item for item in items if is_at(item, label)]
    assert len(found) == 1, f"{len(found)} at {label} in {json.dumps(items, indent=1)}"
    return found[0]
