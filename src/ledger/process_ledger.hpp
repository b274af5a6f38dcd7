#pragma once

#include <tuple>
#include <unordered_map>

#include "ledger/block_uses.hpp"
#include "ledger/objects.hpp"
#include "ledger/process_facts.hpp"

namespace vramwhy {

// Calls that failed in the same way at the same place.
struct FailedCalls {
  event::Failure last;
  StringId call;
  StackId stack;
  uint64_t count;
};

// What one process image holds, after the events that it has been given.
class ProcessLedger {
 public:
  explicit ProcessLedger(const Symbols& symbols);
  ProcessLedger(const ProcessLedger&) = delete;
  ProcessLedger& operator=(const ProcessLedger&) = delete;

  void apply(const Event& event);

  [[nodiscard]] const ProcessFacts& facts() const { return facts_; }
  [[nodiscard]] const BackingTable& backing() const { return backing_; }
  [[nodiscard]] const ObjectTable& objects() const { return objects_; }
  [[nodiscard]] const GpuTable& gpus() const { return gpus_; }
  [[nodiscard]] const auto& failures() const { return failures_; }

  // Whether totals come from the kernel driver's allocations, rather than from objects and NVML.
  [[nodiscard]] bool has_backing() const {
    return facts_.undecoded_driver.empty() && !backing_.totals().empty();
  }

  [[nodiscard]] uint64_t total_on(uint64_t gpu) const;

  // The most objects of this kind that the GPU has had at once.
  [[nodiscard]] uint64_t most_alive(uint64_t gpu, ObjectKind kind) const;

 private:
  struct KernelHandle {
    StringId name;
    uint64_t source;
  };
  struct Population {
    uint64_t now, most;
  };

  void apply_backing(const Event& event);
  void create(const Event& event);
  void count(const Object& object, int sign);
  void compare(const event::GpuReading& reading, uint64_t time_ns);
  [[nodiscard]] CallSubject subject_of(const event::CallBegin& call) const;

  const Symbols& symbols_;
  ProcessFacts facts_;
  BackingTable backing_;
  BlockUses uses_;
  ObjectTable objects_;
  GpuTable gpus_;
  std::unordered_map<uint64_t, KernelHandle> kernels_;
  std::map<std::pair<uint64_t, ObjectKind>, Population> populations_;
  std::map<std::tuple<StringId, StackId, uint64_t>, FailedCalls> failures_;
};

}  // namespace vramwhy
