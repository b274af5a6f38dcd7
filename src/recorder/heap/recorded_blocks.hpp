#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace vramwhy::recorder {

// The addresses whose free must be recorded. Lock-free. Most frees are answered by one bit for each bucket,
// few enough to stay in the cache. An address that finds its bucket full makes that bucket answer yes from
// then on, which only costs events that the ledger ignores.
class RecordedBlocks {
 public:
  void insert(uint64_t address) {
    const Place place = place_of(address);
    Bucket& bucket = buckets_[place.word][place.bit];
    const auto claim = [&](std::atomic<uint64_t>& slot) {
      uint64_t held = slot.load(std::memory_order_relaxed);
      return held == address || (held == 0 && slot.compare_exchange_strong(held, address));
    };
    if (std::none_of(bucket.slots.begin(), bucket.slots.end(), claim)) bucket.overflowed.store(true);
    std::atomic<uint64_t>& word = occupied_[place.word];
    uint64_t bits = word.load(std::memory_order_relaxed);
    while (!word.compare_exchange_weak(bits, (bits | place.mask()) + kOneInsertion)) {
    }
  }

  [[nodiscard]] bool may_hold(uint64_t address) const {
    const Place place = place_of(address);
    return (occupied_[place.word].load(std::memory_order_relaxed) & place.mask()) != 0;
  }

  // Returns whether the address may have been recorded.
  bool erase(uint64_t address) {
    const Place place = place_of(address);
    Bucket& bucket = buckets_[place.word][place.bit];
    auto* found = std::find(bucket.slots.begin(), bucket.slots.end(), address);
    if (address == 0 || found == bucket.slots.end()) return address != 0 && bucket.overflowed.load();
    found->store(0);
    std::atomic<uint64_t>& word = occupied_[place.word];
    uint64_t bits = word.load();
    while (bucket.is_empty() && !word.compare_exchange_weak(bits, bits & ~place.mask())) {
    }
    return true;
  }

 private:
  // A word's top byte counts insertions, so that one made after a bucket was seen empty keeps its bit set.
  static constexpr uint64_t kWordBits = 10, kBucketsPerWord = 56,
                            kOneInsertion = uint64_t{1} << kBucketsPerWord;

  struct Place {
    uint64_t word, bit;
    [[nodiscard]] uint64_t mask() const { return uint64_t{1} << bit; }
  };
  struct alignas(64) Bucket {
    std::array<std::atomic<uint64_t>, 7> slots;
    std::atomic<bool> overflowed;

    [[nodiscard]] bool is_empty() const {
      return !overflowed.load() &&
             std::all_of(slots.begin(), slots.end(), [](const auto& slot) { return slot.load() == 0; });
    }
  };

  static Place place_of(uint64_t address) {
    const uint64_t hash = address * 0x9e37'79b9'7f4a'7c15;
    return {hash >> (64 - kWordBits), (hash << kWordBits >> 32) * kBucketsPerWord >> 32};
  }

  std::array<std::atomic<uint64_t>, 1 << kWordBits> occupied_{};
  std::array<std::array<Bucket, kBucketsPerWord>, 1 << kWordBits> buckets_{};
};

}  // namespace vramwhy::recorder
