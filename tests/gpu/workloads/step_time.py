"""Usage: step_time.py [history]. For each line of input, prints a ResNet-50 step's median time in seconds."""

import statistics
import sys
import time

import torch
import torchvision

model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.Adam(model.parameters())
images = torch.randn(16, 3, 224, 224, device="cuda")
if sys.argv[1:] == ["history"]:
    torch.cuda.memory._record_memory_history(max_entries=100_000)


def step():
    start = time.perf_counter()
    optimizer.zero_grad()
    model(images).sum().backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


step()
for _ in sys.stdin:
    print(statistics.median(step() for _ in range(20)), flush=True)
