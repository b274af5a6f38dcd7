"""Usage: models.py [history]. Measures the median seconds of the step that each line of input names."""

import statistics
import sys
import time

import torch
import torchvision
import transformers

resnet = torchvision.models.resnet50().cuda()
optimizer = torch.optim.Adam(resnet.parameters())
images = torch.randn(16, 3, 224, 224, device="cuda")
gpt2 = (
    transformers.GPT2LMHeadModel(transformers.GPT2Config(bos_token_id=None, eos_token_id=None)).cuda().eval()
)
prompt = torch.randint(1000, (1, 32), device="cuda")
if sys.argv[1:] == ["history"]:
    torch.cuda.memory._record_memory_history(max_entries=100_000)


def train() -> None:
    optimizer.zero_grad()
    resnet(images).sum().backward()
    optimizer.step()


def generate() -> None:
    gpt2.generate(prompt, max_length=prompt.shape[1] + 8, pad_token_id=0)


def seconds_of(step: str) -> float:
    start = time.perf_counter()
    {"train": train, "generate": generate}[step]()
    torch.cuda.synchronize()
    return time.perf_counter() - start


for line in sys.stdin:
    # Under a tool that is very slow, a turn is a single step.
    times: list[float] = []
    while sum(times) < 0.3:
        times.append(seconds_of(line.strip()))
    print("result", statistics.median(times), flush=True)
