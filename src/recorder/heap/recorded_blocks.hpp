#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace vramwhy::recorder {

// The addresses whose free must be recorded. Lock-free. Most frees are answered by one word of a filter that
// is small enough to stay in the cache, and large enough for the 20,000 blocks that importing PyTorch leaves.
// An address that finds its bucket full makes that bucket answer yes from then on, which only costs events
// that the ledger ignores. Slots hold negated addresses, or else LeakSanitizer would take them for pointers
// that keep the blocks reachable.
class RecordedBlocks {
 public:
  void insert(uint64_t address) {
    const Place place = place_of(address);
    Bucket& bucket = buckets_[place.word][place.bucket];
    const auto claim = [&](std::atomic<uint64_t>& slot) {
      uint64_t held = slot.load(std::memory_order_relaxed);
      return held == -address || (held == 0 && slot.compare_exchange_strong(held, -address));
    };
    if (std::none_of(bucket.slots.begin(), bucket.slots.end(), claim)) bucket.overflowed.store(true);
    std::atomic<uint64_t>& word = filter_[place.word];
    uint64_t bits = word.load(std::memory_order_relaxed);
    while (!word.compare_exchange_weak(bits, (bits | place.mask) + kOneInsertion)) {
    }
  }

  [[nodiscard]] bool may_hold(uint64_t address) const {
    const Place place = place_of(address);
    return (filter_[place.word].load(std::memory_order_relaxed) & place.mask) == place.mask;
  }

  // Returns whether the address may have been recorded.
  bool erase(uint64_t address) {
    const Place place = place_of(address);
    Bucket& bucket = buckets_[place.word][place.bucket];
    auto* found = std::find(bucket.slots.begin(), bucket.slots.end(), -address);
    if (address == 0 || found == bucket.slots.end()) return address != 0 && bucket.overflowed.load();
    found->store(0);
    // If the word has changed meanwhile, it keeps a few bits too many until the next time.
    uint64_t bits = filter_[place.word].load();
    filter_[place.word].compare_exchange_strong(bits, bits_still_needed(place.word, bits));
    return true;
  }

  // It leaves the pages that were never used untouched.
  void clear() {
    for (size_t word = 0; word < filter_.size(); ++word) {
      const uint64_t bits = filter_[word].load() == 0 ? 0 : filter_[word].exchange(0);
      for (uint64_t i = 0; i < kBuckets; ++i) {
        if ((bits >> i & 1) == 0) continue;
        for (std::atomic<uint64_t>& slot : buckets_[word][i].slots) slot.store(0);
        buckets_[word][i].overflowed.store(false);
      }
    }
  }

 private:
  // A word has a bit for each of its buckets, then 32 of which each address sets two, and then a count of
  // insertions, by which one that overlaps an erasure is noticed.
  static constexpr uint64_t kWordBits = 13, kBuckets = 2, kOneInsertion = uint64_t{1} << (kBuckets + 32);

  static constexpr uint64_t kBytesPerWord = 512;

  struct Place {
    uint64_t word, bucket, mask;
  };
  struct alignas(64) Bucket {
    std::array<std::atomic<uint64_t>, 31> slots;
    std::atomic<bool> overflowed;
  };

  // Neighbours share a word, so that the blocks that a loop reuses need few of the filter's cache lines.
  static Place place_of(uint64_t address) {
    const uint64_t hash = address * 0x9e37'79b9'7f4a'7c15, stretch = address / kBytesPerWord;
    const uint64_t bucket = (hash >> 50) % kBuckets,
                   signature = uint64_t{1} << (hash >> 45) % 32 | uint64_t{1} << (hash >> 40) % 32;
    return {(stretch ^ stretch >> kWordBits) % (1 << kWordBits), bucket,
            uint64_t{1} << bucket | signature << kBuckets};
  }

  [[nodiscard]] uint64_t bits_still_needed(uint64_t word, uint64_t bits) const {
    uint64_t needed = bits & ~(kOneInsertion - 1);
    for (uint64_t i = 0; i < kBuckets && needed != bits; ++i) {
      if ((bits >> i & 1) == 0) continue;
      if (buckets_[word][i].overflowed.load()) return bits;
      for (const std::atomic<uint64_t>& slot : buckets_[word][i].slots) {
        if (const uint64_t held = slot.load(); held != 0) needed |= place_of(-held).mask;
      }
    }
    return needed;
  }

  std::array<std::atomic<uint64_t>, 1 << kWordBits> filter_{};
  std::array<std::array<Bucket, kBuckets>, 1 << kWordBits> buckets_{};
};

}  // namespace vramwhy::recorder
