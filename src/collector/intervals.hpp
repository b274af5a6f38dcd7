#pragma once

#include <cstdint>

namespace vramwhy {

// How often the trace is written out.
constexpr uint64_t kFlushIntervalNs = 400'000'000;

// Readings thin out as a run goes on, as far as these.
constexpr uint64_t kLongestGpuIntervalNs = 10'000'000'000, kLongestHostIntervalNs = 60'000'000'000;

}  // namespace vramwhy
