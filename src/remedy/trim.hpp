#pragma once

#include <chrono>

// Returns freed heap to the kernel.
namespace vramwhy::remedy::trim {

void start();

// Trims as it ends, if the call that it spans took long enough to have compiled or loaded much.
class AfterLongCall {
 public:
  AfterLongCall() = default;
  ~AfterLongCall();
  AfterLongCall(const AfterLongCall&) = delete;
  AfterLongCall& operator=(const AfterLongCall&) = delete;

  // Whether it took very long, and the driver has stored a compilation meanwhile.
  [[nodiscard]] bool filled_the_jit_cache() const;

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace vramwhy::remedy::trim
