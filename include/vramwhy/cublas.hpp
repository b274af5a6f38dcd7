#pragma once

#include <cublas_v2.h>

#include "handle.hpp"

namespace vramwhy {

using CublasHandle = VRAMWHY_OWNER(cublasHandle_t, cublasDestroy);

}  // namespace vramwhy
