"""Uses what profilers tend to break, and prints results that must not depend on being recorded."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8)).cuda()
batch = torch.randn(32, 64, device="cuda")

with torch.no_grad():
    model(batch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(batch)
    batch.add_(1)
    graph.replay()
print("graph", output.sum().item().hex())

with torch.profiler.profile(profile_memory=True) as profile:
    model(batch).sum().backward()
    torch.cuda.synchronize()
kernels = sorted(e.name for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA)
print("profiler", len(kernels), kernels)
print("profiler memory", sum(e.self_device_memory_usage for e in profile.events()))

data = torch.utils.data.TensorDataset(torch.randn(512, 64))
loader = torch.utils.data.DataLoader(data, 32, num_workers=4, pin_memory=True, multiprocessing_context="fork")
print("loader", sum(model(rows.cuda()).sum().item() for (rows,) in loader).hex())
