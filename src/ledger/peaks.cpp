#include "ledger/peaks.hpp"

namespace vramwhy {

bool Peaks::update(const ProcessLedger& process, const Event& event, uint64_t index) {
  bool higher = false;
  if (event.type == EventType::HostReading && process.total_on(kHost) >= peaks_[kHost].height[0]) {
    peaks_[kHost] = {{process.total_on(kHost)}, index};
    higher = true;
  }
  for (const auto& [key, gpu] : process.gpus().all()) {
    const std::array<uint64_t, 3> height{process.total_on(key), gpu.object_bytes, gpu.object_count};
    Peak& peak = peaks_[key];
    // The end of the call that made the peak settles what its blocks are for.
    const bool settles = event.type == EventType::CallEnd && height == peak.height;
    if (height <= peak.height && !settles && peak.event != 0) continue;
    peak = {height, index};
    higher = true;
  }
  return higher;
}

}  // namespace vramwhy
