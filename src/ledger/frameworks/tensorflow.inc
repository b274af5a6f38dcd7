{.name = "TensorFlow",
 .libraries = {"libtensorflow", "_pywrap_tensorflow"},
 .setting = "TF_FORCE_GPU_ALLOW_GROWTH",
 .advice = "Set TF_FORCE_GPU_ALLOW_GROWTH=true, or give the logical device a memory_limit."},
