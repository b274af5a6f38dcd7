#pragma once

#include <tuple>
#include <unordered_map>

#include "attribution/stack_attributor.hpp"
#include "ledger/allocations.hpp"
#include "ledger/baseline.hpp"
#include "ledger/gpu/driver_uses.hpp"
#include "ledger/holder.hpp"
#include "ledger/process_facts.hpp"
#include "ledger/space.hpp"
#include "ledger/video/frame_checker.hpp"
#include "ledger/video/pipeline.hpp"

namespace vramwhy {

// Calls that failed in the same way at the same place.
struct FailedCalls {
  event::Failure last;
  StringId call;
  StackId stack;
  uint64_t count;
  bool was_retried = false;  // the same call came next, and worked
};

// One reading of a process's host memory.
struct HostState {
  event::HostReading reading;
  uint64_t time_ns;
  std::map<std::tuple<ResidentKind, StackId, StringId>, event::Resident> rows;
  std::map<ResidentKind, uint64_t> totals;

  [[nodiscard]] uint64_t bytes_of(ResidentKind kind) const {
    return totals.contains(kind) ? totals.at(kind) : 0;
  }
};

// "Python", "the JVM" and so on, for a mapping that is part of that runtime's own heap. Otherwise empty.
std::string_view runtime_behind(StringId call, const Attribution& maker, const ProcessFacts& facts,
                                const Symbols& symbols);

// Most events are about heap blocks and anonymous mappings, and no row needs those: the host's rows come with
// its readings.
enum class HeapBlocks { Kept, Ignored };

// What one process image holds, after the events that it has been given.
class ProcessLedger {
 public:
  ProcessLedger(const Symbols& symbols, const AllocationListener& listener, HeapBlocks heap_blocks);
  ProcessLedger(const ProcessLedger&) = delete;
  ProcessLedger& operator=(const ProcessLedger&) = delete;

  void apply(const Event& event);

  // Takes over the host memory that `parent` held at its Fork.
  void inherit(const ProcessLedger& parent, uint64_t fork_token);
  void end_fork(uint64_t fork_token);

  [[nodiscard]] const ProcessFacts& facts() const { return facts_; }
  [[nodiscard]] const DriverAllocations& driver() const { return driver_; }
  [[nodiscard]] const AllocationTable& objects() const { return objects_; }
  // Heap blocks, host mappings, threads and memory files, which objects() leaves out.
  [[nodiscard]] const AllocationTable& host_memory() const { return host_memory_; }
  [[nodiscard]] const GpuTable& gpus() const { return gpus_; }
  [[nodiscard]] const Baseline& baseline() const { return baseline_; }
  [[nodiscard]] const Pipeline& pipeline() const { return pipeline_; }
  [[nodiscard]] const VideoFrameChecker& frames() const { return frames_; }
  [[nodiscard]] StringId waiting_call() const { return uses_.waiting_call(); }
  [[nodiscard]] const KernelCode& code() const { return code_; }
  [[nodiscard]] const std::optional<HostState>& host() const { return host_; }
  [[nodiscard]] const auto& failures() const { return failures_; }
  // The latest for each stack and kind.
  [[nodiscard]] const auto& holders() const { return holders_; }

  // Whether the GPU's total comes from the kernel driver's allocations, rather than from objects and NVML.
  [[nodiscard]] bool decodes_driver(uint64_t gpu) const {
    return (driver_.totals().contains(gpu) || facts_.attached) &&
           (is_nvmap(gpu) || (facts_.undecoded_driver.empty() && !refutation_));
  }
  // Whether that is so of any.
  [[nodiscard]] bool decodes_driver() const;
  [[nodiscard]] bool is_nvmap(uint64_t gpu) const { return gpu == kIntegratedGpu && driver_.uses_nvmap(); }

  // The reading which showed that a newer driver cannot be decoded as the newest that is known.
  [[nodiscard]] const std::optional<MeterComparison>& refutation() const { return refutation_; }

  // `space` is a GPU or kHost.
  [[nodiscard]] uint64_t total_on(uint64_t space) const;
  // The part of a GPU's total that is from before an attach.
  [[nodiscard]] uint64_t baseline_on(uint64_t gpu) const { return baseline_.bytes_on(gpu, recorded_on(gpu)); }

  // The GPUs whose memory is the host's, as on a Jetson or a DGX Spark.
  [[nodiscard]] std::vector<uint64_t> integrated_gpus() const;

  // All that the process holds of that one memory, each page once. 0 without such a GPU.
  [[nodiscard]] uint64_t unified_total() const;

  [[nodiscard]] Space space_of(uint64_t key) const {
    return key == kHost ? Space{} : Space{Space::Kind::Gpu, gpus_.index_of(key)};
  }

  // How much the space can hold, or 0 if that is not known.
  [[nodiscard]] uint64_t capacity_of(uint64_t space) const;

  // What the program lets that pool reserve on the GPU, or 0 if it set no cap.
  [[nodiscard]] uint64_t limit_of(std::string_view pool, uint64_t gpu) const;
  // Whether the pool's adapter has reported any block.
  [[nodiscard]] bool sees_inside(std::string_view pool) const { return pools_.contains(pool); }

  // The most objects of this kind, other than a pool's blocks, that the GPU has had at once.
  [[nodiscard]] uint64_t most_alive(uint64_t gpu, ObjectKind kind) const;

 private:
  struct Population {
    uint64_t now, most;
  };

  AllocationTable& table_of(ObjectKind kind) {
    return is_plain_host_memory(kind) || kind == ObjectKind::Thread || kind == ObjectKind::MemoryFile
               ? host_memory_
               : objects_;
  }
  [[nodiscard]] uint64_t recorded_on(uint64_t gpu) const;
  void follow_baseline(const Event& event);
  void apply_driver(const Event& event);
  void add_block(const Event& event, DriverAllocation* block);
  void close(uint32_t thread, uint64_t descriptor);
  void copy_descriptor(const event::DescriptorCopy& copied, const Event& event);
  void create(const event::Create& made, const Event& event);
  void map(const event::HostMap& mapping, const Event& event);
  void fail(const event::Failure& failure, const Event& event);
  void count(const Allocation& object, int sign);
  void compare(const event::GpuReading& reading, uint64_t time_ns);
  void read_host(const event::HostReading& reading, uint64_t time_ns);

  const Symbols& symbols_;
  AllocationListener listener_;
  HeapBlocks heap_blocks_;
  ProcessFacts facts_;
  DriverAllocations driver_;

  AllocationTable objects_, host_memory_;
  GpuTable gpus_;
  Baseline baseline_;
  KernelCode code_{symbols_, facts_};
  DriverUseClassifier uses_{driver_, gpus_, code_};
  Pipeline pipeline_;
  VideoFrameChecker frames_;
  uint64_t serial_ = 0, first_block_serial_ = UINT64_MAX;
  // Most children never start, so a fork copies nothing. What is released meanwhile is kept instead.
  std::map<uint64_t, uint64_t> open_forks_;  // each token's serial
  std::multiset<uint64_t> open_fork_serials_;
  std::map<uint64_t, std::vector<Allocation>> released_since_fork_;  // by the serial of the release
  std::optional<HostState> host_;
  std::optional<MeterComparison> refutation_;
  std::vector<Event> next_host_rows_;
  std::map<std::string_view, event::Allocator> pools_;
  std::map<std::pair<std::string_view, uint64_t>, uint64_t> pool_limits_;  // in millionths, by pool and GPU

  std::map<std::pair<uint64_t, ObjectKind>, Population> populations_;
  std::map<std::tuple<StringId, StackId, uint64_t>, FailedCalls> failures_;
  FailedCalls* last_failed_ = nullptr;  // until the next object is made
  std::map<std::pair<StackId, ObjectKind>, Holder> holders_;
};

}  // namespace vramwhy
