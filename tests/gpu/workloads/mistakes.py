"""Usage: mistakes.py oom|cycles|pinned|idle-context"""

import sys
import time

import torch


def oom():
    torch.cuda.set_per_process_memory_fraction(0.04)
    weights = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")  # site: largest-holder
    cache = torch.empty(1 << 29, dtype=torch.uint8, device="cuda")
    return weights, cache, torch.empty(8 << 30, dtype=torch.uint8, device="cuda")  # site: request


def cycles():
    for _ in range(600):
        node = {
            "tensor": torch.ones(1 << 18, device="cuda"),
            "padding": [[] for _ in range(20)],
        }  # site: cycle
        node["self"] = node
        time.sleep(0.002)


def pinned():
    return [torch.ones(65 << 20, dtype=torch.uint8, pin_memory=True) for _ in range(2)], time.sleep(0.5)


def idle_context():
    torch.cuda.mem_get_info()  # site: idle


globals()[sys.argv[1].replace("-", "_")]()
