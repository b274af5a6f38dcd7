"""GPU code for tests: made up, or from the CUDA toolkit where there is one."""

import shutil
import struct

import pytest

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")

PTX = """// A comment about .entry points
.version 7.0
.target sm_70
.address_size 64
.visible .entry blur_3x3() { ret; }
.visible .entry blur_5x5()
{
  .local .align 4 .b8 __local_depot0[8192];
  ret;
}
"""
PTX_KIND, CUBIN_KIND, ZSTD, ONLY, FAMILY = 1, 2, 0x8000, 0x100000, 0x200000


def fatbin(*images):
    """Each image is a kind, a capability and flags. All hold the same bytes."""
    payload = PTX.encode().ljust(8192, b"\0")
    layout = "<HHIQIIIIIIQQQ"
    body = b"".join(
        struct.pack(layout, kind, 0x101, 64, len(payload), 0, 0, 0, capability, 0, 0, flags, 0, 0) + payload
        for kind, capability, flags in images
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def cache_entry():
    """A JIT cache's entry for PTX, without its compiled code."""
    key = b"Jan 1 2025HOST64sm_90\n\n" + PTX.encode()
    return struct.pack("<IQQQ", 0x41, len(key), 0, 0) + key
