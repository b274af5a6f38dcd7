#pragma once

#include <atomic>

#include "recorder/kernel.hpp"

namespace vramwhy::recorder {

// Spans the recorder's use of the loader's and libunwind's locks. If another thread forked meanwhile,
// the child would inherit them locked and hang, so a fork and these spans wait for each other. Both
// waits are bounded, because either side may hold a lock that the other needs.
class LoaderUse {
 public:
  LoaderUse() {
    for (int waits = 0; !enter() && waits < kMaxWaits; ++waits) kernel::sleep_ns(kWaitNs);
  }
  ~LoaderUse() {
    if (entered_) users.fetch_sub(1);
  }
  LoaderUse(const LoaderUse&) = delete;
  LoaderUse& operator=(const LoaderUse&) = delete;

  explicit operator bool() const { return entered_; }

  static void before_fork() {
    forks.fetch_add(1);
    forking = true;
    for (int waits = 0; users.load() != 0 && waits < 10 * kMaxWaits; ++waits) kernel::sleep_ns(kWaitNs);
  }
  static void after_fork_in_parent() {
    forking = false;
    forks.fetch_sub(1);
  }
  static void after_fork_in_child() {
    forking = false;
    forks.store(0);
    users.store(0);
  }

 private:
  static constexpr int kMaxWaits = 500;
  static constexpr long kWaitNs = 100'000;

  bool enter() {
    users.fetch_add(1);
    entered_ = forks.load() == (forking ? 1 : 0);
    if (!entered_) users.fetch_sub(1);
    return entered_;
  }

  static inline std::atomic<int> users{0};
  static inline std::atomic<int> forks{0};
  static inline thread_local bool forking = false;
  bool entered_ = false;
};

}  // namespace vramwhy::recorder
