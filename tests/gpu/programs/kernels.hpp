#pragma once

#include <cuda_runtime_api.h>

void launch_increment(int* value, cudaStream_t stream = nullptr);
void launch_printf(int* value);
void launch_malloc(int* value);
void launch_large_frame(int* value);
void launch_recursion(int* value);
