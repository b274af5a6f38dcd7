"""Usage: loop.py resnet|generate|compile|cupy healthy|leaky. A real loop with no marks."""

import sys
import time

workload, leaky = sys.argv[1], sys.argv[2] == "leaky"
kept = []


def resnet():
    import torch
    import torchvision

    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        images = torch.randn(16, 3, 224, 224, device="cuda")
        optimizer.zero_grad()
        output = model(images)  # site: resnet
        output.square().mean().backward()
        optimizer.step()
        return output

    return step


def generate():
    import torch
    import transformers

    config = transformers.GPT2Config(n_layer=4, bos_token_id=None, eos_token_id=None)
    model = transformers.GPT2LMHeadModel(config).cuda().eval()

    def step():
        prompt = torch.randint(1000, (2, int(torch.randint(8, 64, ()))), device="cuda")
        return model.generate(prompt, max_length=prompt.shape[1] + 16, pad_token_id=0)  # site: generate

    return step


def compiled():
    import torch

    layers = [torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512)]
    model = torch.compile(torch.nn.Sequential(*layers).cuda())
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step():
        batch = torch.randn(256, 512, device="cuda")
        optimizer.zero_grad()
        output = model(batch)  # site: compile
        output.square().mean().backward()
        optimizer.step()
        time.sleep(0.01)
        return output.detach()

    return step


def cupy_step():
    import cupy

    def step():
        values = cupy.ones((512, 512), dtype=cupy.float32)
        time.sleep(0.01)
        return values * 2  # site: cupy

    return step


step = {"resnet": resnet, "generate": generate, "compile": compiled, "cupy": cupy_step}[workload]()
step()
deadline = time.monotonic() + 6
while time.monotonic() < deadline:
    result = step()
    if leaky:
        kept.append(result)
