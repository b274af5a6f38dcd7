"""Usage: listings.py [LIBRARY...]. Compares `inspect` with cuobjdump: images, time and heap. It needs no GPU.

By default it takes the libraries that came with this interpreter's PyTorch.
"""

import collections
import json
import re
import resource
import sys
import sysconfig
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from recording import MIB, VRAMWHY, run

NAMES = ["cublas.so", "cublasLt.so", "cudnn_*.so", "cufft.so", "nccl.so", "torch_cuda.so"]
HEAP_LIMIT = 200 * MIB


def timed(*command, **options):
    start = time.perf_counter()
    output = run(*command, **options).stdout
    return output, time.perf_counter() - start


def inspect(library, *flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (HEAP_LIMIT, HEAP_LIMIT))

    command = [VRAMWHY, "inspect", library, "--no-dependencies", "--gpu=90", "--format=json", *flags]
    output, seconds = timed(*command, preexec_fn=limit)
    [file] = json.loads(output)["files"]
    assert not file["problems"]
    return file, seconds


def compare(library):
    library.read_bytes()  # neither tool should wait for the disk
    output, theirs = timed("cuobjdump", "-lelf", "-lptx", library)
    found = re.findall(r"sm_(\d+\w?)\.(cubin|ptx)$", output, re.MULTILINE)
    expected = collections.Counter(
        ("sm_" if form == "cubin" else "compute_") + name.removesuffix("f") for name, form in found
    )
    file, listing = inspect(library, "--list")
    _, full = inspect(library)
    # cuobjdump drops the f of a family target, and reads only the usual sections.
    ours = collections.Counter()
    for name, count in file["images"].items():
        ours[name.removesuffix("f")] += count
    agrees = not expected - ours and (ours - expected).total() == file["embedded"]
    print(f"{library.name}: {'agrees' if agrees else f'DIFFERS {ours} {expected}'}", end="; ")
    print(f"cuobjdump {expected.total()} images, and {file['embedded']} embedded", end="; ")
    print(f"{listing:.3f} s, with kernels {full:.3f} s, cuobjdump {theirs:.2f} s")
    return listing, full, theirs


if __name__ == "__main__":
    packages = Path(sysconfig.get_path("purelib"))
    installed = [path for name in NAMES for path in sorted(packages.glob(f"**/lib/lib{name}*"))]
    listing, full, theirs = map(sum, zip(*(compare(Path(path)) for path in sys.argv[1:] or installed)))
    print(f"in all: {theirs / listing:.0f} times as fast as cuobjdump, and {theirs / full:.1f} with kernels")
