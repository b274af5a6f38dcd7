"""The programs that are recorded on a real GPU.

Usage: scenarios.py FOLDER [NAME...] records those named, or else all, into FOLDER, JOBS at a time.
"""

import gzip
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from attaching import Attach, Target
from recording import BUILD, ROOT, record, run, vramwhy

STEPS = BUILD / "tests/steps-static"
LOCAL_NCCL = {"NCCL_SOCKET_IFNAME": "lo"}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
EAGER = {"CUDA_MODULE_LOADING": "EAGER"}


def python(script, *arguments):
    return [sys.executable, ROOT / "tests/gpu/workloads" / script, *arguments]


STEP_SCENARIOS = [
    "contexts",
    "kernels",
    "streams",
    "graphs",
    "buffers",
    "pool",
    "virtual",
    "sharing",
    "cublas",
    "cudnn",
    "solvers",
]


def pipeline(plugins, description, **env):
    return ["gst-launch-1.0", "-q", *description.split()], {
        "GST_PLUGIN_PATH": BUILD / "examples" / plugins,
        **env,
    }


def conversion(form, video="RGBA", **env):
    source = f"videotestsrc num-buffers=100 ! video/x-raw,format={video},width=1280,height=720"
    return pipeline(f"jit-cache/{form}", f"{source} ! ptxconvert ! fakesink", **env)


def passthrough(*elements):
    source = "videotestsrc num-buffers=60 ! video/x-raw,format=RGBA,width=1280,height=720"
    return pipeline("context-per-element", " ! ".join([source, *elements, "fakesink"]), **EAGER)


# The commands that make what other people's programs work on.
CLIP, MODEL = BUILD / "tests/clip.h264", BUILD / "tests/blank.gguf"
INPUTS = {
    CLIP: ["ffmpeg", "-f", "lavfi", "-i", "testsrc=size=1920x1080:duration=4", "-pix_fmt", "yuv420p", CLIP],
    MODEL: python("blank_model.py", MODEL),
}
DIGEST = hashlib.md5(b"test").hexdigest()


def third_party(line, **env):
    return [{"CLIP": CLIP, "MODEL": MODEL}.get(word, word) for word in line.split()], env


def with_runtime(version, library, contexts, **env):
    """scripts/install-old-runtimes fetches those before 13."""
    runtime = "libcudart.so.13" if version == "13" else BUILD / f"runtimes/libcudart-{version}.so"
    return [BUILD / "tests/runtimes", runtime, BUILD / f"tests/lib{library}.so", contexts], env


RUNTIMES = ["10.2", "11.3", "12.0", "13"]
CAMERA_FORMS = ["fixed", "unreleased-frames", "undestroyed-surfaces", "registered-textures", "abort"]

HABITS = [
    "one-backward",
    "evaluation",
    "checkpoint",
    "deleted-model",
    "growing-inputs",
    "kept-errors",
    "workers",
]

# name: (command, environment)
RECORDED = {
    **{
        f"{workload}-{form}": (python("loop.py", workload, form), {})
        for workload in ("compile", "generate", "resnet", "cupy")
        for form in ("healthy", "leaky")
    },
    **{
        f"torch-{name}": (python("mistakes.py", name), {})
        for name in ("oom", "cycles", "pinned", "idle-context")
    },
    **{
        f"training-{name}": (python("training.py", name), {})
        for name in ("steps", "too-large", "fragments", "retried", "graph", "stranded")
    },
    **{f"habit-{name}": (python("habits.py", name), {}) for name in HABITS},
    **{f"habit-{name}-mended": (python("habits.py", name, "mended"), {}) for name in HABITS},
    "habit-growing-inputs-mended": (python("habits.py", "growing-inputs"), EXPANDABLE),
    "torch-pool": (python("pool_figures.py"), {}),
    "torch-expandable": (python("pool_figures.py"), EXPANDABLE),
    "torch-async": (python("pool_figures.py"), {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}),
    "torch-trim": (python("trim.py"), {}),
    "resnet-steps": (python("resnet_steps.py"), {}),
    "torch-nccl": (python("torch_nccl.py"), LOCAL_NCCL),
    "jax": (python("jax_steps.py"), {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.05"}),
    "jax-full": (python("jax_full.py"), {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.02"}),
    "cupy": (python("cupy_steps.py"), {}),
    "delicate": (python("delicate.py"), {}),
    **{name: ([STEPS, name], {}) for name in STEP_SCENARIOS},
    "nccl": ([STEPS, "nccl"], LOCAL_NCCL),
    "killed": ([STEPS, "killed"], {}),
    "shared-runtime": ([BUILD / "tests/steps-shared", "kernels"], {}),
    "eager": ([STEPS, "cublas"], EAGER),
    "undecoded": ([STEPS, "buffers"], {"VRAMWHY_DRIVER_ABI": "470"}),
    "leak-streams": ([STEPS, "leak-streams"], {}),
    **{f"objects-{form}": ([BUILD / "tests/objects", form], {}) for form in ("healthy", "leaky", "survivor")},
    "leak-events": ([STEPS, "leak-events"], {}),
    **{
        f"startup-{way}": ([BUILD / "examples/library-startup", way], {})
        for way in ("keep", "destroy", "reset", "worker")
    },
    **{
        f"loop-{form}": ([BUILD / "examples/inference-loop", form], {})
        for form in ("healthy", "forgotten-destroy", "library-leak")
    },
    "three-contexts": ([BUILD / "tests/contexts", 3], EAGER),
    "three-contexts-libtorch": ([BUILD / "tests/contexts-libtorch", 3], EAGER),
    "one-context-libtorch": ([BUILD / "tests/contexts-libtorch", 1], EAGER),
    **{f"runtime-{version}-ptx": with_runtime(version, "ptx_only", 1) for version in RUNTIMES},
    **{
        f"runtime-{version}-contexts": with_runtime(version, "lookup_table", 3, **EAGER)
        for version in RUNTIMES
    },
    "late-call": ([BUILD / "tests/contexts", 1, "late-call"], {}),
    "compilers": ([STEPS, "compilers"], {}),
    **{f"jit-{form}": conversion(form) for form in ("native", "split")},
    "jit-trimmed": conversion("ptx", VRAMWHY_REMEDIES="trim"),
    "jit-warm": conversion("ptx"),
    "jit-no-conversion": conversion("ptx", "AYUV"),
    "jit-disabled": conversion("split", CUDA_CACHE_DISABLE=1),
    "jit-too-small": conversion("split", CUDA_CACHE_MAXSIZE=4096),
    "jit-unwritable": conversion("split", CUDA_CACHE_PATH="/dev/null/cache"),
    **{f"torch-first-{n}": passthrough("torchpassthru", *["cudapassthru"] * n) for n in (1, 6)},
    "torch-last-2": passthrough("cudapassthru", "cudapassthru", "torchpassthru"),
    **{f"shared-{n}": passthrough("torchpassthru", *["sharedcudapassthru"] * n) for n in (1, 2, 6)},
    "no-torch-2": passthrough("cudapassthru", "cudapassthru"),
    **{f"camera-{form}": ([BUILD / "examples/camera-frames", form], {}) for form in CAMERA_FORMS},
    "recursion-small-stack": ([STEPS, "recursion"], {"VRAMWHY_REMEDIES": "small-stack"}),
    "other-apis": (python("other_apis.py"), {}),
    "llama": third_party("llama-bench -m MODEL -p 64 -n 0 -d 2048 -r 1 --no-warmup -v"),
    "ffmpeg": third_party(
        "ffmpeg -nostdin -hwaccel cuda -hwaccel_output_format cuda -f h264 -i CLIP"
        " -vf scale_cuda=1280:720 -f null -"
    ),
    "nvcodec": third_party(
        "gst-launch-1.0 -q filesrc location= CLIP ! h264parse ! nvh264dec ! cudascale"
        " ! video/x-raw(memory:CUDAMemory),width=1280,height=720 ! cudadownload ! video/x-raw ! fakesink"
    ),
    "hashcat": third_party(
        f"hashcat --quiet --potfile-disable --backend-ignore-opencl -m 0 -a 3 {DIGEST} ?l?l?l?l"
    ),
    "clpeak": third_party("clpeak --global-bandwidth"),
    "demo": ([BUILD / "examples/demo"], {}),
}

# The tree keeps only the GPU's side of these.
GPU_SIDE = [
    "habit-",
    "jax-full",
    "objects-",
    "other-apis",
    "llama",
    "ffmpeg",
    "nvcodec",
    "hashcat",
    "clpeak",
    "training-",
]

# These run under `tune`, which also checks that their output stays the same.
TUNED = {
    "tune-elements": passthrough("torchpassthru", *["cudapassthru"] * 6),
    "tune-jit": conversion("split", CUDA_CACHE_DISABLE=1),
    "tune-resnet": (python("resnet_losses.py"), {}),
}

# These start bare, and are attached to.
ATTACHED = {"attach-runtime": [BUILD / "tests/serves"], "attach-torch": python("sessions.py", "cuda")}

# These also run without vramwhy, to compare their output.
ALSO_BARE = ["delicate", "graphs"]

# These also run under the raw ioctl logger.
CAPTURED = ["contexts", "kernels", "buffers", "pool", "sharing"]


def record_scenario(folder, name):
    command, env = RECORDED[name]
    for path in INPUTS.keys() & command:
        if not path.exists():
            run(*INPUTS[path]).check_returncode()
    with tempfile.TemporaryDirectory() as scratch:
        env = {"CUDA_CACHE_PATH": f"{scratch}/cache", "GST_REGISTRY": f"{scratch}/registry", **env}
        if command[0] == "gst-launch-1.0":  # otherwise the scan for plugins would load libtorch
            record(f"{scratch}/scan", "gst-inspect-1.0", "queue", env=env)
        if name.endswith("-warm"):
            record(f"{scratch}/cold", *command, env=env, timeout=240)
        recording = record(folder / f"{name}.vramwhy", *command, env=env, timeout=240)
    if folder.resolve() == ROOT / "tests/recordings" and name.startswith(tuple(GPU_SIDE)):
        recording.path.write_bytes(subprocess.check_output([BUILD / "tests/gpu_side", recording.path]))
    sizes = re.findall(r".* buffer size = .*\n", recording.stderr)  # from llama.cpp's log
    (folder / f"{name}.out").write_text(recording.stdout + "".join(sizes))
    return f"status {recording.status}" + (f"\n{recording.stderr[-1500:]}" if recording.status else "")


def mebibytes_of(pid):
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    return dict(line.split(", ") for line in run(*query).stdout.splitlines())[str(pid)]


def attach(folder, name):
    target = Target(*ATTACHED[name])
    try:
        target.order(50)
        start = mebibytes_of(target.pid)
        session = Attach(target.pid, folder / f"{name}.vramwhy")
        target.order(200)
        session.stop()
        (folder / f"{name}.out").write_text(f"smi start {start}\nsmi end {mebibytes_of(target.pid)}\n")
    finally:
        target.finish()
    return f"held for {session.held_ms} ms"


def tune(folder, name):
    command, env = TUNED[name]
    with tempfile.TemporaryDirectory() as scratch:
        env = {"CUDA_CACHE_PATH": f"{scratch}/cache", "GST_REGISTRY": f"{scratch}/registry", **env}
        if command[0] == "gst-launch-1.0":
            record(f"{scratch}/scan", "gst-inspect-1.0", "queue", env=env)
        same = (
            f"if [ -e {scratch}/first ]; then cmp - {scratch}/first; else tee {scratch}/first | grep -q .; fi"
        )
        options = ["--verify", same, "--format", "json", "-o", folder / f"{name}.json"]
        result = vramwhy("tune", *options, "--", *command, env=env, timeout=600)
    return f"status {result.returncode}" + (f"\n{result.stderr[-1500:]}" if result.returncode else "")


def run_bare(folder, name):
    command, env = RECORDED[name]
    result = run(*command, env=env)
    (folder / f"{name}.bare").write_text(result.stdout)
    return f"status {result.returncode}"


def capture(folder, name):
    log = folder / f"{name}.ioctls"
    result = run(
        *RECORDED[name][0], env={"LD_PRELOAD": BUILD / "tests/libioctl_capture.so", "IOCTL_CAPTURE": log}
    )
    log.with_suffix(".ioctls.gz").write_bytes(gzip.compress(log.read_bytes(), mtime=0))
    log.unlink()
    return f"status {result.returncode}"


def timed(job, folder, name):
    start = time.monotonic()
    try:
        outcome = job(folder, name)
    except Exception as error:  # one failure must not cost the other recordings
        outcome = repr(error)
    print(f"{job.__name__} {name}: {time.monotonic() - start:.0f} s, {outcome}", flush=True)


def main(folder, names):
    if unknown := set(names) - {*RECORDED, *TUNED, *ATTACHED}:
        sys.exit(f"no such scenario: {', '.join(sorted(unknown))}")
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [(tune, name) for name in TUNED] + [(record_scenario, name) for name in RECORDED]
    jobs += [(run_bare, name) for name in ALSO_BARE] + [(capture, name) for name in CAPTURED]
    jobs += [(attach, name) for name in ATTACHED]
    jobs.sort(key=lambda job: not job[1].startswith(("jit-", "tune-")))  # the longest first
    with ThreadPoolExecutor(int(os.environ.get("JOBS", "1"))) as pool:
        for job, name in jobs:
            if name in names or not names:
                pool.submit(timed, job, folder, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
