"""Programs that we did not write give the same results when they are recorded."""

import re
import shutil

import pytest
from recording import ROOT, record, run

PYTHON_TESTS = (
    "test_threading_local test_mmap test_fork1 test_wait4 test_gc test_generators test_json test_zlib"
)
SCRIPTS = {
    "git": f"git init -q . && cp -r {ROOT}/src . && git add . && git commit -qm one && git gc -q && git fsck"
    " && git rev-parse HEAD && git grep -c vramwhy",
    "g++": f"g++ -std=c++20 -O2 -I{ROOT}/src {ROOT}/tests/cli/programs/ticker.cpp"
    f" -I{ROOT}/tests/fake_driver -c && sha256sum ticker.o",
    "ffmpeg": "ffmpeg -v error -f lavfi -i testsrc=d=2:s=320x240 -threads 2 -c:v mpeg4 a.avi"
    " && ffmpeg -v error -i a.avi -f framemd5 -",
    "python3": f"/usr/bin/python3 -m test -j2 -v {PYTHON_TESTS}",
}
GIT = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"), ("DATE", "2020-01-01T00:00Z"))
}


def results(program, output):
    """CPython's runner prints times, and finishes its files in any order."""
    return sorted(re.findall(r"^test.* \.\.\. \w+", output, re.M)) if program == "python3" else output


@pytest.mark.parametrize("program", SCRIPTS)
def test_the_results_are_the_same(tmp_path, program):
    assert shutil.which(program), "run scripts/install-packages test"
    for folder in ("bare", "recorded"):
        (tmp_path / folder).mkdir()
    command = ["sh", "-c", SCRIPTS[program]]
    bare = run(*command, cwd=tmp_path / "bare", env=GIT)
    recording = record(tmp_path / "t", *command, cwd=tmp_path / "recorded", env=GIT)
    assert (bare.returncode, recording.status) == (0, 0), bare.stdout + recording.stdout
    assert results(program, recording.stdout) == results(program, bare.stdout)
    assert results(program, bare.stdout)
    assert len(recording.report()["processes"]) > 1
