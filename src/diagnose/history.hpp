#pragma once

#include "diagnose/iterations.hpp"

namespace vramwhy {

struct Amount {
  double bytes = 0, count = 0;
  double variance = 0;  // of `bytes`, from sampling
};

// The lowest amount in each of a bounded number of stretches along some axis.
class Troughs {
 public:
  struct Trough {
    double x;
    Amount amount;
  };

  explicit Troughs(double resolution) : width_(resolution) {}

  void add(double x, const Amount& amount);
  [[nodiscard]] const std::vector<Trough>& all() const { return troughs_; }

 private:
  void insert(const Trough& trough);

  double width_, origin_ = 0;
  std::vector<Trough> troughs_;
};

// What one site held of one kind of thing, in one space, over a whole run.
struct History {
  struct ByStack {
    double held = 0, most_held = 0, made = 0;
    double destroyed = 0;  // through the library's own destroy function
  };

  uint64_t space;
  ObjectKind kind;  // None for the driver's blocks
  BlockUse use;

  // An amount is at a trough just before it rises, so only those moments are kept. Freeing everything at
  // shutdown therefore leaves no mark.
  Troughs over_seconds{1e-6}, over_iterations{1};

  Amount now, most;
  double made = 0, released = 0;
  uint64_t first_made_ns = 0, last_made_ns = 0;
  StringId call = 0;
  const Framework* pool =
      nullptr;  // if these are a pool's blocks, or the segments of one whose blocks are unknown

  // Python's cycle collector: how often it freed some, and the most at once.
  uint64_t collections = 0;
  double most_collected_bytes = 0, collected_bytes = 0;

  std::map<StackId, ByStack> stacks;

  // The stack that held the most.
  [[nodiscard]] StackId main_stack() const;
};

struct ProcessHistory {
  Iterations iterations;
  std::vector<History> sites;
  uint64_t sample_interval = 0;  // the last one seen
};

// By ImageId. Replays the trace once.
std::vector<ProcessHistory> trace_histories(const Survey& survey);

}  // namespace vramwhy
