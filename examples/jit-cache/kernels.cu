#include <utility>

#include "pixel.hpp"

template <int Order, int Variant>
__global__ void convert_colours(uint32_t* pixels, unsigned count) {
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * kPixelsPerThread;
#pragma unroll
  for (unsigned i = 0; i < kPixelsPerThread; ++i) {
    if (first + i < count) pixels[first + i] = convert_pixel(pixels[first + i], Order, Variant);
  }
}

template <int Order, int... Variants>
const void* choose(int variant, std::integer_sequence<int, Variants...> /*all*/) {
  const void* const kernels[] = {reinterpret_cast<const void*>(convert_colours<Order, Variants>)...};
  return kernels[variant];
}

template <int Order>
const void* kernel_for(int variant) {
  return choose<Order>(variant, std::make_integer_sequence<int, kVariantsPerOrder>());
}

#ifdef ONLY_ORDER
template const void* kernel_for<ONLY_ORDER>(int);
#else
template const void* kernel_for<0>(int);
template const void* kernel_for<1>(int);
template const void* kernel_for<2>(int);
template const void* kernel_for<3>(int);
#endif
