#include "diagnose/training/refusal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "analysis/rows/labels.hpp"
#include "diagnose/training/changes.hpp"

namespace vramwhy {
namespace {

constexpr size_t kMostFixes = 3, kMostRoles = 5;
constexpr uint64_t kMostBatchParts = 256;

class Refusal {
 public:
  Refusal(const Evidence& evidence, const PoolUse& pool, Finding& finding)
      : evidence_(evidence),
        log_(evidence.index.tensors(evidence.image)),
        training_(*log_.training()),
        failure_(*evidence.landmarks.out_of_memory),
        signs_(log_.signs_of(failure_.event.stack)),
        gpu_(evidence.at_out_of_memory.begin()->first),
        held_(evidence.at_out_of_memory.begin()->second),
        pool_(pool),
        finding_(finding),
        reserved_(static_cast<uint64_t>(pool.reserved_bytes)),
        live_(static_cast<uint64_t>(*pool.live_bytes)),
        cap_(evidence.process.limit_of(pool.name, gpu_)),
        // The loss is computed outside the model, but belongs to its pass.
        phase_(signs_.phase == Phase::Between && held_.phase == Phase::Forward && !signs_.has(Sign::Gathering)
                   ? Phase::Forward
                   : signs_.phase) {
    // The pool got what it holds, and not the request on top. Otherwise a limit was at work that we do not
    // see.
    room_ = room_for(pool, held_, evidence.process, gpu_);
    is_limit_hidden_ = room_ > reserved_ + failure_.bytes + evidence.process.capacity_of(gpu_) / 50;
    room_ = is_limit_hidden_ ? reserved_ : std::clamp(room_, reserved_, reserved_ + failure_.bytes);
  }

  void explain(rules::Findings& earlier) {
    finding_.summary = fmt::format("a request for {} failed{}{}, {}", size_text(failure_.bytes),
                                   label_of(phase_).empty() ? "" : " in ", label_of(phase_), limit_text());
    if (std::string roles = roles_text(); !roles.empty()) finding_.details = {roles};
    const auto step = step_until(log_, gpu_, failure_.number, failure_.event.stack);
    const bool gathers =
        step && !step->loop->gathering.empty() && gathered_bytes(*step) * 4 > *pool_.live_bytes;
    std::erase_if(earlier, [&](const Finding& found) {
      return found.rule == Rule::KeptTensors && found.space == finding_.space &&
             (gathers ? is_gathered(found, *step) : is_set_up(found));
    });
    const auto leak = std::ranges::find_if(earlier, [&](const Finding& found) {
      return found.verdict == Verdict::Leak && found.space == finding_.space && found.bytes * 4 >= live_;
    });
    if (leak != earlier.end()) {
      fixes_.push_back(
          fmt::format("Stop the leak at {}, which holds {}.", site_text(leak->site), size_text(leak->bytes)));
    } else if (gathers) {
      const int64_t gathered = gathered_bytes(*step);
      fixes_.push_back(
          fmt::format("Set {}, which moves the predictions to the host. So far they take {}.",
                      fmt::format(fmt::runtime(step->loop->gathering), batches_to_gather(*step, gathered)),
                      size_text(gathered)));
    } else {
      find_fixes(step);
    }
    // What goes on growing would soon fill the fragments too, unless they are about as large.
    const bool growth_dominates =
        gathers || (leak != earlier.end() && leak->bytes > 2 * static_cast<uint64_t>(pool_.fragmented_bytes));
    add_fragments(!growth_dominates && is_fragmented());
    if (is_capped()) {
      fixes_.resize(std::min(fixes_.size(), kMostFixes - 1));
      if (leak == earlier.end() && !gathers)
        fixes_.push_back(fmt::format(
            "Raise the cap{}.",
            need_ == 0 ? "" : " to about " + size_text(static_cast<double>(need_) * kReservedPerAllocated)));
    }
    if (fixes_.empty()) return;
    fixes_.resize(std::min(fixes_.size(), kMostFixes));
    finding_.fix = fixes_.front();
    finding_.has_general_fix = finding_.fix == fewer_tensors_;
    finding_.alternatives.assign(fixes_.begin() + 1, fixes_.end());
  }

 private:
  // A small request needs a whole segment, and the pool's fraction is of a little less than the whole GPU.
  [[nodiscard]] bool is_capped() const {
    constexpr uint64_t kSegmentBytes = 20 * kMiB;
    return cap_ != 0 && reserved_ + failure_.bytes + kSegmentBytes + cap_ / 100 > cap_;
  }

  // Weights and an optimizer's state are made one after another, which looks like a leak if it is cut short.
  [[nodiscard]] bool is_set_up(const Finding& growth) const {
    return (log_.latest().rounds <= 1 || signs_.role == TensorRole::OptimizerState) &&
           2 * static_cast<uint64_t>(bytes_in(TensorRole::None)) < growth.bytes;
  }
  [[nodiscard]] bool is_gathered(const Finding& growth, const TrainingStep& step) const {
    return growth.site == finding_.site && growth.bytes < 2 * static_cast<uint64_t>(gathered_bytes(step));
  }

  [[nodiscard]] std::string limit_text() const {
    const uint64_t capacity = evidence_.process.capacity_of(gpu_);
    if (is_capped())
      return fmt::format("at the cap of about {} from {}", size_text(cap_), describe_pool(pool_.name).cap);
    const std::string own = fmt::format("while this process held {}{}", size_text(held_.total_bytes),
                                        capacity == 0 ? "" : " of " + size_text(capacity));
    if (held_.others_bytes * 100 > capacity)
      return fmt::format("{} and others {}", own, size_text(held_.others_bytes));
    return is_limit_hidden_ ? own + "; a process or a limit that is not visible here took the rest" : own;
  }

  [[nodiscard]] int64_t bytes_in(TensorRole role) const {
    return Evidence::sum_of(held_.rows,
                            [&](const Row& row) { return row.kind == RowKind::Tensor && row.role == role; })
        .bytes;
  }

  // Empty if no tensor has a role, since lines then tell more.
  [[nodiscard]] std::string roles_text() const {
    std::map<std::string, int64_t> sums;
    for (const Row& row : held_.rows) {
      if (row.kind != RowKind::Tensor) continue;
      const std::string origin = row.remark.empty() ? site_text(row.site) : row.remark;
      sums[row.role != TensorRole::None ? label_of(row) : "tensors from " + origin] += row.bytes;
    }
    if (bytes_in(TensorRole::None) + bytes_in(TensorRole::Workspace) == *pool_.live_bytes) return "";
    std::vector<std::pair<std::string, int64_t>> sorted(sums.begin(), sums.end());
    std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
    std::vector<std::string> parts;
    for (const auto& [label, bytes] : sorted) {
      if (parts.size() < kMostRoles && bytes * 100 >= *pool_.live_bytes)
        parts.push_back(fmt::format("{} {}", label, mebibytes(bytes)));
    }
    return fmt::format("{} in tensors: {}.", size_text(live_), fmt::join(parts, ", "));
  }

  [[nodiscard]] bool has_growing_segments() const {
    const std::string_view value =
        training_.growing_segments.substr(training_.growing_segments.find('=') + 1);
    return std::ranges::any_of(
               evidence_.process.facts().environment,
               [&](const auto& variable) { return variable.second.find(value) != std::string::npos; }) ||
           evidence_.process.most_alive(gpu_, ObjectKind::Mapping) >
               evidence_.process.most_alive(gpu_, ObjectKind::Buffer);
  }
  [[nodiscard]] bool fits(uint64_t bytes, bool with_growing_segments = false) const {
    const double overhead = with_growing_segments || has_growing_segments() ? kReservedWithGrowingSegments
                                                                            : kReservedPerAllocated;
    return static_cast<double>(bytes) * overhead + static_cast<double>(pool_.graph_bytes) <=
           static_cast<double>(room_);
  }
  [[nodiscard]] bool is_fragmented() const {
    return !has_growing_segments() && pool_.fragmented_bytes > 0 &&
           fits(std::max(need_, live_ + failure_.bytes), true);
  }

  void add_fragments(bool are_the_cause) {
    if (are_the_cause) {
      fixes_.insert(fixes_.begin(),
                    fmt::format("Set {}, which makes the {} of fragments usable.", training_.growing_segments,
                                size_text(pool_.fragmented_bytes)));
      finding_.details.push_back(
          fmt::format("Fragmentation is the cause: {} of the pool was free, but in no piece that large.",
                      size_text(pool_.fragmented_bytes)));
    } else {
      finding_.details.push_back(fmt::format("Fragmentation is not the cause: {} of the pool was free.",
                                             size_text(reserved_ - std::min(reserved_, live_))));
    }
  }

  void find_fixes(std::optional<TrainingStep> step) {
    if (held_.others_bytes * 10 > evidence_.process.capacity_of(gpu_) && !is_capped())
      others_ =
          fmt::format("Free the {} that other processes hold (`vramwhy ps` lists them), or use another GPU.",
                      size_text(held_.others_bytes));
    if (bytes_in(TensorRole::None) * 2 > *pool_.live_bytes && !log_.weights().empty()) {
      fewer_tensors_ =
          fmt::format("Keep fewer tensors: {} is in ones that are no part of the model or of this step.",
                      size_text(bytes_in(TensorRole::None)));
      fixes_.push_back(fewer_tensors_);
    } else if (step && !step->weights.empty()) {
      finish_step(*step, failure_.number, phase_, failure_.bytes);
      change_step(*step);
    } else {
      change_weights();
    }
    // Having the GPU to itself changes nothing in the program.
    const bool fits_alone =
        static_cast<double>(std::max(need_, live_ + failure_.bytes)) * kReservedPerAllocated <=
        static_cast<double>(room_ + held_.others_bytes);
    if (!others_.empty() && fits_alone) fixes_.insert(fixes_.begin(), others_);
  }

  [[nodiscard]] int64_t gathered_bytes(const TrainingStep& step) const {
    double bytes = 0;
    for (const StepTensor& tensor : step.tensors)
      bytes += tensor.has(Sign::Gathering) && tensor.is_alive_at(static_cast<double>(failure_.number))
                   ? tensor.bytes
                   : 0;
    return static_cast<int64_t>(bytes);
  }

  // Somewhat fewer than have fitted, but not one: each move copies all that is on the host already.
  static uint64_t batches_to_gather(const TrainingStep& step, int64_t gathered) {
    double largest = 1;
    for (const StepTensor& tensor : step.tensors)
      if (tensor.phase == Phase::Forward && !tensor.has(Sign::Gathering))
        largest = std::max(largest, tensor.bytes);
    return std::bit_floor(
        std::max<uint64_t>(1, static_cast<uint64_t>(static_cast<double>(gathered) / largest * 0.75)));
  }

  // It failed before the model ever ran.
  void change_weights() {
    const std::vector<uint64_t> sizes = log_.setting("parameters.bytes");
    if (sizes.empty() || log_.weights().empty() || fits(sizes.back())) return;
    need_ = sizes.back();
    finding_.details.push_back(fmt::format("The weights alone are {}.", size_text(need_)));
    if (log_.weights().rbegin()->second.element_bytes == sizeof(float) && fits(need_ / 2))
      fixes_.push_back(fmt::format("Use {}: about {}.", training_.half_weights, size_text(need_ / 2)));
    fixes_.emplace_back("Quantise the weights, or spread the model over several GPUs.");
  }

  void change_step(const TrainingStep& step) {
    need_ = std::max(predict_peak(step, {}), live_ + failure_.bytes);
    const bool is_partial = phase_ == Phase::Forward && step.layers_run < step.layers_in_all;
    finding_.details.push_back(fmt::format(
        "A whole step needs about {}{}; {} is available.", size_text(need_),
        is_partial ? fmt::format(", judging by {} of its {} layers", step.layers_run, step.layers_in_all)
                   : "",
        size_text(room_)));
    const std::vector<Change> changes = changes_for(step);
    const auto free =
        std::ranges::find_if(changes, [](const Change& change) { return !change.price.empty(); });
    for (const Change& change : Slice(changes.begin(), free)) try_out(step, {change});
    const bool keeps_the_batch = step.trains && try_batches(step, {}, true);
    if (!step.trains) try_batches(step, {}, false);
    for (const Change& change : Slice(free, changes.end())) try_out(step, {change});
    if (step.trains && !keeps_the_batch) try_batches(step, {}, false);
    if (fixes_.empty()) combine(step, changes);
    if (fixes_.empty() && !is_fragmented())
      fixes_.emplace_back(step.trains ? "No one setting is enough. Train fewer weights (LoRA), shard them "
                                        "over several GPUs (FSDP), or shorten the inputs."
                                      : "No one setting is enough. Quantise the weights, spread them over "
                                        "several GPUs, or shorten the inputs.");
  }

  // The fewest that together are enough, with the whole batch if that can be.
  void combine(const TrainingStep& step, const std::vector<Change>& changes) {
    for (int count = 1; count <= std::ssize(changes); ++count) {
      for (unsigned set = 1; set < 1U << changes.size(); ++set) {
        if (std::popcount(set) != count) continue;
        std::vector<Change> chosen;
        for (size_t i = 0; i < changes.size(); ++i)
          if ((set >> i & 1) != 0) chosen.push_back(changes[i]);
        if (try_out(step, chosen) || (step.trains && try_batches(step, chosen, true)) ||
            try_batches(step, chosen, false))
          return;
      }
    }
  }

  // Accumulating needs a size that divides the batch.
  bool try_batches(const TrainingStep& step, std::vector<Change> changes, bool accumulates) {
    changes.emplace_back();
    for (uint64_t parts = 2;
         parts <= (step.batch == 0 ? kMostBatchParts : std::min(step.batch, kMostBatchParts)); ++parts) {
      if (!std::has_single_bit(parts) && (step.batch == 0 || step.batch % parts != 0)) continue;
      if (accumulates && step.batch % parts != 0) continue;
      changes.back() = change_of_batch(step, 1, parts, accumulates);
      if (try_out(step, changes)) return true;
    }
    return false;
  }

  bool try_out(const TrainingStep& step, const std::vector<Change>& changes) {
    WhatIf all;
    std::vector<std::string_view> settings;
    std::string_view price;
    for (const Change& change : changes) {
      all = all.and_also(change.what_if);
      settings.push_back(change.setting);
      if (!change.price.empty()) price = change.price;
    }
    const uint64_t peak = predict_peak(step, all);
    // What did not fit before does not fit after a change that saves nothing.
    if (!fits(peak) || static_cast<double>(peak) * kReservedPerAllocated > static_cast<double>(need_))
      return false;
    fixes_.push_back(fmt::format("Use {}: about {}{}{}.", fmt::join(settings, " and "), size_text(peak),
                                 price.empty() ? "" : ", but it ", price));
    return true;
  }

  const Evidence& evidence_;
  const TensorLog& log_;
  const TrainingDescription& training_;
  const Landmark<event::Failure>& failure_;
  const StackSigns& signs_;
  uint64_t gpu_;
  const Breakdown& held_;
  const PoolUse& pool_;
  Finding& finding_;
  uint64_t reserved_, live_, cap_;
  Phase phase_;
  uint64_t room_ = 0, need_ = 0;  // the second is 0 if it cannot be estimated
  bool is_limit_hidden_ = false;
  std::string others_, fewer_tensors_;
  std::vector<std::string> fixes_;
};

}  // namespace

void explain_refusal(const Evidence& evidence, rules::Findings& earlier, Finding& finding) {
  const auto& failure = *evidence.landmarks.out_of_memory;
  const auto& [gpu, held] = *evidence.at_out_of_memory.begin();
  const auto pool = std::ranges::find(held.pools, evidence.text(failure.event.name), &PoolUse::name);
  const uint64_t capacity = evidence.process.capacity_of(gpu);
  const TensorLog& log = evidence.index.tensors(evidence.image);
  if (failure.kind == ObjectKind::PoolBlock && pool != held.pools.end() && pool->live_bytes &&
      capacity != 0 && describe_training(pool->name) != nullptr && log.training() != nullptr &&
      (failure.bytes <= capacity || log.has_run_a_model()))
    Refusal(evidence, *pool, finding).explain(earlier);
}

}  // namespace vramwhy
