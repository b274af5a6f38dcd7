"""Usage: models.py [history]. Measures the median seconds of the step that each line of input names."""

import functools
import statistics
import sys
import time
from collections.abc import Callable

import peft
import torch
import torchvision
import transformers

Step = Callable[[], object]


def training(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Step:
    optimizer = torch.optim.Adam(each for each in model.parameters() if each.requires_grad)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def resnet(batch: int) -> Step:
    model, images = torchvision.models.resnet50(), torch.randn(batch, 3, 224, 224)
    return training(model, lambda: model(images).sum())


def llama(with_lora: bool) -> Step:
    config = transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=8, num_attention_heads=16, use_cache=False
    )
    model, tokens = transformers.LlamaForCausalLM(config), torch.randint(32000, (4, 384))
    if with_lora:
        model = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
    return training(model, lambda: model(input_ids=tokens, labels=tokens).loss)


def generate() -> Step:
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(bos_token_id=None, eos_token_id=None)).eval()
    prompt = torch.randint(1000, (1, 32))
    return lambda: model.generate(prompt, max_length=prompt.shape[1] + 8, pad_token_id=0)


MAKERS: dict[str, Callable[[], Step]] = {
    "llama": lambda: llama(with_lora=False),
    "lora": lambda: llama(with_lora=True),
    "resnet-32": lambda: resnet(32),
    "resnet-16": lambda: resnet(16),
    "generate": generate,
}


# Many copies share the GPU, so each keeps only its latest model.
@functools.lru_cache(maxsize=1)
def step_named(name: str) -> Step:
    torch.cuda.empty_cache()
    with torch.device("cuda"):
        return MAKERS[name]()


def seconds_of(step: Step) -> float:
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


if sys.argv[1:] == ["history"]:
    torch.cuda.memory._record_memory_history(max_entries=100_000)
for line in sys.stdin:
    # Under a tool that is very slow, a turn is a single step.
    times: list[float] = []
    while sum(times) < 0.3:
        times.append(seconds_of(step_named(line.strip())))
    print("result", statistics.median(times), flush=True)
