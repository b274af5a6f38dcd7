#pragma once

#include <algorithm>

#include "diagnose/evidence.hpp"

// One file for each, under rules/. docs/rules explains what they find.
namespace vramwhy::rules {

using Findings = std::vector<Finding>;

// Returns the largest growth that was taken for loading, which is no finding.
std::optional<Finding> growth(const Evidence& evidence, Findings& findings);
void growing_rows(const Evidence& evidence, Findings& findings);
void recompilation(const Evidence& evidence, Findings& findings);
void epoch_piles(const Evidence& evidence, Findings& findings);
void open_descriptors(const Evidence& evidence, Findings& findings);
void queue_backlog(const Evidence& evidence, Findings& findings);
void frames(const Evidence& evidence, Findings& findings);
void out_of_memory(const Evidence& evidence, Findings& findings);
void extra_contexts(const Evidence& evidence, Findings& findings);
void loaded_code(const Evidence& evidence, Findings& findings);
void ptx_compilation(const Evidence& evidence, Findings& findings);
void teardown_spike(const Evidence& evidence, Findings& findings);
void library_startup(const Evidence& evidence, Findings& findings);
void local_memory(const Evidence& evidence, Findings& findings);
void spike(const Evidence& evidence, Findings& findings);
void idle_pool(const Evidence& evidence, Findings& findings);
void framework_pools(const Evidence& evidence, Findings& findings);
void reference_cycles(const Evidence& evidence, Findings& findings);
void unneeded_tensors(const Evidence& evidence, Findings& findings);
void pinned_rounding(const Evidence& evidence, Findings& findings);
void rounding(const Evidence& evidence, Findings& findings);
void retained_heap(const Evidence& evidence, Findings& findings);
void fork_copies(const Evidence& evidence, Findings& findings);
void misleading_meter(const Evidence& evidence, Findings& findings);
// Under holders/. It finds nothing new, but says who holds what the others found.
void join_holders(const Evidence& evidence, Findings& findings);
void shared_tensors(const Evidence& evidence, Findings& findings);

// In this order, and after growth(), so that a later rule can leave alone what an earlier one has explained.
inline constexpr std::array kAboutGrowth{queue_backlog, frames, open_descriptors, growing_rows,
                                         recompilation};
inline constexpr std::array kAboutThePast{
    out_of_memory,    loaded_code,     ptx_compilation, teardown_spike,  extra_contexts,   library_startup,
    local_memory,     spike,           idle_pool,       framework_pools, reference_cycles, epoch_piles,
    unneeded_tensors, pinned_rounding, rounding,        retained_heap,   fork_copies,      misleading_meter};

inline bool leaks_at(const Findings& findings, const Site& site) {
  return std::any_of(findings.begin(), findings.end(), [&](const Finding& found) {
    return found.verdict == Verdict::Leak && found.site == site;
  });
}

inline const Finding* find_rule(const Findings& findings, Rule rule) {
  const auto found =
      std::find_if(findings.begin(), findings.end(), [&](const Finding& next) { return next.rule == rule; });
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace vramwhy::rules
