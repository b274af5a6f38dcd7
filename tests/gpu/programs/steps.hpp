#pragma once

#include <unistd.h>

#include <cstddef>
#include <vramwhy/mark.hpp>

#include "common/check.hpp"
#include "system/nvml.hpp"

constexpr size_t kMebibyte = 1 << 20;

// Prints NVML's figure for this process, and marks the moment.
inline void step(const char* name) {
  static const vramwhy::Nvml nvml;
  uint64_t bytes = 0;
  for (const auto& device : nvml.devices()) bytes += nvml.usage(device).bytes_by_pid[getpid()];
  std::printf("step %s %lu\n", name, bytes);
  std::fflush(stdout);
  if (void* capture = dlsym(RTLD_DEFAULT, "capture_nvml"))
    reinterpret_cast<void (*)(uint64_t)>(capture)(bytes);
  vramwhy::mark(name);
}

void buffer_steps();
void pool_steps();
void virtual_memory_steps();
void sharing_steps();
void import_steps();

void blas_steps();
void dnn_steps();
void nccl_steps();
void solver_steps();

void compiler_steps();
