#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/history.hpp"
#include "ledger/replay.hpp"

namespace vramwhy {

// One process's histories, and the clocks that they go by.
struct ProcessHistory {
  std::deque<History> stacks;
  // The resident memory of each kind, as if it were one block that every reading replaces. These go by CPU
  // time.
  std::map<std::optional<ResidentKind>, History> rows;          // nothing for what is unexplained
  std::map<std::pair<StackId, StringId>, History> descriptors;  // likewise, for each row that has had several
  Moment now;                                                   // it stops when the program begins to exit
  std::vector<Moment> timeline;                                 // whenever the CPU time or the launches moved
  std::vector<std::pair<uint64_t, uint64_t>> written;           // the work, and the bytes written by then
  uint64_t sample_interval = 0;                                 // the coarsest so far
  uint64_t model_calls = 0, backward_passes = 0;                // at least, by its TrainingStamps
  bool has_exact_counts = true;                                 // of what each stack made

  [[nodiscard]] Moment moment_at(uint64_t work) const;
};

class Histories final : public Observer {
 public:
  explicit Histories(const Symbols& symbols) : symbols_(symbols) {}

  void on_change(const Step& step, const Allocation& allocation, int sign) override;
  void on_event(const Step& step) override;

  [[nodiscard]] const ProcessHistory& operator[](ImageId image) const { return processes_[image]->history; }
  void forget(ImageId image) { processes_[image].reset(); }

 private:
  struct OpenCall {
    int depth = 0;
    uint64_t work = 0;
  };
  struct Process {
    ProcessHistory history;
    bool has_stopped = false;
    uint64_t last_mark_work = 0;
    double overlap_bytes = 0;  // if the last event was an Overlap
    std::unordered_multimap<StackId, History*> by_stack;
    std::unordered_map<uint32_t, OpenCall> calls;  // by thread
  };

  Process& process_of(const Step& step);
  History* find(const Step& step, StackId stack, ObjectKind kind, uint64_t gpu, DriverUse use, StringId call,
                bool adds);
  Moment moment_of(const Step& step);
  void read_rows(const Step& step);

  const Symbols& symbols_;
  std::vector<std::unique_ptr<Process>> processes_;
};

}  // namespace vramwhy
