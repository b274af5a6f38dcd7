#include <cstdio>

#include "kernels.hpp"

__global__ void increment(int* value) { ++*value; }

__global__ void calls_printf(const int* value) {
  if (*value == -1) printf("%d\n", *value);
}

__global__ void calls_malloc(int* value) {
  void* block = malloc(64);
  *value = block != nullptr ? 1 : 0;
  free(block);
}

__global__ void large_frame(int* value) {
  constexpr int kWords = 4096;
  volatile int frame[kWords];
  for (int i = 0; i < kWords; ++i) frame[i] = i + *value;
  *value = frame[*value & (kWords - 1)];
}

void launch_increment(int* value, cudaStream_t stream) { increment<<<1, 1, 0, stream>>>(value); }
void launch_printf(int* value) { calls_printf<<<1, 1>>>(value); }
void launch_malloc(int* value) { calls_malloc<<<1, 1>>>(value); }
void launch_large_frame(int* value) { large_frame<<<1, 1>>>(value); }
