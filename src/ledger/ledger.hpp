#pragma once

#include <deque>

#include "ledger/process_ledger.hpp"

namespace vramwhy {

// What the whole process tree holds, after the events that it has been given.
class Ledger {
 public:
  explicit Ledger(const Symbols& symbols) : symbols_(symbols) {}

  // Returns the process that the event belongs to.
  const ProcessLedger& apply(ImageId image, const Event& event);

  // By ImageId.
  [[nodiscard]] const std::deque<ProcessLedger>& processes() const { return processes_; }

 private:
  const Symbols& symbols_;
  std::deque<ProcessLedger> processes_;
};

}  // namespace vramwhy
