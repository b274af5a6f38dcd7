#include "recorder/cuda/sizes.hpp"

#include <algorithm>

#include "recorder/cuda/driver.hpp"

namespace vramwhy::recorder::cuda {
namespace {

// CUDA_ARRAY_DESCRIPTOR and CUDA_ARRAY3D_DESCRIPTOR: the extents, then a format and a channel count.
uint64_t described_bytes(uint64_t descriptor, size_t dimensions) {
  constexpr uint32_t kUnsigned16 = 0x02, kUnsigned32 = 0x03, kSigned16 = 0x09, kSigned32 = 0x0a, kHalf = 0x10,
                     kFloat = 0x20;
  const auto format = field<uint32_t>(descriptor, 8 * dimensions);
  uint64_t bytes = field<uint32_t>(descriptor, 8 * dimensions + 4);
  if (format == kUnsigned16 || format == kSigned16 || format == kHalf) bytes *= 2;
  if (format == kUnsigned32 || format == kSigned32 || format == kFloat) bytes *= 4;
  for (size_t i = 0; i < dimensions; ++i) bytes *= std::max<uint64_t>(1, field<uint64_t>(descriptor, 8 * i));
  return bytes;
}

}  // namespace

uint64_t pitched_bytes(const Call& call) {
  return (call.succeeded ? out<1>(call) : arg<2>(call)) * arg<3>(call);
}

uint64_t array_bytes(const Call& call) { return described_bytes(arg<1>(call), 2); }

uint64_t volume_bytes(const Call& call) { return described_bytes(arg<1>(call), 3); }

uint64_t imported_bytes(const Call& call) { return call.succeeded ? allocation_size(out<0>(call)) : 0; }

uint64_t physical_device(const Call& call) {
  constexpr size_t kLocationTypeAt = 8, kLocationIdAt = 12;  // in CUmemAllocationProp
  constexpr uint32_t kOnDevice = 1;
  const uint64_t properties = arg<2>(call);
  return field<uint32_t>(properties, kLocationTypeAt) == kOnDevice
             ? field<uint32_t>(properties, kLocationIdAt)
             : kNoDevice;
}

}  // namespace vramwhy::recorder::cuda
