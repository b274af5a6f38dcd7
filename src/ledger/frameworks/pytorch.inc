{.name = "PyTorch",
 .libraries = {"libc10_cuda"},
 .blocks = "tensors",
 .setting = "PYTORCH_CUDA_ALLOC_CONF",
 .advice = "torch.cuda.empty_cache() returns the segments that are wholly free. Against fragments, set "
           "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
 .live_call = "torch.cuda.memory_allocated()",
 .reserved_call = "memory_reserved()"},
