#pragma once

#include <set>

#include "collector/image.hpp"
#include "system/nvml.hpp"

namespace vramwhy {

// Reads NVML's or nvmap's figure for each process, and keeps the readings that no backing call overlapped.
class GpuMeter {
 public:
  explicit GpuMeter(BatchQueue& queue) : queue_(queue) {}

  void read(const std::vector<std::shared_ptr<Image>>& images);

 private:
  void introduce(const Image& image);

  BatchQueue& queue_;
  std::optional<Nvml> nvml_;  // started only once some process uses a GPU, because that wakes them all
  std::set<ImageId> introduced_;
};

}  // namespace vramwhy
