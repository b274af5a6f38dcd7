// Gives findings their holders, and the fixes that follow. A holder never changes a verdict.
#include <fmt/core.h>

#include "analysis/rows/labels.hpp"
#include "diagnose/holders/wording.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {
namespace {

bool is_growth(const Finding& finding) {
  return finding.verdict == Verdict::Leak || finding.verdict == Verdict::Inconclusive ||
         finding.verdict == Verdict::Plateau || finding.rule == Rule::EpochPile;
}

bool was_outgrown(const Holder& holder, StackId stack, const Evidence& evidence) {
  constexpr double kMuchMore = 1.5;
  return std::ranges::any_of(evidence.history.stacks, [&](const History& made) {
    return made.stack == stack && made.kind == holder.kind &&
           made.most.bytes > kMuchMore * static_cast<double>(holder.bytes);
  });
}

// Of the holders of the stacks that `wanted` accepts, the one with the most bytes, and with their sum.
template <class Predicate>
std::optional<Holder> main_holder(const Evidence& evidence, Space space, Predicate wanted) {
  struct Total {
    uint64_t bytes;
    const Holder* largest;
    StackId stack;  // of the largest
  };
  std::map<std::pair<HolderKind, std::string>, Total> totals;
  for (const auto& [key, holder] : evidence.process.holders()) {
    const bool is_pinned =
        holder.kind == ObjectKind::PinnedBuffer || holder.kind == ObjectKind::RegisteredBuffer;
    if ((!is_pinned && is_plain_host_memory(holder.kind) != space.is_host()) || !wanted(key.first)) continue;
    Total& total = totals[{holder.holder, holder.path}];
    total.bytes += holder.bytes;
    if (total.largest == nullptr || holder.bytes > total.largest->bytes)
      total = {total.bytes, &holder, key.first};
  }
  if (totals.empty()) return std::nullopt;
  const auto [bytes, largest, stack] =
      std::ranges::max_element(totals, {}, [](const auto& entry) { return entry.second.bytes; })->second;
  Holder holder = *largest;
  holder.was_outgrown = was_outgrown(holder, stack, evidence);
  holder.bytes = bytes;
  return holder;
}

void join_growth(const Evidence& evidence, Finding& finding) {
  // What keeps a line's tensors does not keep the kernels that a library built for it.
  if (finding.rule == Rule::Cache && !finding.space.is_host() && finding.growing != ObjectKind::PoolBlock)
    return;
  finding.held_by = main_holder(evidence, finding.space, [&](StackId stack) {
    const Attribution& made = evidence.attribute(stack);
    return made.site == finding.site && (!made.site.empty() || make_key({}, made, "").owner == finding.owner);
  });
  const std::string& no_inspector = evidence.process.facts().no_inspector;
  if (!finding.held_by && finding.verdict != Verdict::Plateau && !no_inspector.empty())
    finding.details.push_back(fmt::format("The inspector could not look for its holder: {}.", no_inspector));
  if (!finding.held_by) return;
  if (finding.verdict == Verdict::Plateau && finding.held_by->holder == HolderKind::NoPointer)
    finding.fix =
        "A cache would point to them, so they were probably lost while they grew. Release each one.";
  // A library's cache has no such fix, unless the user keeps many of those caches.
  const bool keeps_caches = finding.rule == Rule::Cache && finding.verdict == Verdict::Inconclusive &&
                            finding.held_by->kind == ObjectKind::PoolBlock &&
                            finding.held_by->through.find("[*]") != std::string::npos;
  finding.has_general_fix = finding.has_general_fix || keeps_caches;
}

// Only one that has a good part of the memory is to blame.
void join_failure(const Evidence& evidence, Finding& finding) {
  constexpr uint64_t kLeastPart = 4;
  const Evidence::BySpace& moments =
      finding.rule == Rule::OomKill ? evidence.at_end : evidence.at_out_of_memory;
  const auto holder = main_holder(evidence, finding.space, [](StackId) { return true; });
  for (const auto& [space, breakdown] : moments) {
    if (holder && !holder->path.empty() && evidence.process.space_of(space) == finding.space &&
        holder->bytes * kLeastPart >= breakdown.total_bytes)
      finding.held_by = holder;
  }
}

// A native path is too coarse for this: everything that main() keeps would be one finding.
bool has_same_holder(const Finding& a, const Finding& b) {
  return a.verdict == Verdict::Leak && b.verdict == Verdict::Leak && a.space == b.space && a.held_by &&
         b.held_by && a.held_by->holder >= HolderKind::Variable && !a.held_by->path.empty() &&
         a.held_by->path == b.held_by->path && a.held_by->remark == b.held_by->remark;
}

Rate operator+(const Rate& a, const Rate& b) { return {a.value + b.value, a.low + b.low, a.high + b.high}; }

void absorb(Finding& whole, Finding part) {
  if (part.bytes > whole.bytes) std::swap(whole, part);
  if (whole.seconds_until_full && whole.bytes_per_second.value > 0)
    *whole.seconds_until_full /= 1 + part.bytes_per_second.value / whole.bytes_per_second.value;
  whole.bytes += part.bytes;
  whole.held_by->bytes += part.held_by->bytes;
  whole.count += part.count;
  whole.bytes_per_second = whole.bytes_per_second + part.bytes_per_second;
  whole.objects_per_second += part.objects_per_second;
  if (whole.bytes_per_iteration && part.bytes_per_iteration)
    whole.bytes_per_iteration = *whole.bytes_per_iteration + *part.bytes_per_iteration;
  if (whole.objects_per_iteration && part.objects_per_iteration)
    *whole.objects_per_iteration += *part.objects_per_iteration;
  whole.details.push_back(
      fmt::format("{} of that was made at {}.", size_text(part.bytes), origin_text(part.call, part.site)));
}

}  // namespace

void join_holders(const Evidence& evidence, Findings& findings) {
  for (Finding& finding : findings) {
    if (finding.ended_the_program) {
      join_failure(evidence, finding);
    } else if (is_growth(finding)) {
      join_growth(evidence, finding);
    }
    if (std::string fix = finding.held_by && finding.has_general_fix ? holder_fix(finding) : ""; !fix.empty())
      finding.fix = std::move(fix);
  }
  Findings joined;
  for (Finding& finding : findings) {
    const auto same =
        std::ranges::find_if(joined, [&](const Finding& other) { return has_same_holder(other, finding); });
    same == joined.end() ? joined.push_back(std::move(finding)) : absorb(*same, std::move(finding));
  }
  findings = std::move(joined);
}

}  // namespace vramwhy::rules
