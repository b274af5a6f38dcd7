{.name = "ONNX Runtime",
 .libraries = {"libonnxruntime", "onnxruntime_pybind11_state"},
 .setting = "the CUDA provider's gpu_mem_limit",
 .advice = "Set the CUDA provider's arena_extend_strategy to kSameAsRequested, or lower its gpu_mem_limit."},
