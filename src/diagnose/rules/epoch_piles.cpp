// Tensors that pile up over many iterations, and are then dropped together.
#include <fmt/format.h>

#include "analysis/rows/labels.hpp"
#include "diagnose/known_caches.hpp"
#include "diagnose/leak/thresholds.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {
namespace {

// Gradients last as long as they accumulate, and weights and an optimizer's state as long as their model. In
// a short run, the iterations that activations seem to last may be the model's layers.
bool belongs_to_a_model(const History& stack, const Evidence& evidence) {
  return evidence.attribute(stack.stack).backward ||
         (stack.in_module && evidence.history.model_calls < kLeastIterations) ||
         std::ranges::any_of(evidence.index.tensors(evidence.image).tensors(),
                             [&](const LoggedTensor& tensor) {
                               return tensor.stack == stack.stack && tensor.use != nullptr;
                             });
}

// Then the program needs their graphs, and only the order of its work can change.
bool ends_in_backward_pass(const History& stack, const TensorLog& log) {
  int64_t votes = 0;
  for (const LoggedTensor& tensor : log.tensors()) {
    if (tensor.stack == stack.stack && tensor.died != LoggedTensor::kNever)
      votes += tensor.freed.phase() == Phase::Backward ? 1 : -1;
  }
  return votes > 0;
}

}  // namespace

void epoch_piles(const Evidence& evidence, Findings& findings) {
  const TensorLog& log = evidence.index.tensors(evidence.image);
  // By site and space. All that one backward pass frees is one pile, with no site of its own.
  std::map<std::pair<std::optional<Site>, uint64_t>, std::vector<const History*>> piles;
  for (const History& stack : evidence.history.stacks) {
    if (stack.kind != ObjectKind::PoolBlock || !evidence.history.has_exact_counts || stack.collections != 0)
      continue;
    const auto iterations =
        evidence.iterations.before(stack.last_work() + 1) - evidence.iterations.before(stack.first_work());
    // It holds many iterations' worth at once. Activations are one iteration's, however many layers make
    // them.
    const double iterations_held = stack.most.count / stack.made.count * iterations;
    const bool is_dropped = stack.largest_fall > stack.most.bytes / 2;
    if (iterations_held >= kLeastIterations && is_dropped && !belongs_to_a_model(stack, evidence) &&
        find_known_cache(stack.stack, evidence.attributor.symbols()) == nullptr)
      piles[{ends_in_backward_pass(stack, log) ? std::nullopt
                                               : std::optional(evidence.attribute(stack.stack).site),
             stack.space}]
          .push_back(&stack);
  }
  for (const auto& [place, stacks] : piles) {
    const History& main = **std::ranges::max_element(stacks, {}, &History::largest_fall);
    double bytes = 0;
    for (const History* stack : stacks) bytes += stack->most.bytes;
    const Attribution& attribution = evidence.attribute(main.stack);
    if (bytes < thresholds::kNotableBytes || leaks_at(findings, attribution.site)) continue;
    Finding& finding = findings.emplace_back(evidence.finding(
        Rule::EpochPile, Verdict::Spike, main.space, {make_key({}, attribution, ""), std::llround(bytes)}));
    finding.callers = attribution.callers;
    finding.count = std::llround(main.most.count);
    if (!place.first) {
      finding.summary =
          "the graphs of many iterations pile up here, until one backward pass goes through all";
      finding.fix =
          "Call backward() on each iteration's loss, since gradients add up. If each depends on the last, "
          "take fewer at a time.";
      continue;
    }
    finding.has_general_fix = true;
    finding.summary = fmt::format(
        "{} from this line pile up over many iterations and are then dropped together, as at the end of an "
        "epoch",
        describe_pool(evidence.text(main.pool)).blocks);
    finding.fix = describe_pool(evidence.text(main.pool)).kept_advice;
  }
}

}  // namespace vramwhy::rules
