#include "recorder/cuda/sizes.hpp"

#include <algorithm>

#include "recorder/cuda/abi.hpp"
#include "recorder/cuda/driver.hpp"

namespace vramwhy::recorder::cuda {
namespace {

using namespace abi;

uint64_t described_bytes(uint64_t descriptor, size_t dimensions) {
  const auto format = field<uint32_t>(descriptor, format_at(dimensions));
  uint64_t bytes = field<uint32_t>(descriptor, channels_at(dimensions));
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
  const uint64_t properties = arg<2>(call);
  return field<uint32_t>(properties, kLocationTypeAt) == kOnDevice
             ? field<uint32_t>(properties, kLocationIdAt)
             : kNoDevice;
}

}  // namespace vramwhy::recorder::cuda
