"""How to drive a program that we did not write.

In commands and files, {in} is the folder of generated inputs, {conda} holds conda-forge's programs, {scratch}
is the run's own folder and {port} is a free port.
"""

import hashlib
from dataclasses import dataclass, field

FFMPEG = "ffmpeg -nostdin -v error -f lavfi -i"


def stable_hash(text):
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")


@dataclass(frozen=True)
class Program:
    name: str
    command: str
    loops: bool = False  # it has a steady loop, so its twins drop the frees of sites that suit
    keeps: tuple = ()  # a twin for each of these Python functions, which then keeps its results
    client: str = ""  # loads a server, which is then left idle and stopped
    prepare: str = ""
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    refuses_root: bool = False
    gpu: bool = False


def client(protocol, requests):
    return f"{{python}} {{workloads}}/client.py {protocol} {{port}} {requests}"


def python(name, *keeps, interpreter="{conda}/python", **options):
    command = f"{interpreter} {{workloads}}/cpu.py {name.replace('-', '_')}"
    env = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    return Program(
        name, command + (" {port}" if "client" in options else ""), keeps=keeps, env=env, **options
    )


def gpu(name, *keeps):
    # The runs share the GPU and the cores.
    env = {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    command = f"{{python}} {{workloads}}/gpu.py {name.replace('-', '_')}"
    return Program(name, command, keeps=keeps, env=env, gpu=True)
