import cupy
from meter import step

values = cupy.ones((2048, 2048), dtype=cupy.float32)
step("array")
cupy.fft.fft2(values @ values).sum().item()
pool = cupy.get_default_memory_pool()
print("pool computed", pool.used_bytes(), pool.total_bytes())
step("computed")
del values
pool.free_all_blocks()
step("emptied")
