#include "analysis/loop.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/iterations.hpp"

namespace vramwhy {
namespace {

// The one that has `share` of the others below it.
template <class Measure>
const History& quantile(std::vector<const History*>& stacks, double share, Measure measure) {
  const auto chosen = stacks.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(stacks.size()));
  std::ranges::nth_element(stacks, chosen, {}, [&](const History* stack) { return measure(*stack); });
  return **chosen;
}

bool can_count_iterations(const History& stack) {
  return !stack.is_sampled() && stack.made.count >= kLeastIterations &&
         stack.kind != ObjectKind::DriverMemory && !stack.holds_code;
}

// A pool takes a segment only now and then, and the host has much that goes by timers.
int rank_as_pacemaker(const History& stack) {
  return stack.kind == ObjectKind::PoolBlock ? 2 : stack.space != kHost ? 1 : 0;
}

// In a deep model nearly every stack recurs for each layer, so one that recurs for each call is better. Null
// if the calls are too few. Their count is low if the last were folded, and stays at 1 if nothing lies
// between.
const History* outside_layers(const History& chosen, const std::vector<const History*>& stacks,
                              const ProcessHistory& process) {
  const auto calls = static_cast<double>(process.model_calls);
  if (calls <= 1 || chosen.made.count < 2 * calls - 1) return &chosen;
  if (calls < kLeastIterations) return chosen.in_module ? nullptr : &chosen;
  const History* rarest = &chosen;
  for (const History* stack : stacks) {
    if (stack->made.count >= calls - 1 && stack->made.count < rarest->made.count) rarest = stack;
  }
  return rarest;
}

double grain_between(const ProcessHistory& process, uint64_t from, uint64_t to) {
  double variance = 0;
  for (const History& stack : process.stacks) {
    if (stack.last_work() < from || stack.first_work() > to || !stack.is_sampled()) continue;
    variance += stack.work_between(from, to) * stack.work_of_a_sample();
  }
  return variance / static_cast<double>(to - from + 1);
}

}  // namespace

Loop::Loop(const ProcessHistory& process, uint64_t from, uint64_t to, const History& member)
    : from_(from), to_(to), end_(to), grain_(grain_between(process, from, to)) {
  std::vector<const History*> stacks;
  double own_work = 0;
  ProvenWork other_work;
  for (const History& stack : process.stacks) {
    if (stack.last_work() < from || stack.first_work() > to ||
        (member.space != kHost && (stack.space == kHost || stack.holds_code)))
      continue;
    const double work = later_work_of(stack);
    if (stack.made.samples >= 3 && has_throughout(std::array{&stack})) {
      own_work += work;
      stacks.push_back(&stack);
    } else {
      other_work.add(stack, work);
    }
  }
  steadiness_ = other_work.total() > 0 ? own_work / (own_work + other_work.total()) : 1;
  if (const uint32_t thread = member.thread;
      thread != 0 && std::ranges::count(stacks, thread, &History::thread) > 1)
    std::erase_if(stacks, [&](const History* stack) { return stack->thread != thread; });
  if (stacks.empty()) return;
  stacks_ = stacks;

  const auto within = [&](const History& stack) { return stack.made_before(to) - stack.made_before(from); };
  end_ =
      std::max(to, quantile(stacks, 0.5, [](const History& stack) { return stack.last_work(); }).last_work());
  double work_within = 1;
  for (const History* stack : stacks) {
    work_within += stack->work_between(from, to);
    after_ += stack->work_between(to + 1, UINT64_MAX);
  }
  after_ /= work_within * (grain_ > 0 ? sampling_error(after_ / grain_) : 1);
  std::erase_if(stacks, [&](const History* stack) {
    // Others' mappings come only as often as some allocator runs out, and so do a vector's blocks.
    return !can_count_iterations(*stack) || stack->is_one_growing_block() ||
           (stack->kind == ObjectKind::HostMapping && stack != &member);
  });
  int best = 0;
  for (const History* stack : stacks) best = std::max(best, rank_as_pacemaker(*stack));
  std::erase_if(stacks, [&](const History* stack) { return rank_as_pacemaker(*stack) < best; });
  // Not the very least, which may be a log line or a checkpoint.
  if (!stacks.empty() && process.has_exact_counts)
    pacemaker_ = outside_layers(quantile(stacks, 1.0 / 8, within), stacks, process);
}

bool Loop::has_throughout(std::span<const History* const> stacks) const {
  const auto made_before = [&](uint64_t work) {
    double made = 0;
    for (const History* stack : stacks) made += stack->made_before(work);
    return made;
  };
  const uint64_t third = (to_ - from_) / 3;
  const double early = made_before(from_ + third), late = made_before(to_ - third);
  return std::min({early - made_before(from_), late - early, made_before(to_ + 1) - late}) >= 0.5;
}

double Loop::later_work_of(const History& stack) const {
  return stack.work_between(std::midpoint(from_, to_), to_ + 1);
}

std::optional<Loop> Loop::longest(const ProcessHistory& process) {
  const auto span = [](const History& stack) {
    const auto& stretches = stack.stretches;
    return std::pair(stretches[stretches.size() / 4].last_work, stack.last_work());
  };
  const auto length = [&](const History& stack) {
    return std::tuple(can_count_iterations(stack), rank_as_pacemaker(stack),
                      span(stack).second - span(stack).first);
  };
  const auto chosen = std::ranges::max_element(process.stacks, {}, length);
  if (chosen == process.stacks.end() || !can_count_iterations(*chosen)) return std::nullopt;
  return Loop(process, span(*chosen).first, span(*chosen).second, *chosen);
}

}  // namespace vramwhy
