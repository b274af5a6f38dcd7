#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "ledger/gpu/driver_allocations.hpp"

namespace vramwhy {

struct Amount {
  double bytes = 0, count = 0;
  double samples = 0;  // how many recorded blocks the others are estimated from

  Amount operator+(const Amount& other) const {
    return {bytes + other.bytes, count + other.count, samples + other.samples};
  }
  Amount operator-(const Amount& other) const {
    return {bytes - other.bytes, count - other.count, samples - other.samples};
  }
  Amount& operator+=(const Amount& other) { return *this = *this + other; }
  auto operator<=>(const Amount&) const = default;
};

// The factor by which a sum of so many samples may be off: two standard deviations.
inline double sampling_error(double samples) { return std::exp(2 / std::sqrt(std::max(samples, 1.0))); }

// A process's clocks. Verdicts go by `work`; the time only words their rates.
struct Moment {
  uint64_t work = 0, launches = 0, cpu_ns = 0, time_ns = 0;
};

// What one stack held of one kind of thing over a whole run, in a bounded size.
struct History {
  // Some consecutive allocations.
  struct Stretch {
    Moment first;
    uint64_t last_work;
    double made = 0, work = 0;
    // The least that was held just before one of them, so freeing everything at shutdown leaves no mark.
    std::optional<Amount> floor;
    double alive = 0;            // of those that it made
    double aged_releases = 0;    // of blocks from earlier stretches
    double oldest_releases = 0;  // those of them that were the oldest alive
  };

  StackId stack;
  ObjectKind kind;
  uint64_t space;
  DriverUse use;
  StringId call = 0, pool = 0;
  uint32_t thread = 0;      // 0 if it ran on several
  bool holds_code = false;  // it is, or was taken to load, some binary's kernels
  bool in_module = false;   // of a model
  std::vector<Stretch> stretches;
  Amount now, most, made;
  Amount at_last_allocation;  // just after it
  uint64_t last_release_work = 0;
  uint64_t cpu_at_release_ns = 0;  // at the first release since its last allocation
  double bytes_at_last_mark = 0;   // if it has released any since
  double largest_fall = 0;         // the most that it has given back and then gone on
  std::vector<std::pair<StackId, double>>
      releasers;         // a few of the stacks that released its blocks, and how many
  double destroyed = 0;  // those that the collector saw a destructor release
  // Python's cycle collector: how often it freed some, and the most at once.
  uint32_t collections = 0;
  double most_collected_bytes = 0;

  // One that `replaces` is the block that was just released, resized. `overlap_bytes` is as in
  // event::Overlap.
  void add(const Moment& moment, const Amount& amount, bool replaces = false, double overlap_bytes = 0);
  // A total of blocks that were released at once, and made since the last such total.
  void add_brief(const Moment& moment, const Amount& amount);
  void release(uint64_t born, uint64_t work, const Amount& amount);
  void note_collected(double bytes);

  [[nodiscard]] uint64_t first_work() const { return stretches.front().first.work; }
  [[nodiscard]] uint64_t last_work() const { return stretches.back().last_work; }
  [[nodiscard]] bool is_sampled() const { return made.count > 1.1 * made.samples; }
  // As a vector's is, which keeps being replaced by a larger one.
  [[nodiscard]] bool is_one_growing_block() const {
    return most.count <= 2 && made.count > 2 && most.bytes > 1.25 * made.bytes / made.count &&
           largest_fall < most.bytes / 2;
  }
  // How many it had made before then, or how much work that was.
  [[nodiscard]] double made_before(uint64_t work, double Stretch::*measure = &Stretch::made) const;
  [[nodiscard]] double work_between(uint64_t from, uint64_t to) const {
    return made_before(to, &Stretch::work) - made_before(from, &Stretch::work);
  }

  [[nodiscard]] double work_of_a_sample() const {
    return std::max(work_between(0, UINT64_MAX), 1.0) / std::max(made.samples, 1.0);
  }

  // What only those functions need.
  Stretch& stretch_for(const Moment& moment);
  void count(Stretch& stretch, const Amount& amount, double share);
  uint64_t stretch_width = 0, brief_until = 0;
  Amount just_released;
  double collected_bytes = 0, pending_aged = 0, pending_oldest = 0;
};

// A sum of some of the work of several stacks. One sample of small blocks can outweigh a whole loop of large
// ones, so sampled work counts only as far as chance cannot explain it.
class ProvenWork {
 public:
  void add(const History& stack, double work) {
    (stack.is_sampled() ? sampled_ : exact_) += work;
    if (stack.is_sampled()) samples_ += work / stack.work_of_a_sample();
  }
  [[nodiscard]] double total() const { return exact_ + sampled_ / sampling_error(samples_); }

 private:
  double exact_ = 0, sampled_ = 0, samples_ = 0;
};

}  // namespace vramwhy
