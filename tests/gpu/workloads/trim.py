"""Frees most of what a PyTorch run put on the heap, then prints what malloc_trim returns."""

import ctypes
from pathlib import Path

import torch
from meter import step


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


torch.ones(1, device="cuda").sum().item()
tensors = [torch.ones(8000) for _ in range(12000)]
kept = tensors[::20]
del tensors
step("freed")
before = resident()
ctypes.CDLL(None).malloc_trim(0)
print("trimmed", before - resident())
