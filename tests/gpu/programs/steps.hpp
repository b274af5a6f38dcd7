#pragma once

#include <cstddef>

constexpr size_t kMebibyte = 1 << 20;

// Prints NVML's figure for this process, and marks the moment.
void step(const char* name);

void require_success(int status, const char* call);
#define CHECK(call) require_success(static_cast<int>(call), #call)

void buffer_steps();
void pool_steps();
void virtual_memory_steps();
void sharing_steps();
void import_steps();

void blas_steps();
void dnn_steps();
void nccl_steps();
void solver_steps();
