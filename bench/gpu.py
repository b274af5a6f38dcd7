"""The benchmarks that need a GPU, and a Python with PyTorch, torchvision, transformers and JAX."""

import json
import re
import shutil
import sys
from pathlib import Path

from host import compare_memory
from turns import (
    BUILD,
    MIB,
    ROOT,
    VRAMWHY,
    Command,
    Commands,
    Variants,
    bare_and_recorded,
    compare,
    cost_of,
    new_path,
    recorded,
    spread,
)

MODELS: Command = [sys.executable, ROOT / "bench/workloads/models.py"]
STEPS = {
    "llama": "a training step of an 8-layer Llama",
    "lora": "the same with LoRA",
    "resnet-32": "a ResNet-50 training step at batch 32",
    "resnet-16": "the same at batch 16",
    "generate": "eight tokens from GPT-2",
}


def time_call(call: str, title: str) -> None:
    command = [BUILD / "bench/driver_calls", call]
    commands: Commands = {
        "bare takes": lambda: [*command, "bare"],
        "nothing adds": lambda: command,
        "vramwhy adds": lambda: recorded(command),
    }
    print(f"\n{title}")
    with Variants(commands, copies=3) as variants:
        for name, seconds in variants.measure(rounds=3, warm_up=1).items():
            print(f"  {name:18} {spread(seconds)}", flush=True)
        if call == "allocate":  # by now no process has had to compile the kernel
            compare_memory("that program", [(name.split()[0], worker) for name, worker in variants.workers])


def calls() -> None:
    time_call("launch", "a kernel launch")
    time_call("allocate", "cuMemAlloc + cuMemFree of 1 KiB")


def peak_of(pid: int) -> float:
    """In MiB."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def models() -> None:
    commands: Commands = {
        **bare_and_recorded(MODELS),
        "memory history": lambda: [*MODELS, "history"],
    }
    with Variants(commands, copies=4) as variants:
        for step, title in STEPS.items():
            compare(title, variants.measure(rounds=7, request=step))
            peaks = [peak_of(worker.process.pid) for name, worker in variants.workers if name == "vramwhy"]
            print(f"  the collector's peak so far is {spread(peaks, '{:.0f}'.format)} MiB")


def jax() -> None:
    command = [
        "env",
        "XLA_PYTHON_CLIENT_PREALLOCATE=false",
        sys.executable,
        ROOT / "bench/workloads/jax_steps.py",
    ]
    with Variants(bare_and_recorded(command), copies=3) as variants:
        compare("a jitted JAX training step", variants.measure(rounds=5))
    trace = new_path()
    cost_of([VRAMWHY, "run", "-o", trace, "--", *command, "compile"])
    print(f"\nthe trace of 120 JAX compilations: {trace.stat().st_size / MIB:.1f} MiB")


def llama() -> None:
    if not shutil.which("llama-bench"):
        print("\nllama-bench is not on PATH, so it is left out")
        return
    model = new_path()
    cost_of([sys.executable, ROOT / "tests/gpu/workloads/blank_model.py", model])
    commands = bare_and_recorded(["llama-bench", "-m", model, "-p", 0, "-n", 128, "-r", 3, "-o", "json"])

    def token_seconds(command: Command) -> float:
        return 1 / float(json.loads(cost_of(command).output)[0]["avg_ts"])

    token_seconds(commands["bare"]())  # it may have to compile its kernels
    rounds = [{name: token_seconds(make()) for name, make in commands.items()} for _ in range(3)]
    compare("a token from llama.cpp", {name: [each[name] for each in rounds] for name in commands})


def sanitizer() -> None:
    """Apart from the others, because it takes so long."""
    if not shutil.which("compute-sanitizer"):
        print("\ncompute-sanitizer is not on PATH, so it is left out")
        return
    commands: Commands = {
        "bare": lambda: MODELS,
        "compute-sanitizer": lambda: ["compute-sanitizer", "--leak-check", "full", *MODELS],
    }
    with Variants(commands, copies=1) as variants:
        for step, title in STEPS.items():
            compare(title, variants.measure(rounds=2, request=step, warm_up=1))


BENCHMARKS = (calls, models, jax, llama, sanitizer)
