{.name = "JAX",
 .libraries = {"xla_cuda_plugin", "/jaxlib/"},
 .setting = "XLA_PYTHON_CLIENT_MEM_FRACTION",
 .advice = "Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or lower XLA_PYTHON_CLIENT_MEM_FRACTION."},
