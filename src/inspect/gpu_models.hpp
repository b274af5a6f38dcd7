#pragma once

#include <cstdint>
#include <string>

namespace vramwhy {

struct GpuModel {
  unsigned capability;
  std::string name;  // of the GPU whose threads are counted; empty if none is known
  uint64_t resident_threads = 0;
};

// Takes sm_87, 8.7, 87 or a name such as orin. Throws Error.
GpuModel parse_gpu(const std::string& text);

}  // namespace vramwhy
