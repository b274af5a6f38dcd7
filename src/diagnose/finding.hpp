#pragma once

#include "diagnose/rule.hpp"
#include "ledger/holder.hpp"
#include "ledger/space.hpp"

#include <optional>
#include <string>
#include <vector>

#include "analysis/rows/row.hpp"
#include "preload/remedy_names.hpp"

namespace vramwhy {

enum class Verdict { Leak, OneTime, Plateau, Idle, Retained, Spike, Inconclusive };

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames{"leak", "one-time", "plateau", "idle", "retained", "spike", "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

// How fast something grows. The interval allows for uneven growth and for sampling.
struct Rate {
  double value = 0, low = 0, high = 0;
};

struct LoopSummary {
  uint64_t iterations = 0;
  Site site;  // of its mark, or of something that it allocates each time
};

struct Finding {
  Rule rule;
  Verdict verdict;
  Space space;
  uint64_t bytes;
  std::string owner, call;
  Site site;
  std::string summary, fix;

  std::string element;  // of a GStreamer pipeline
  uint64_t pid = 0;
  size_t process = 0;                     // its index in the report, since one pid can have several images
  std::vector<std::string> alternatives;  // to the fix, each dearer than the last
  std::vector<Remedy> remedies;
  std::vector<Site> callers;
  std::optional<RowKind> row_kind;  // if its bytes lie in rows that have no site
  std::string source_line;          // the site's, if its file can be read and has not changed since
  std::optional<Holder> held_by;
  std::vector<std::string> details;
  std::optional<ObjectKind> growing;
  uint64_t count = 0;                              // of leaked objects
  std::vector<std::pair<uint64_t, double>> rises;  // when it took bytes that it never gave back, in no order
  Rate bytes_per_second;
  std::optional<Rate> bytes_per_iteration;
  double objects_per_second = 0;
  std::optional<double> objects_per_iteration;
  std::optional<double> seconds_until_full, iterations_until_full;
  std::optional<LoopSummary> loop;  // that its iterations are of
  uint64_t bytes_elsewhere = 0;     // what the same cause costs in other spaces, which counts in its rank
  std::string alarm;                // the heading of a fault that is no leak, but as urgent
  bool lists_its_sites = false;     // in its details
  bool has_general_fix = false;     // a holder, if one is found, gives a better one
  bool ended_the_program = false;
};

}  // namespace vramwhy
