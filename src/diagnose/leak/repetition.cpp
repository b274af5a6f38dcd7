#include "diagnose/leak/repetition.hpp"

#include "attribution/code_origins.hpp"
#include "diagnose/leak/thresholds.hpp"

namespace vramwhy {
namespace {

// A stack that builds a result keeps what it makes. One that frees most of it at once, over and over, is a
// loop of its own, whatever else the program does.
bool is_own_loop(const SiteHistory& site, const Loop& loop) {
  const History& stack = *site.main;
  return stack.space == kHost && !site.was_kept_until_shutdown() && 2 * stack.most.count < stack.made.count &&
         stack.now.samples >= kLeastIterations && loop.has_throughout(std::array{&stack});
}

// Whether several lines of Python recur in it, in a library if not in the script. A single call into C, such
// as a parser's, has only one.
bool runs_several_python_lines(const Loop& loop, const Symbols& symbols) {
  std::set<const Frame*> lines;
  for (const History* stack : loop.stacks()) {
    const std::vector<const Frame*> frames = symbols.frames_of(stack->stack);
    const auto innermost = std::ranges::find(frames, FrameKind::Python, &Frame::kind);
    if (innermost != frames.end()) lines.insert(*innermost);
  }
  return lines.size() > 1;
}

// One place can have many stacks, which each recur too seldom to be seen to: a script's line has native ones
// beneath it, and a walk of a tree has one for each depth. The loop is then steady if several places recur,
// and do that share of the work.
bool is_steady(const SiteHistory& site, const Loop& loop, const ProcessEvidence& evidence) {
  if (loop.steadiness() >= thresholds::kSteadyShare || is_own_loop(site, loop)) return true;
  const Attribution& keeper = evidence.attribute(site.main->stack);
  // Native code's mappings are mostly the chunks of an allocator of its own, such as a compiler's.
  const bool is_native_heap = !keeper.python && site.main->kind == ObjectKind::HeapBlock;
  if (site.main->space != kHost || !(keeper.site.is_in_script() || is_native_heap)) return false;
  std::map<std::pair<Site, std::vector<Site>>, std::vector<const History*>> by_line;
  for (const History& stack : evidence.history.stacks) {
    if (stack.last_work() < loop.from() || stack.first_work() > loop.to()) continue;
    const Attribution& maker = evidence.attribute(stack.stack);
    by_line[{maker.site, maker.callers}].push_back(&stack);
  }
  double all_work = 0, steady_work = 0;
  size_t steady_lines = 0;
  for (const auto& [line, stacks] : by_line) {
    double work = 0;
    for (const History* stack : stacks) work += loop.later_work_of(*stack);
    all_work += work;
    if (line.first.is_in_script() != keeper.site.is_in_script() || !loop.has_throughout(stacks)) continue;
    steady_work += work;
    ++steady_lines;
  }
  return steady_work >= thresholds::kSteadyShare * all_work &&
         (steady_lines > 1 ||
          (keeper.python && runs_several_python_lines(loop, evidence.attributor.symbols())));
}

// A model's layers repeat, but one pass through them is no loop: the same call goes on to make other things.
bool is_one_pass(const SiteHistory& site, const Trend& trend, const ProcessEvidence& evidence) {
  const Symbols& symbols = evidence.attributor.symbols();
  const std::string_view function = describe_pool(site.pool).model_call;
  const auto outermost_call = [&](StackId stack) {
    StackId caller = 0;
    for (; stack != 0; stack = symbols.stacks[stack].caller) {
      if (symbols.text(symbols.frames[symbols.stacks[stack].frame].function) == function)
        caller = symbols.stacks[stack].caller;
    }
    return caller;
  };
  const StackId call = function.empty() ? 0 : outermost_call(site.main->stack);
  return call != 0 && std::ranges::any_of(evidence.history.stacks, [&](const History& other) {
           return other.kind == ObjectKind::PoolBlock && other.first_work() > trend.end().work &&
                  outermost_call(other.stack) == call;
         });
}

// Nor is a backward pass, which makes a gradient for each layer.
bool are_few_backward_passes(const SiteHistory& site, const ProcessEvidence& evidence) {
  const uint64_t passes = evidence.history.backward_passes;
  return site.main->kind == ObjectKind::PoolBlock && passes != 0 && passes < kLeastIterations &&
         evidence.attribute(site.main->stack).backward;
}

// A first call into CUDA or its libraries fills the heap in loops of its own. If the call repeats, so do
// launches, objects or other lines.
bool is_one_cuda_call(const SiteHistory& site, const Loop& loop, const ProcessEvidence& evidence) {
  const Attribution& maker = evidence.attribute(site.main->stack);
  if (maker.product.empty() && maker.driver_call.empty() && !is_cuda_runtime_function(maker.entry))
    return false;
  const uint64_t launches =
      evidence.history.moment_at(loop.to()).launches - evidence.history.moment_at(loop.from()).launches;
  return is_plain_host_memory(site.main->kind) && launches < kLeastIterations &&
         std::ranges::all_of(loop.stacks(), [&](const History* stack) {
           // A total of brief blocks is spread over its time, so a stack that is seldom sampled seems to
           // be there throughout.
           const double made = stack->made_before(loop.to() + 1) - stack->made_before(loop.from());
           if (made * stack->made.samples < kLeastIterations / 2.0 * stack->made.count) return true;
           return (is_plain_host_memory(stack->kind) || stack->holds_code ||
                   stack->kind == ObjectKind::DriverMemory) &&
                  evidence.attribute(stack->stack).site == maker.site;
         });
}

}  // namespace

bool is_repeated_work(const SiteHistory& site, const Trend& trend, const Loop& loop,
                      const ProcessEvidence& evidence) {
  return is_steady(site, loop, evidence) && !is_one_cuda_call(site, loop, evidence) &&
         !is_one_pass(site, trend, evidence) && !are_few_backward_passes(site, evidence);
}

}  // namespace vramwhy
