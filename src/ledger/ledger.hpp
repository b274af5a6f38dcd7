#pragma once

#include <deque>

#include "ledger/process_ledger.hpp"

namespace vramwhy {

// What the whole process tree holds, after the events that it has been given.
class Ledger {
 public:
  explicit Ledger(const Symbols& symbols, LedgerObserver* observer = nullptr)
      : symbols_(symbols), observer_(observer) {}

  Ledger(const Symbols& symbols, HeapBlocks heap_blocks)
      : symbols_(symbols), observer_(nullptr), heap_blocks_(heap_blocks) {}

  // Returns the process that the event belongs to.
  const ProcessLedger& apply(ImageId image, const Event& event);

  // Frees the memory that an ended process's objects take here.
  void forget_objects(ImageId image) { processes_[image].forget_objects(); }

  // By ImageId.
  [[nodiscard]] const std::deque<ProcessLedger>& processes() const { return processes_; }

 private:
  struct Bequest {
    std::vector<Object> objects;
    std::string allocator;
  };

  const Symbols& symbols_;
  LedgerObserver* observer_;
  HeapBlocks heap_blocks_ = HeapBlocks::Kept;
  std::deque<ProcessLedger> processes_;
  std::map<uint64_t, Bequest> forks_;  // by token, until the child starts
};

}  // namespace vramwhy
