#pragma once

#include <cstddef>

#include "common/check.hpp"

constexpr size_t kMebibyte = 1 << 20;

// Prints NVML's figure for this process, and marks the moment.
void step(const char* name);

void buffer_steps();
void pool_steps();
void virtual_memory_steps();
void sharing_steps();
void import_steps();

void blas_steps();
void dnn_steps();
void nccl_steps();
void solver_steps();
