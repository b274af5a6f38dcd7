#pragma once

#include <functional>
#include <string>

#include "trace/events.hpp"
#include "trace/symbols.hpp"

namespace vramwhy {

// A trace, held compressed. It ends at the first chunk that is cut or damaged. Every id in what comes
// before has been checked against the tables.
class Trace {
 public:
  using Visitor = std::function<void(ImageId, const Event&)>;

  // Both throw Error unless it is a trace of a version that this build reads.
  static Trace open(const std::string& path);
  Trace(std::string bytes, const std::string& name, bool has_writer = false);

  void replay(const Visitor& visit) const;

  [[nodiscard]] const Symbols& symbols() const { return symbols_; }

  // Whether its run is still being recorded.
  [[nodiscard]] bool is_live() const { return is_live_; }

  // Why the trace stops short; empty if it is whole, or live.
  [[nodiscard]] const std::string& damage() const { return damage_; }

 private:
  // Fills `tables` if given; otherwise they are already known. Returns the damage.
  std::string decode(Symbols* tables, const Visitor& visit) const;

  std::string bytes_;
  Symbols symbols_;
  std::deque<std::pair<ImageId, Event>> decoded_;  // all of a short trace's events, or none
  uint64_t sound_events_ = UINT64_MAX;
  std::string damage_;
  bool is_live_ = false;
};

}  // namespace vramwhy
