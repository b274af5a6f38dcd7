#pragma once

#include <deque>
#include <set>

#include "analysis/training/module_tree.hpp"
#include "base/ranges.hpp"
#include "ledger/replay.hpp"

namespace vramwhy {

// One block of a framework that runs models. Its times are the numbers of events.
struct LoggedTensor {
  static constexpr uint64_t kNever = UINT64_MAX;

  uint64_t serial, born, died;
  uint64_t bytes, gpu;
  StackId stack;
  TrainingStamp made, freed;
  const event::BlockUse* use;  // if a census found it
};

// A parameter, as one module uses it.
struct Weight {
  uint64_t module, bytes, element_bytes, rows;
  bool is_trained;
  const LoggedTensor* tensor;
};

// The life of each tensor in one process's trace, and what the censuses said. What a tensor is for shows only
// in how it ends, so a past moment is broken down with the whole log at hand.
class TensorLog {
 public:
  explicit TensorLog(SignReader& signs) : signs_(&signs) {}

  void on_change(const Step& step, const Allocation& allocation, int sign);
  void on_event(const Step& step, const Symbols& symbols);

  // Null if no such framework has made a block.
  [[nodiscard]] const TrainingDescription* training() const { return training_; }
  [[nodiscard]] const std::deque<LoggedTensor>& tensors() const { return tensors_; }
  [[nodiscard]] const LoggedTensor* find(uint64_t serial) const;
  [[nodiscard]] const StackSigns& signs_of(StackId stack) const { return signs_->read(stack, *training_); }
  [[nodiscard]] const ModulePlace& place_of(uint64_t module) const {
    return modules_.place_of(module, *training_);
  }
  [[nodiscard]] TrainingStamp latest() const { return latest_; }
  [[nodiscard]] bool has_run_a_model() const { return has_run_a_model_; }

  [[nodiscard]] const std::multimap<uint64_t, Weight>& weights() const { return weights_; }  // by size
  // Those whose elements, at `scale` times their size, would get a block of this size.
  [[nodiscard]] auto weights_filling(uint64_t block_bytes, double scale = 1) const {
    return Slice(
        weights_.lower_bound(static_cast<uint64_t>(static_cast<double>(least_request(block_bytes)) / scale)),
        weights_.upper_bound(static_cast<uint64_t>(static_cast<double>(block_bytes) / scale)));
  }

  // The modules that a census no longer found, though an optimizer still had state for their weights.
  // Each has the number of the event that showed it.
  [[nodiscard]] const std::map<uint64_t, uint64_t>& deleted_modules() const { return deleted_modules_; }

  // Each value that it had, the latest last.
  [[nodiscard]] std::vector<uint64_t> setting(std::string_view name) const;

  // Whether graphs keep this segment for their replays. One that a capture took comes free with the last
  // graph.
  [[nodiscard]] bool belongs_to_a_graph(const Allocation& segment, bool has_graphs) const;
  // Whether the segment has been offered to another process.
  [[nodiscard]] bool is_shared(const Allocation& segment) const { return shared_.contains(segment.serial); }

  // The smallest request that can get a block of this size.
  static uint64_t least_request(uint64_t block_bytes);

 private:
  void note_use(const event::BlockUse& use, const Step& step);

  SignReader* signs_;
  const TrainingDescription* training_ = nullptr;
  std::deque<LoggedTensor> tensors_;
  std::deque<event::BlockUse> uses_;
  std::multimap<uint64_t, Weight> weights_;
  ModuleTree modules_;
  std::map<std::string_view, std::vector<uint64_t>> settings_;
  TrainingStamp latest_{};
  bool has_run_a_model_ = false, is_capturing_ = false;
  std::map<uint64_t, uint64_t> deleted_modules_;
  std::set<uint64_t> captured_, shared_;  // the serials of segments
};

class TensorLogs final : public Observer {
 public:
  explicit TensorLogs(const Symbols& symbols) : symbols_(symbols), signs_(symbols) {}

  const TensorLog& operator[](ImageId image) const { return *logs_[image]; }

 private:
  TensorLog& log_of(ImageId image) {
    while (logs_.size() <= image) logs_.push_back(std::make_unique<TensorLog>(signs_));
    return *logs_[image];
  }
  void on_change(const Step& step, const Allocation& allocation, int sign) override {
    if (allocation.kind == ObjectKind::PoolBlock || allocation.kind == ObjectKind::Buffer)
      log_of(step.image).on_change(step, allocation, sign);
  }
  void on_event(const Step& step) override { log_of(step.image).on_event(step, symbols_); }

  const Symbols& symbols_;
  SignReader signs_;
  std::vector<std::unique_ptr<TensorLog>> logs_;
};

}  // namespace vramwhy
