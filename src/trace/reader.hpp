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
  Trace(std::string bytes, const std::string& name);

  void replay(const Visitor& visit) const;

  [[nodiscard]] const Symbols& symbols() const { return symbols_; }

  // Why the trace does not reach the end of its run; empty if it does.
  [[nodiscard]] const std::string& damage() const { return damage_; }

 private:
  // Fills `tables` if given; otherwise they are already known. Returns the damage.
  std::string decode(Symbols* tables, const Visitor& visit) const;

  std::string bytes_;
  Symbols symbols_;
  uint64_t sound_events_ = UINT64_MAX;
  std::string damage_;
};

}  // namespace vramwhy
