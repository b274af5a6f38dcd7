"""Prints PyTorch's own figures beside a mark, at moments that stress its pool."""

import torch
import torchvision
from meter import step


def checkpoint(name):
    torch.cuda.synchronize()
    print("pool", name, torch.cuda.memory_allocated(), torch.cuda.memory_reserved())
    step(name)


model = torchvision.models.resnet18().cuda()  # site: weights
checkpoint("model")
loss = model(torch.randn(16, 3, 224, 224, device="cuda")).sum()
checkpoint("forward")
loss.backward()
checkpoint("backward")
pieces = [torch.empty(3 << 20, dtype=torch.uint8, device="cuda") for _ in range(60)]
del pieces[::2]
checkpoint("fragmented")
torch.cuda.empty_cache()
checkpoint("emptied")
