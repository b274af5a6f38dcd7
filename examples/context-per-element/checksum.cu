#include "checksum.hpp"

__global__ void add_rows(const uint8_t* bytes, unsigned count, uint32_t* sums) {
  uint32_t sum = 0;
  for (unsigned i = threadIdx.x; i < count; i += kSums) sum += bytes[i];
  sums[threadIdx.x] = sum;
}

void launch_checksum(const uint8_t* bytes, unsigned count, uint32_t* sums) {
  add_rows<<<1, kSums>>>(bytes, count, sums);
}
