#pragma once

#include "diagnose/leak/sites.hpp"

namespace vramwhy {

// Why a site holds more than it did.
enum class Habit {
  Leak,
  Backlog,    // it frees the oldest first, but too slowly
  Written,    // it was written out in the end
  Enlarging,  // one block, which is not made from the last, so its input grows
  Uneven,     // it may be building a result
  Evicting,   // a full cache that frees old entries as it goes
  Filled,     // a cache that stopped growing, or slowed down
  Loading,    // it would be a leak, but more work followed its loop
};

struct Growth {
  const SiteHistory* site;
  Habit habit;
  double bytes, objects;  // so far
  Rate bytes_per_second, bytes_per_iteration;
  double objects_per_second = 0, objects_per_iteration = 0;
  Iterations iterations;  // of its own loop

  [[nodiscard]] const History& main() const { return *site->main; }
  [[nodiscard]] Verdict verdict() const {
    return habit == Habit::Leak     ? Verdict::Leak
           : habit <= Habit::Uneven ? Verdict::Inconclusive
                                    : Verdict::Plateau;
  }
};

// Nothing if it grew little, by chance, or in a loop that did little but load data or build a result.
std::optional<Growth> judge_growth(const SiteHistory& site, const std::vector<SiteHistory>& all,
                                   const ProcessEvidence& evidence);

// The smallest leaks that a process's run would have shown, from one site and in all.
struct Sensitivity {
  bool has_loop;
  double host_bytes, pool_bytes;
  size_t objects;
};

Sensitivity sensitivity_of(const ProcessEvidence& evidence);

}  // namespace vramwhy
