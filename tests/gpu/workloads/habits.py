"""Usage: habits.py HABIT [mended]. Each wastes GPU memory without a leak; `mended` follows the advice."""

import contextlib
import gc
import io
import os
import sys

import torch
from torch import nn

MENDED = "mended" in sys.argv


def network(width=2048):
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(12))).cuda()


def batch(rows, width=2048):
    return torch.ones(rows, width, device="cuda")


def train(net, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        net(batch(64)).sum().backward()
        optimizer.step()  # site: step


def one_backward():
    net = network(256)
    for _ in range(4):
        net.zero_grad()
        total = 0
        for _ in range(16):
            loss = net(batch(4096, 256)).sum()  # site: parts
            if MENDED:
                loss.backward()
            else:
                total = total + loss
        if not MENDED:
            total.backward()


def evaluation():
    net = network().eval()
    with torch.no_grad() if MENDED else contextlib.nullcontext():
        for _ in range(4):
            net(batch(8192)).argmax().item()  # site: evaluation


def checkpoint():
    net, file = network(), io.BytesIO()
    torch.save(net.state_dict(), file)
    file.seek(0)
    saved = torch.load(file, map_location="cpu" if MENDED else None)  # site: load
    net.load_state_dict(saved)
    train(net, torch.optim.SGD(net.parameters()), 4)


def deleted_model():
    net = network()
    optimizer = torch.optim.Adam(net.parameters())
    train(net, optimizer, 4)
    del net
    if MENDED:
        del optimizer
    gc.collect()
    torch.cuda.empty_cache()
    for _ in range(20):
        batch(64).sum().item()
    print("figure allocated", torch.cuda.memory_allocated(), flush=True)
    os._exit(0)  # as a notebook's kernel does, with its variables alive


def growing_inputs():
    """Its environment mends it."""
    layer = nn.Linear(2048, 2048).cuda()
    for step in range(40):
        inputs = batch(2048 + 256 * step)
        with torch.no_grad():
            layer(inputs).sort().values.max().item()


def kept_errors():
    torch.cuda.set_per_process_memory_fraction(
        (1200 << 20) / torch.cuda.get_device_properties(0).total_memory
    )
    net, errors = network(), []
    for rows in (80_000, 20_000, 10_000, 4000):
        try:
            net(batch(rows)).sum().backward()
            return
        except torch.OutOfMemoryError as error:
            errors.append(str(error) if MENDED else error)
    raise errors[-1]


class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 16

    def __getitem__(self, index):
        return torch.ones(2048, device="cpu" if MENDED else "cuda")  # site: item


def workers():
    layer = nn.Linear(2048, 8).cuda()
    for items in torch.utils.data.DataLoader(Items(), 2, num_workers=2, multiprocessing_context="spawn"):
        layer(items.cuda()).sum().item()


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
    print("figure allocated", torch.cuda.max_memory_allocated())
    print("figure reserved", torch.cuda.max_memory_reserved())
