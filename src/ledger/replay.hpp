#pragma once

#include <memory>

#include "ledger/process_ledger.hpp"

namespace vramwhy {

// One event of a replay. Events are numbered from 1.
struct Step {
  uint64_t number;
  ImageId image;
  const Event& event;
  const ProcessLedger& process;
};

class Observer {
 public:
  // An allocation comes (+1) or goes (-1), while the step's event is being applied.
  virtual void on_change(const Step& /*step*/, const Allocation& /*allocation*/, int /*sign*/) {}
  // The event has been applied.
  virtual void on_event(const Step& /*step*/) {}

 protected:
  ~Observer() = default;
};

// Applies each event to its process's ledger, and tells the observers.
class Replay {
 public:
  explicit Replay(const Symbols& symbols, std::vector<Observer*> observers = {},
                  HeapBlocks heap_blocks = HeapBlocks::Kept)
      : symbols_(symbols), observers_(std::move(observers)), heap_blocks_(heap_blocks) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  // Returns the process that the event belongs to, or null if that has been forgotten.
  const ProcessLedger* apply(ImageId image, const Event& event);
  // Drops a process that has ended, once its children have inherited from it.
  void forget(ImageId image) { processes_[image].reset(); }

  [[nodiscard]] const ProcessLedger& operator[](ImageId image) const { return *processes_[image]; }
  [[nodiscard]] bool contains(ImageId image) const { return image < size() && processes_[image]; }
  [[nodiscard]] size_t size() const { return processes_.size(); }

 private:
  void tell_change(const Allocation& allocation, int sign) const;

  const Symbols& symbols_;
  std::vector<Observer*> observers_;
  HeapBlocks heap_blocks_;
  uint64_t events_ = 0;
  const Step* step_ = nullptr;
  std::vector<std::shared_ptr<ProcessLedger>> processes_;
  std::map<uint64_t, std::shared_ptr<ProcessLedger>> parents_;  // by token, until the child starts
};

}  // namespace vramwhy
