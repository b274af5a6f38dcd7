// Tensors that were garbage for a while, until Python's cycle collector came by.
#include <fmt/core.h>

#include "diagnose/rules.hpp"
#include "ledger/wording.hpp"

namespace vramwhy::rules {

void reference_cycles(const Evidence& evidence, Findings& findings) {
  constexpr double kLeastBytes = 8 * kMiB;
  for (const History& site : evidence.history.sites) {
    if (site.collections < 2 || site.most_collected_bytes < kLeastBytes) continue;
    const Blame& blame = evidence.blame(site.main_stack());
    if (blame.site.empty() || leaks_at(findings, blame.site)) continue;
    const Row row{make_key({}, blame, ""), static_cast<int64_t>(site.most_collected_bytes)};
    Finding& finding =
        findings.emplace_back(evidence.finding("reference-cycle", Verdict::Spike, site.space, row));
    finding.callers = blame.callers;
    finding.summary =
        fmt::format("tensors from this line waited for Python's cycle collector, which freed them in {}",
                    count_text(site.collections, "burst"));
    finding.fix =
        "An object that holds them refers to itself, directly or through a closure or a traceback. Break the "
        "cycle, or call gc.collect() each iteration.";
  }
}

}  // namespace vramwhy::rules
