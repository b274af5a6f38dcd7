import cupy
from meter import step

values = cupy.ones((2048, 2048), dtype=cupy.float32)
step("array")
cupy.fft.fft2(values @ values).sum().item()
step("computed")
del values
cupy.get_default_memory_pool().free_all_blocks()
step("emptied")
