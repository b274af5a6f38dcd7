#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#ifndef KERNEL_COUNT
#define KERNEL_COUNT 48
#endif

// One kernel is generated for each byte order, colour matrix and level of saturation.
constexpr int kOrders = 4, kMatrices = 3, kLevels = KERNEL_COUNT / (kOrders * kMatrices);
constexpr int kVariantsPerOrder = kMatrices * kLevels;
constexpr int kPixelsPerThread = 8;
static_assert(kLevels > 0);

// From RGBA, BGRA, ARGB or ABGR to AYUV. The kernels and the CPU's reference share this.
__host__ __device__ inline uint32_t convert_pixel(uint32_t pixel, int order, int variant) {
  const uint32_t colours = order < 2 ? pixel : pixel >> 8;
  const uint32_t alpha = order < 2 ? pixel >> 24 : pixel & 255;
  const int red = colours >> (order % 2 == 0 ? 0 : 16) & 255, green = colours >> 8 & 255,
            blue = colours >> (order % 2 == 0 ? 16 : 0) & 255;
  const int matrix = variant % kMatrices, saturation = 1024 - 1024 * (variant / kMatrices) / kLevels;
  const int red_weight = matrix == 0   ? 306
                         : matrix == 1 ? 218
                                       : 269;  // BT.601, BT.709 and BT.2020, in 1024ths
  const int blue_weight = matrix == 0 ? 117 : matrix == 1 ? 74 : 61;
  const int luma = (red_weight * red + (1024 - red_weight - blue_weight) * green + blue_weight * blue) / 1024;
  const uint32_t y = 16 + luma * 219 / 255;
  const uint32_t u = 128 + (blue - luma) * saturation * 112 / (255 * (1024 - blue_weight));
  const uint32_t v = 128 + (red - luma) * saturation * 112 / (255 * (1024 - red_weight));
  return alpha | y << 8 | u << 16 | v << 24;
}

// The kernel, which takes the pixels and their number. Each order can be built into a module of its own.
template <int Order>
const void* kernel_for(int variant);
