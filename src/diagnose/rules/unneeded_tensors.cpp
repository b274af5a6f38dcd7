// Tensors that do not grow, but that the model's work has no use for.
#include <fmt/core.h>

#include "analysis/rows/labels.hpp"
#include "analysis/training/roles.hpp"
#include "analysis/training/what_if.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {
namespace {

// Null if it is too little to matter.
Finding* add_unneeded(const Evidence& evidence, uint64_t gpu, StackId stack, uint64_t bytes,
                      Findings& findings) {
  constexpr uint64_t kLeastBytes = 64 * kMiB, kLeastShare = 10;
  if (bytes < std::max(kLeastBytes, evidence.process.gpus().all().at(gpu).most_pooled_bytes / kLeastShare))
    return nullptr;
  const Row row{make_key({}, evidence.attribute(stack), ""), static_cast<int64_t>(bytes)};
  return &findings.emplace_back(evidence.finding(Rule::UnneededTensors, Verdict::Idle, gpu, row));
}

struct Sum {
  uint64_t bytes = 0;
  const LoggedTensor* largest = nullptr;
};

template <class Predicate>
Sum sum_of_tensors(const TensorLog& log, uint64_t gpu, Predicate wanted) {
  Sum sum;
  for (const LoggedTensor& tensor : log.tensors()) {
    if (tensor.gpu != gpu || !wanted(tensor)) continue;
    sum.bytes += tensor.bytes;
    if (sum.largest == nullptr || tensor.bytes > sum.largest->bytes) sum.largest = &tensor;
  }
  return sum;
}

void unused_graph(const Evidence& evidence, const TensorLog& log, uint64_t gpu, Findings& findings) {
  const auto step = log.latest().backward_passes == 0 ? recorded_step(log, gpu) : std::nullopt;
  if (!step || step->trains || !step->records_gradients || step->weights.empty()) return;
  const Sum saved = sum_of_tensors(log, gpu, [&](const LoggedTensor& tensor) {
    return tensor.made.without_gradients == 0 && role_of(tensor, log) == TensorRole::Activation;
  });
  if (saved.largest == nullptr) return;
  const uint64_t without = predict_peak(*step, {.no_gradients = true});
  if (Finding* finding =
          add_unneeded(evidence, gpu, saved.largest->stack, predict_peak(*step, {}) - without, findings)) {
    finding->summary = "the model saves its activations for a backward pass that never comes";
    finding->fix =
        fmt::format("Use {}, which eval() does not do: tensors would then peak at no more than {}.",
                    log.training()->no_gradients, size_text(without));
  }
}

void kept_checkpoint(const Evidence& evidence, const TensorLog& log, uint64_t gpu, Findings& findings) {
  uint64_t last_use = 0;
  for (const LoggedTensor& tensor : log.tensors())
    last_use = tensor.made.in_module != 0 ? tensor.born : last_use;
  const Sum copies = sum_of_tensors(log, gpu, [&](const LoggedTensor& tensor) {
    return tensor.use == nullptr && tensor.born < last_use && last_use < tensor.died &&
           log.signs_of(tensor.stack).has(Sign::Loading) && !log.weights_filling(tensor.bytes).empty();
  });
  if (copies.largest == nullptr) return;
  if (Finding* finding = add_unneeded(evidence, gpu, copies.largest->stack, copies.bytes, findings)) {
    finding->summary =
        "the checkpoint that this line loaded stays on the GPU, beside the model's own weights";
    finding->fix = "Load it to the host, with map_location=\"cpu\", or del it after load_state_dict().";
  }
}

void orphaned_optimizer(const Evidence& evidence, const TensorLog& log, uint64_t gpu, Findings& findings) {
  const auto is_orphan = [&](const LoggedTensor& tensor) {
    return tensor.died == LoggedTensor::kNever && tensor.use != nullptr &&
           log.deleted_modules().contains(tensor.use->module);
  };
  const Sum state = sum_of_tensors(log, gpu, [&](const LoggedTensor& tensor) {
    return is_orphan(tensor) && tensor.use->role == TensorRole::OptimizerState;
  });
  if (state.largest == nullptr) return;
  const uint64_t deleted = log.deleted_modules().at(state.largest->use->module);
  // A model that runs again was not deleted: it had swapped its weights for others, as FSDP does.
  if (std::ranges::any_of(log.tensors(), [&](const LoggedTensor& tensor) {
        return tensor.born > deleted && log.deleted_modules().contains(tensor.made.module);
      }))
    return;
  // No census has seen the last gradients, so they are known by having been left behind.
  const Sum all = sum_of_tensors(log, gpu, [&](const LoggedTensor& tensor) {
    return is_orphan(tensor) || (tensor.died == LoggedTensor::kNever && tensor.use == nullptr &&
                                 tensor.born < deleted && role_of(tensor, log) == TensorRole::Gradient);
  });
  if (Finding* finding = add_unneeded(evidence, gpu, state.largest->stack, all.bytes, findings)) {
    finding->summary = "a model was deleted, but this optimizer still keeps its weights and their state";
    finding->fix = fmt::format("Delete the optimizer too, and any scheduler that has it. Then call {}.",
                               log.training()->release_cache);
  }
}

}  // namespace

void unneeded_tensors(const Evidence& evidence, Findings& findings) {
  const TensorLog& log = evidence.index.tensors(evidence.image);
  // These have said already what holds the memory.
  if (log.training() == nullptr || evidence.landmarks.out_of_memory ||
      find_rule(findings, Rule::KeptTensors) != nullptr || find_rule(findings, Rule::EpochPile) != nullptr)
    return;
  for (const auto& [gpu, figures] : evidence.process.gpus().all()) {
    for (const auto rule : {unused_graph, kept_checkpoint, orphaned_optimizer})
      rule(evidence, log, gpu, findings);
  }
}

}  // namespace vramwhy::rules
