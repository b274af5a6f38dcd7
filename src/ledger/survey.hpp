#pragma once

#include "ledger/breakdown.hpp"
#include "ledger/ledger.hpp"
#include "ledger/moment.hpp"
#include "ledger/peaks.hpp"
#include "trace/reader.hpp"

namespace vramwhy {

struct SpaceId {
  ImageId image;
  uint64_t gpu;

  auto operator<=>(const SpaceId&) const = default;
};

// A first pass over a trace: how it ends, and where its peaks and marks lie. Events are numbered from 1.
class Survey {
 public:
  struct MarkEvent {
    uint64_t index;
    ImageId image;
    Event event;
  };

  explicit Survey(const Trace& trace);

  [[nodiscard]] const Trace& trace() const { return trace_; }
  [[nodiscard]] const Ledger& at_end() const { return ledger_; }
  [[nodiscard]] const Peaks& peaks(ImageId image) const { return peaks_[image]; }
  [[nodiscard]] const std::vector<MarkEvent>& marks() const { return marks_; }

  // Each space of each process that was alive at that moment. Throws Error if the run has no such moment.
  std::map<SpaceId, Breakdown> break_down(const Moment& moment, Blamer& blamer) const;

 private:
  struct Life {
    uint64_t first_event, last_event;
  };

  [[nodiscard]] uint64_t event_at(const Moment& moment, ImageId image) const;

  const Trace& trace_;
  Ledger ledger_;
  std::vector<Peaks> peaks_;
  std::vector<Life> lives_;
  std::vector<MarkEvent> marks_;
};

}  // namespace vramwhy
