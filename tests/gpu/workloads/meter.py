"""What the workloads share: NVML's own figure for this process, printed beside a mark."""

import ctypes
import os

import pynvml

pynvml.nvmlInit()


def step(name):
    devices = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
    processes = [p for device in devices for p in pynvml.nvmlDeviceGetComputeRunningProcesses(device)]
    print("step", name, sum(p.usedGpuMemory for p in processes if p.pid == os.getpid()), flush=True)
    if mark := getattr(ctypes.CDLL(None), "vramwhy_mark", None):
        mark(name.encode(), 0)
