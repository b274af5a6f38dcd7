#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace vramwhy::recorder {

// The addresses whose free must be recorded. Lock-free. Most frees are answered from a table of counts
// that stays in the cache. An address that finds its bucket full makes that bucket answer yes from then
// on, which only costs events that the ledger ignores.
class RecordedBlocks {
 public:
  void insert(uint64_t address) {
    const size_t bucket = bucket_of(address);
    for (std::atomic<uint64_t>& slot : buckets_[bucket]) {
      uint64_t held = slot.load(std::memory_order_relaxed);
      if (held == address) return;
      if (held == 0 && slot.compare_exchange_strong(held, address, std::memory_order_relaxed)) {
        counts_[bucket].fetch_add(1, std::memory_order_relaxed);
        return;
      }
    }
    counts_[bucket].fetch_or(kOverflowed, std::memory_order_relaxed);
  }

  // Returns whether the address may have been recorded.
  bool erase(uint64_t address) {
    const size_t bucket = bucket_of(address);
    const uint8_t count = counts_[bucket].load(std::memory_order_relaxed);
    if (count == 0 || address == 0) return false;
    for (std::atomic<uint64_t>& slot : buckets_[bucket]) {
      if (slot.load(std::memory_order_relaxed) != address) continue;
      slot.store(0, std::memory_order_relaxed);
      counts_[bucket].fetch_sub(1, std::memory_order_relaxed);
      return true;
    }
    return (count & kOverflowed) != 0;
  }

 private:
  static constexpr int kBucketBits = 16;
  static constexpr uint8_t kOverflowed = 0x80;

  static size_t bucket_of(uint64_t address) { return address * 0x9e37'79b9'7f4a'7c15 >> (64 - kBucketBits); }

  std::array<std::atomic<uint8_t>, 1 << kBucketBits> counts_{};
  alignas(64) std::array<std::array<std::atomic<uint64_t>, 8>, 1 << kBucketBits> buckets_{};
};

}  // namespace vramwhy::recorder
