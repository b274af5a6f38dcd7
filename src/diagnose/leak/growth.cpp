#include "diagnose/leak/growth.hpp"

#include <numeric>

#include "diagnose/known_caches.hpp"
#include "diagnose/leak/counting.hpp"
#include "diagnose/leak/later_use.hpp"
#include "diagnose/leak/repetition.hpp"
#include "diagnose/leak/thresholds.hpp"

namespace vramwhy {
namespace {

using namespace thresholds;

double least_bytes(ObjectKind kind, bool is_marked) {
  if (kind == ObjectKind::PoolBlock) return kLeastPoolBytes;
  return !is_plain_host_memory(kind) ? 0 : is_marked ? kLeastMarkedHostBytes : kLeastHostBytes;
}

// How many of its blocks it released in the later half of its life.
double later_releases(const SiteHistory& site, double History::Stretch::*which) {
  double count = 0;
  for (const History::Stretch& stretch : site.main->stretches)
    count += stretch.first.work >= std::midpoint(site.main->first_work(), site.main->last_work())
                 ? stretch.*which
                 : 0;
  return count;
}

// Each of Python's collections promotes what is then in use, so some garbage waits for a rarer one.
bool waits_for_cycle_collector(const SiteHistory& site, const ProcessLedger& process) {
  const auto holder = process.holders().find({site.main->stack, site.main->kind});
  return site.main->collections > 1 && 2 * site.most.count < site.made.count &&
         (holder == process.holders().end() || holder->second.path.empty());
}

// An allocator maps more for whichever caller runs out, but a leaked mapping comes the same way each time.
bool are_heap_chunks(const SiteHistory& site) {
  return site.main->kind == ObjectKind::HostMapping && site.main->made.count < kLeastIterations;
}

// An array keeps what earlier iterations made only if it is joined from the one that it replaces.
bool follows_its_input(const SiteHistory& site, const ProcessEvidence& evidence) {
  const std::string_view call = evidence.attribute(site.main->stack).entry;
  return site.main->kind == ObjectKind::PoolBlock && site.most.count <= 2 && !call.empty() &&
         std::ranges::none_of(std::array{"cat", "stack", "append", "pad", "resize"},
                              [&](const char* joining) { return call.find(joining) != call.npos; });
}

// A framework keeps freed pinned buffers of each size, which has a rule of its own. Leaked ones are alike.
bool are_cached_size_classes(const SiteHistory& site, const ProcessEvidence& evidence) {
  if (site.main->kind != ObjectKind::PinnedBuffer) return false;
  const Framework* owner = framework_owning(file_name(evidence.attribute(site.main->stack).owner));
  if (owner == nullptr || !owner->rounds_pinned) return false;
  std::set<int> sizes;
  for (const Rise& rise : site.rises)
    sizes.insert(std::ilogb(rise.amount.bytes / std::max(rise.amount.count, 1.0)));
  return site.made.count <= kUnevenness * static_cast<double>(sizes.size());
}

// Those of the marked loop, by iteration in place of work.
std::vector<Rise> by_iteration(std::vector<Rise> rises, const Iterations& marks) {
  std::erase_if(rises, [&](const Rise& rise) { return rise.at.work > marks.boundaries.back().work; });
  for (Rise& rise : rises) rise.at.work = std::llround(marks.before(rise.at.work));
  return rises;
}

bool is_surprising(const SiteHistory& site, const Trend& trend, bool is_marked,
                   const ProcessEvidence& evidence) {
  // However much one compilation allocates, it is one step.
  const bool is_compiling = site.main->kind != ObjectKind::LinkState &&
                            evidence.attribute(site.main->stack).compiler != Compiler::None;
  const size_t steps =
      is_compiling ? std::min(trend.steps(), evidence.process.code().compilations().size()) : trend.steps();
  return steps >= surprising_steps(evidence.history.stacks.size()) &&
         trend.bytes_without_one_time_steps() >= least_bytes(site.main->kind, is_marked);
}

// `after` and `grain` are as in Loop.
Growth judge_trend(const SiteHistory& site, const Trend& trend, double after, double grain,
                   const Iterations& iterations) {
  Growth growth{&site, Habit::Leak, trend.total().bytes, std::min(trend.total().count, site.most.count)};
  if (trend.has_stopped(after) || trend.has_slowed(grain)) {
    growth.habit = later_releases(site, &History::Stretch::aged_releases) >= trend.total().count / 2
                       ? Habit::Evicting
                       : Habit::Filled;
    return growth;
  }
  // A block that is replaced by ever larger ones is the oldest too, but their number does not grow.
  const double released_oldest =
      std::min(trend.total().count, later_releases(site, &History::Stretch::oldest_releases));
  if (released_oldest >= std::max<double>(kLeastIterations, trend.total().count / 20)) {
    growth.habit = Habit::Backlog;
  } else if (!iterations.is_marked() && !site.main->is_one_growing_block() && !trend.is_even(grain)) {
    growth.habit = Habit::Uneven;
  }
  const auto iterations_at = [&](const Moment& at) {
    return iterations.is_marked() ? work_at(at) : iterations.before(at.work);
  };
  growth.bytes = trend.bytes_without_one_time_steps();
  growth.bytes_per_second = trend.rate(&Amount::bytes, seconds_at);
  growth.bytes_per_iteration = trend.rate(&Amount::bytes, iterations_at);
  growth.objects_per_second = trend.rate(&Amount::count, seconds_at).value;
  growth.objects_per_iteration = trend.rate(&Amount::count, iterations_at).value;
  growth.iterations = iterations;
  return growth;
}

std::optional<Growth> judge_by_marks(const SiteHistory& site, const ProcessEvidence& evidence) {
  const Iterations& marks = evidence.marks;
  const Trend marked(by_iteration(site.rises, marks), site.main->is_sampled());
  if (!is_surprising(site, marked, true, evidence)) return std::nullopt;
  return judge_trend(
      site, marked,
      static_cast<double>(marks.count() - 1 - marked.to()) / static_cast<double>(marked.to() - marked.from()),
      0, marks);
}

std::optional<Growth> judge_by_loop(const SiteHistory& site, const Trend& trend,
                                    const std::vector<SiteHistory>& all, const ProcessEvidence& evidence) {
  if (!is_surprising(site, trend, false, evidence)) return std::nullopt;
  const Loop loop(evidence.history, trend.from(), trend.to(), *site.main);
  Growth growth = judge_trend(site, trend, loop.after(), loop.grain(), iterations_of(site, loop, evidence));
  // What rose within one pass of its loop did not rise with the loop.
  if (growth.bytes_per_iteration.value > growth.bytes || !is_repeated_work(site, trend, loop, evidence))
    return std::nullopt;
  const bool followed =
      was_followed_by_more(loop, std::max(loop.end(), trend.end().work) + 1, site.main->space, evidence) ||
      were_joined(site, trend, evidence.history);
  // It was loading, or it stopped so early that it was the first iteration's setting up.
  if (followed || (growth.habit == Habit::Filled && loop.after() > kLeastIterations)) {
    const KnownCache* cache = find_known_cache(site.main->stack, evidence.attributor.symbols());
    const bool is_cache = cache != nullptr && cache->holds_blocks && site.main->kind == ObjectKind::PoolBlock;
    if (!is_cache && (growth.habit != Habit::Leak || !made_mostly_temporaries(site, loop)))
      return std::nullopt;
    growth.habit = is_cache ? Habit::Filled : Habit::Loading;
  }
  if (growth.habit != Habit::Leak) return growth;
  if (was_written_out(site, trend, loop, evidence.history)) {
    growth.habit = Habit::Written;
  } else if (is_minor_phase(site, trend, all) || is_result(site, loop, evidence) || are_heap_chunks(site)) {
    growth.habit = Habit::Uneven;
  }
  return growth;
}

}  // namespace

std::optional<Growth> judge_growth(const SiteHistory& site, const std::vector<SiteHistory>& all,
                                   const ProcessEvidence& evidence) {
  if (site.rises.size() < surprising_steps(evidence.history.stacks.size()) ||
      waits_for_cycle_collector(site, evidence.process) || are_cached_size_classes(site, evidence))
    return std::nullopt;
  const Trend trend(site.rises, site.main->is_sampled());
  // Marks say what the loop is, so only what goes on well after it has to be judged without them.
  const bool is_marked = evidence.marks.is_marked() &&
                         std::midpoint(trend.from(), trend.to()) <= evidence.marks.boundaries.back().work;
  std::optional<Growth> growth =
      is_marked ? judge_by_marks(site, evidence) : judge_by_loop(site, trend, all, evidence);
  if (growth && growth->habit == Habit::Leak && follows_its_input(site, evidence))
    growth->habit = Habit::Enlarging;
  return growth;
}

Sensitivity sensitivity_of(const ProcessEvidence& evidence) {
  const ProcessHistory& history = evidence.history;
  const size_t steps = surprising_steps(history.stacks.size());
  const bool repeats = std::ranges::any_of(
      history.stacks, [](const History& stack) { return stack.made.samples >= kLeastIterations; });
  return {repeats || evidence.marks.is_marked(),
          std::max(least_bytes(ObjectKind::HeapBlock, evidence.marks.is_marked()),
                   static_cast<double>(3 * steps * history.sample_interval)),
          kLeastPoolBytes, steps};
}

}  // namespace vramwhy
