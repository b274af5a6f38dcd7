#pragma once

#include <cuda.h>

#include "common/check.hpp"

// A context of its own on the first GPU, which becomes current.
inline CUcontext create_context() {
  CUcontext context = nullptr;
  CHECK(cuInit(0));
#if CUDA_VERSION >= 13000
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
#else
  CHECK(cuCtxCreate(&context, 0, 0));
#endif
  return context;
}
