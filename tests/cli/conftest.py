import itertools
import os

import pytest
from recording import BUILD, EMULATOR, record

FAKES = BUILD / "tests/fake"


@pytest.fixture
def fake_gpu(tmp_path):
    """The environment in which programs, and vramwhy, find the fake driver."""
    libraries = f"{FAKES}:{os.environ['LD_LIBRARY_PATH']}" if EMULATOR else FAKES
    return {
        "FAKE_GPU_STATE": tmp_path,
        "LD_LIBRARY_PATH": libraries,
        "LD_PRELOAD": FAKES / "libfake-kernel.so.1",
    }


@pytest.fixture
def recorded(tmp_path, fake_gpu):
    """Records a test program, or any other command. Keywords are added to its environment."""
    numbers = itertools.count()

    def run(program, *arguments, **env):
        built = BUILD / "tests" / program
        command = [*EMULATOR, built, *arguments] if built.is_file() else [program, *arguments]
        return record(tmp_path / f"{next(numbers)}.vramwhy", *command, env={**fake_gpu, **env}, cwd=tmp_path)

    return run
