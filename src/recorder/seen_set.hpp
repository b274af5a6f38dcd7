#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace vramwhy::recorder {

constexpr uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ hash >> 29;
}

inline uint64_t hash_text(uint64_t hash, std::string_view text) {
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    hash = mix(hash, word);
  }
  for (const char letter : text) hash = mix(hash, static_cast<uint8_t>(letter));
  return hash;
}

// Remembers which hashes the collector has been told about. It may forget one, which only costs
// telling the collector again, and so needs no lock and never grows.
template <size_t Slots>
class SeenSet {
 public:
  [[nodiscard]] bool contains(uint64_t hash) const {
    return slots_[first(hash)].load(std::memory_order_acquire) == hash ||
           slots_[first(hash) ^ 1].load(std::memory_order_acquire) == hash;
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[first(hash)]); }

  void insert(uint64_t hash) {
    const size_t slot = first(hash);
    const uint64_t older = slots_[slot].exchange(hash, std::memory_order_acq_rel);
    if (older != 0) slots_[slot ^ 1].store(older, std::memory_order_release);
  }

 private:
  static size_t first(uint64_t hash) { return (hash >> 24) % Slots; }

  std::array<std::atomic<uint64_t>, Slots> slots_{};
};

}  // namespace vramwhy::recorder
