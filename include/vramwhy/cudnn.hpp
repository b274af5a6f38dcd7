#pragma once

#include <cudnn.h>

#include "handle.hpp"

namespace vramwhy {

using CudnnHandle = VRAMWHY_OWNER(cudnnHandle_t, cudnnDestroy);
using TensorDescriptor = VRAMWHY_OWNER(cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor);
using FilterDescriptor = VRAMWHY_OWNER(cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor);
using ConvolutionDescriptor = VRAMWHY_OWNER(cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor);
using ActivationDescriptor = VRAMWHY_OWNER(cudnnActivationDescriptor_t, cudnnDestroyActivationDescriptor);
using PoolingDescriptor = VRAMWHY_OWNER(cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor);

}  // namespace vramwhy
