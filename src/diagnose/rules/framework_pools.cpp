// A framework's pool that is idle even at the peak, or that took most of the GPU before it needed any.
#include <fmt/format.h>

#include "analysis/rows/labels.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {
namespace {

constexpr int64_t kLeastPoolBytes = 128 * kMiB, kLeastPreallocation = 1024 * kMiB;
constexpr int64_t kIdleShare = 5;  // a fifth

bool grew_in_many_iterations(const Evidence& evidence, const PoolUse& pool) {
  std::set<int64_t> iterations;
  for (const History& stack : evidence.history.stacks) {
    if (stack.kind != ObjectKind::Buffer ||
        evidence.attribute(stack.stack).framework != &describe_pool(pool.name))
      continue;
    for (const History::Stretch& stretch : stack.stretches)
      iterations.insert(std::llround(evidence.iterations.before(stretch.first.work)));
  }
  return iterations.size() >= kLeastIterations;
}

// Each remedy is named only if it would return a good part.
std::string idle_advice(const Evidence& evidence, const PoolUse& pool, int64_t unused) {
  const TrainingDescription* training = describe_training(pool.name);
  if (training == nullptr) return std::string(describe_pool(pool.name).advice);
  const int64_t whole = pool.reserved_bytes - *pool.live_bytes - pool.graph_bytes - pool.fragmented_bytes;
  // Emptying the pool once does not help against a new segment for each larger input.
  if (2 * whole >= unused && grew_in_many_iterations(evidence, pool)) {
    return fmt::format(
        "Its inputs keep changing in size, and outgrow the segments that it has. Set {}, which would save up "
        "to {}, or run the largest input first.",
        training->growing_segments, size_text(unused));
  }
  std::vector<std::string> advice;
  if (4 * whole >= unused)
    advice.push_back(fmt::format("{} would return {}, in segments that are wholly free.",
                                 training->release_cache, size_text(whole)));
  if (4 * pool.fragmented_bytes >= unused)
    advice.push_back(fmt::format("{} would save up to {} of fragments.", training->growing_segments,
                                 size_text(pool.fragmented_bytes)));
  if (whole < pool.fragmented_bytes) std::ranges::reverse(advice);
  return fmt::format("{}", fmt::join(advice, " "));
}

void idle(const Evidence& evidence, uint64_t gpu, const PoolUse& pool, Findings& findings) {
  // It may have had more in use before it last grew.
  const int64_t needed = std::max(*pool.live_bytes + pool.graph_bytes, pool.peak_live_bytes.value_or(0));
  const int64_t unused = pool.reserved_bytes - needed;
  // A failed request has said already whether this was its cause.
  const bool was_judged = evidence.landmarks.out_of_memory && evidence.at_out_of_memory.contains(gpu) &&
                          describe_training(pool.name) != nullptr;
  if (unused < std::max(kLeastPoolBytes, pool.reserved_bytes / kIdleShare) || was_judged) return;
  Row row = Evidence::sum_of(evidence.at_peak.at(gpu).rows, [&](const Row& next) {
    return next.subject == pool.name && next.kind != RowKind::Tensor;
  });
  row.bytes = unused;
  Finding& finding = findings.emplace_back(evidence.finding(Rule::IdlePool, Verdict::Idle, gpu, row));
  finding.summary = fmt::format("{} reserved {}, but no more than {} of it was in use at once", pool.name,
                                size_text(pool.reserved_bytes), size_text(needed));
  finding.fix = idle_advice(evidence, pool, unused);
}

bool came_in_one_go(const PoolUse& pool) {
  const Row& first = pool.largest_maker;
  return first.count != 0 && first.bytes >= kLeastPreallocation * static_cast<int64_t>(first.count) &&
         (!pool.live_bytes || (first.count == 1 && first.bytes == pool.reserved_bytes));
}

void preallocated(const Evidence& evidence, uint64_t gpu, const PoolUse& pool, Findings& findings) {
  const auto needed =
      std::max<int64_t>(evidence.process.gpus().all().at(gpu).most_pooled_bytes, pool.live_bytes.value_or(0));
  if (pool.live_bytes && pool.reserved_bytes - needed < pool.reserved_bytes / kIdleShare) return;
  Finding& finding =
      findings.emplace_back(evidence.finding(Rule::Preallocation, Verdict::OneTime, gpu, pool.largest_maker));
  const uint64_t capacity = evidence.process.capacity_of(gpu);
  finding.summary = fmt::format(
      "{} took this for its pool in one go{}, which cuDNN, cuBLAS, NCCL and other processes then cannot use; "
      "{}",
      pool.name, capacity == 0 ? "" : fmt::format(", {}% of the GPU", 100 * finding.bytes / capacity),
      pool.live_bytes ? fmt::format("no more than {} of it was in use at once", size_text(needed))
                      : "its contents are unknown");
  finding.fix = describe_pool(pool.name).advice;
}

}  // namespace

void framework_pools(const Evidence& evidence, Findings& findings) {
  for (const auto& [gpu, peak] : evidence.at_peak) {
    // A smaller pool would only fill up sooner.
    const bool fills_up = evidence.at_out_of_memory.contains(gpu) ||
                          std::ranges::find(findings, Rule::KeptTensors, &Finding::rule) != findings.end();
    for (const PoolUse& pool : peak.pools) {
      if (came_in_one_go(pool)) {
        if (!fills_up) preallocated(evidence, gpu, pool, findings);
      } else if (pool.live_bytes) {
        idle(evidence, gpu, pool, findings);
      }
    }
  }
}

}  // namespace vramwhy::rules
