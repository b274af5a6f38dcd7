import torch
import torch.distributed as dist
from meter import step

values = torch.ones(1 << 20, device="cuda")
step("tensor")
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(values)
torch.cuda.synchronize()
step("all-reduce")
dist.destroy_process_group()
step("destroyed")
