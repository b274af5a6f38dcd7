#include "diagnose/leak/later_use.hpp"

#include "diagnose/leak/thresholds.hpp"
#include "trace/work_clock.hpp"

namespace vramwhy {

bool was_followed_by_more(const Loop& loop, uint64_t end, uint64_t space, const ProcessEvidence& evidence) {
  const ProcessHistory& process = evidence.history;
  const Moment first = process.moment_at(loop.from()), last = process.moment_at(end);
  double gpu_during = static_cast<double>(last.launches - first.launches) * WorkClock::kStep, host_during = 0;
  double gpu_after = static_cast<double>(process.now.launches - last.launches) * WorkClock::kStep;
  ProvenWork host_after;
  for (const History& stack : process.stacks) {
    if (stack.kind == ObjectKind::DriverMemory || stack.last_work() < loop.from()) continue;
    const double during = stack.work_between(loop.from(), end), after = stack.work_between(end, UINT64_MAX);
    if (stack.space == kHost) {
      host_during += during;
      if (after > 0 && stack.made_before(loop.to()) - stack.made_before(loop.from()) < 1 &&
          !evidence.attribute(stack.stack).loading)
        host_after.add(stack, after);
    } else if (!stack.holds_code) {
      gpu_during += stack.made.count > 2 * stack.most.count ? during : 0;
      gpu_after += after;
    }
  }
  if (evidence.last_stage[0] >= end) return true;
  if (space != kHost) return gpu_after > gpu_during;
  const uint64_t cpu_after_ns = process.now.cpu_ns - last.cpu_ns;
  return (gpu_during > 0 && gpu_after > gpu_during) ||
         host_after.total() + gpu_after > host_during + gpu_during ||
         cpu_after_ns > std::max(thresholds::kWindingDownCpuNs, last.cpu_ns - first.cpu_ns);
}

bool were_joined(const SiteHistory& site, const Trend& trend, const ProcessHistory& process) {
  return trend.total().count >= kLeastIterations &&
         std::ranges::any_of(process.stacks, [&](const History& stack) {
           return stack.kind == site.main->kind && stack.space == site.main->space &&
                  stack.first_work() >= site.main->last_work() && stack.made.count < kLeastIterations &&
                  trend.adds_up_to(stack.made.bytes);
         });
}

bool made_mostly_temporaries(const SiteHistory& site, const Loop& loop) {
  double surplus = 0;
  for (const History* stack : loop.stacks()) {
    const bool gathers = std::ranges::find(site.stacks, stack) != site.stacks.end() ||
                         2 * stack->most.count >= stack->made.count;
    surplus += (gathers ? -1 : 1) * stack->work_between(loop.from(), loop.to());
  }
  return surplus > 0;
}

bool was_written_out(const SiteHistory& site, const Trend& trend, const Loop& loop,
                     const ProcessHistory& process) {
  if (!site.was_kept_until_shutdown() || site.main->space != kHost) return false;
  const auto written_before = [&](uint64_t work) {
    const auto next = std::ranges::lower_bound(process.written, std::pair(work, uint64_t{0}));
    return next == process.written.begin() ? 0 : static_cast<double>(std::prev(next)->second);
  };
  const double by_its_end = written_before(trend.end().work), after = written_before(UINT64_MAX) - by_its_end;
  return after > by_its_end - written_before(trend.from()) &&
         (trend.adds_up_to(after) ||
          (after >= thresholds::kCompressedShare * trend.bytes_without_one_time_steps() &&
           !made_mostly_temporaries(site, loop)));
}

bool is_minor_phase(const SiteHistory& site, const Trend& trend, const std::vector<SiteHistory>& all) {
  return site.was_kept_until_shutdown() && site.main->space == kHost &&
         std::ranges::any_of(all, [&](const SiteHistory& larger) {
           if (larger.main->space != kHost || larger.most.bytes <= trend.total().bytes) return false;
           const Trend other(larger.rises);
           return (other.to() < trend.from() || trend.to() < other.from()) &&
                  (site.main->is_one_growing_block() ||
                   other.to() - other.from() > trend.to() - trend.from());
         });
}

bool is_result(const SiteHistory& site, const Loop& loop, const ProcessEvidence& evidence) {
  const ProcessHistory& process = evidence.history;
  if (!site.was_kept_until_shutdown() || site.main->space != kHost ||
      evidence.attribute(site.main->stack).python)
    return false;
  if (loop.steadiness() < thresholds::kSteadyShare) return true;
  if (2 * site.most.count < site.made.count || made_mostly_temporaries(site, loop)) return false;
  // CPU time is read only now and then, so this is the first reading that is surely after the loop.
  const auto after = std::ranges::lower_bound(process.timeline, site.main->last_work(), {}, &Moment::work);
  if (after == process.timeline.end()) return false;
  const auto built_ns = static_cast<double>(after->cpu_ns);
  return static_cast<double>(site.main->cpu_at_release_ns) - built_ns >
         thresholds::kQuietShare * (built_ns - static_cast<double>(process.moment_at(loop.from()).cpu_ns));
}

}  // namespace vramwhy
