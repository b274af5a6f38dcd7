#include "analysis/training/tensor_log.hpp"

#include <algorithm>

#include "base/match.hpp"

namespace vramwhy {

// The allocator rounds a request up, and does not split a little off a large block.
uint64_t TensorLog::least_request(uint64_t block_bytes) {
  constexpr uint64_t kUnit = 512, kSmallestSplit = 1 << 20;
  return block_bytes > kSmallestSplit ? std::max(block_bytes - kSmallestSplit, kSmallestSplit + 1)
                                      : block_bytes - std::min(block_bytes, kUnit - 1);
}

const LoggedTensor* TensorLog::find(uint64_t serial) const {
  const auto found = std::ranges::lower_bound(tensors_, serial, {}, &LoggedTensor::serial);
  return found != tensors_.end() && found->serial == serial ? &*found : nullptr;
}

std::vector<uint64_t> TensorLog::setting(std::string_view name) const {
  return settings_.contains(name) ? settings_.at(name) : std::vector<uint64_t>();
}

bool TensorLog::belongs_to_a_graph(const Allocation& segment, bool has_graphs) const {
  return training_ != nullptr &&
         ((has_graphs && captured_.contains(segment.serial)) || signs_of(segment.stack).has(Sign::GraphPool));
}

void TensorLog::on_change(const Step& step, const Allocation& allocation, int sign) {
  if (allocation.kind == ObjectKind::Buffer && sign > 0 && is_capturing_) captured_.insert(allocation.serial);
  const TrainingStamp made = TrainingStamp::of(allocation.source);
  if (allocation.kind != ObjectKind::PoolBlock || made.phase() == Phase::Unknown || training_ == nullptr)
    return;
  if (sign > 0) {
    if (!tensors_.empty() && tensors_.back().serial >= allocation.serial) return;
    tensors_.push_back({allocation.serial, step.number, LoggedTensor::kNever, allocation.bytes,
                        allocation.gpu, allocation.stack, made});
    latest_ = made;
    has_run_a_model_ = has_run_a_model_ || made.phase() != Phase::Between;
    return;
  }
  // What is freed only to exit was kept.
  const auto* release = step.event.get<event::Release>();
  const auto tensor = std::ranges::lower_bound(tensors_, allocation.serial, {}, &LoggedTensor::serial);
  if (tensor == tensors_.end() || step.process.facts().shutdown_ns) return;
  tensor->died = step.number;
  tensor->freed = release == nullptr ? latest_ : TrainingStamp::of(release->stamp);
}

void TensorLog::note_use(const event::BlockUse& use, const Step& step) {
  const Allocation* block = step.process.objects().find(ObjectKind::PoolBlock, use.handle);
  if (block == nullptr || find(block->serial) == nullptr || use.role > TensorRole::Buffer) return;
  LoggedTensor& tensor = *std::ranges::lower_bound(tensors_, block->serial, {}, &LoggedTensor::serial);
  if (tensor.use == nullptr) tensor.use = &uses_.emplace_back(use);
  if (use.role == TensorRole::OptimizerState && use.module == 0 && tensor.use->module != 0)
    deleted_modules_.emplace(tensor.use->module, step.number);
  if (use.role != TensorRole::Parameter) return;
  const uint64_t bytes = use.bytes != 0 ? use.bytes : block->bytes;
  weights_.emplace(bytes,
                   Weight{use.module, bytes, use.element_bytes, use.rows, use.is_trained != 0, &tensor});
  modules_.note_weights(use.module);
}

void TensorLog::on_event(const Step& step, const Symbols& symbols) {
  const auto name = [&] { return symbols.text(step.event.name); };
  match(
      step.event.body,
      [&](const event::Allocator&) {
        training_ = training_ != nullptr ? training_ : describe_training(name());
      },
      [&](const event::ModelPart& part) { modules_.add(part, name()); },
      [&](const event::BlockUse& use) { note_use(use, step); },
      [&](const event::TrainingSetting& setting) { settings_[name()].push_back(setting.value); },
      [&](const event::CallBegin& call) {
        is_capturing_ = is_capturing_ || call.role == CallRole::Capture;
        if (call.role != CallRole::Share) return;
        if (const Allocation* segment = step.process.objects().find(ObjectKind::Buffer, call.subject))
          shared_.insert(segment->serial);
      },
      [&](const event::Create& made) { is_capturing_ = is_capturing_ && made.kind != ObjectKind::Graph; },
      [&](const event::Failure& failure) {
        is_capturing_ = is_capturing_ && failure.kind != ObjectKind::Graph;
      });
}

}  // namespace vramwhy
