#pragma once

#include "ledger/breakdown.hpp"
#include "ledger/ledger.hpp"
#include "ledger/moment.hpp"
#include "ledger/peaks.hpp"
#include "ledger/teardown.hpp"
#include "ledger/tree_totals.hpp"
#include "trace/reader.hpp"

namespace vramwhy {

// One space of one process, just after one event. Events are numbered from 1.
struct Viewpoint {
  uint64_t event;
  ImageId image;
  uint64_t space;  // a GPU, or kHost

  auto operator<=>(const Viewpoint&) const = default;
};

struct NumberedEvent {
  uint64_t number;
  Event event;
};

// When things happened in one process.
struct Timeline {
  uint64_t first_event = 0, last_event = 0;
  uint64_t last_working_reading = 0;  // of the host, before exit handlers free everything
  Peaks peaks;
  Teardown teardown;
  std::pair<uint64_t, uint64_t> unified_peak;  // on a Jetson: the event, and the bytes
  std::vector<NumberedEvent> marks;            // the program's own, not its libraries'
  std::optional<NumberedEvent> out_of_memory;  // the last failed request, unless a retry succeeded
  std::map<uint64_t, std::map<uint64_t, uint64_t>> time_at_total;  // by GPU and total, in nanoseconds
};

// A first pass over a trace: how it ends, and where its peaks and marks lie.
class Survey {
 public:
  explicit Survey(const Trace& trace);

  [[nodiscard]] const Trace& trace() const { return trace_; }
  [[nodiscard]] Blamer& blamer() const { return blamer_; }
  [[nodiscard]] const Ledger& at_end() const { return ledger_; }
  [[nodiscard]] const Timeline& timeline(ImageId image) const { return timelines_[image]; }

  // The most that the processes held together, by space. On the host, a shared page counts once.
  [[nodiscard]] const std::map<uint64_t, uint64_t>& tree_peaks() const { return tree_.peaks(); }

  // Each space of each process that was alive at that moment. Throws Error if the run has no such moment.
  [[nodiscard]] std::vector<Viewpoint> viewpoints(const Moment& moment) const;

  // Each replays the trace at most once.
  [[nodiscard]] std::map<Viewpoint, Breakdown> break_down(const std::vector<Viewpoint>& viewpoints) const;
  using Receiver = std::function<void(const Viewpoint&, Breakdown)>;
  void break_down(const std::set<Viewpoint>& viewpoints, Blamer& blamer, const Receiver& receive) const;

 private:
  void follow(ImageId image, const NumberedEvent& next);
  [[nodiscard]] std::vector<uint64_t> events_at(const Moment& moment) const;

  const Trace& trace_;
  mutable Blamer blamer_;
  mutable std::map<Viewpoint, Breakdown> breakdowns_;
  Ledger ledger_;
  std::vector<Timeline> timelines_;
  TreeTotals tree_;
  std::set<ImageId> shut_down_;
};

}  // namespace vramwhy
