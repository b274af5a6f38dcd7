#pragma once

#include <cstdint>

constexpr unsigned kSums = 1024;

// Adds up the bytes into kSums sums. All are on the GPU.
void launch_checksum(const uint8_t* bytes, unsigned count, uint32_t* sums);
