#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/diagnosis.hpp"
#include "diagnose/suppressions.hpp"
#include "report/memory_timeline.hpp"
#include "report/stages.hpp"

// The one model that every format renders.
namespace vramwhy {

struct SpaceReport : Breakdown {
  Space name;
  std::string model;  // "NVIDIA H100"
  std::optional<uint64_t> cuda_ordinal;
  uint64_t peak_bytes = 0;
  uint64_t readings = 0;
  std::optional<MeterComparison> meter;  // the worst comparison
  uint64_t capacity_bytes = 0;           // of the one memory of a CPU and its GPU
  bool on_jetson = false;
  bool from_driver = true;  // else the total is an estimate, from objects and NVML
};

struct FailureReport {
  std::string call;
  uint64_t status, bytes, count;
  bool of_release, out_of_memory;
  Site site;
  bool is_probe;  // a library tried something, and then did without
};

// Objects of one kind from one site that were still held when the process ended.
struct HeldObjects {
  std::string kind, call, owner;
  Site site;
  uint64_t count, bytes;
};

struct ProcessReport {
  std::string trace;
  uint64_t pid, parent_pid;
  std::vector<std::string> command;
  std::string driver_version;
  uint64_t duration_ns;
  std::optional<EndReason> end;
  std::optional<event::ExitStatus> exit;
  std::vector<SpaceReport> spaces;     // GPUs first
  std::optional<SpaceReport> unified;  // with an integrated GPU: its spaces as the one memory that they are
  std::vector<PipelineElement> elements;
  std::vector<FailureReport> failures;
  std::vector<HeldObjects> objects;
  std::vector<Stage> stages;
  std::vector<CodeCost> code;
  std::vector<CompileCost> compilations;
  std::vector<Saving> savings;
  std::optional<Predictions> predictions;
  uint64_t settled_bytes = 0;
  LoopSummary loop;
  Sensitivity sensitivity{};
  std::optional<Finding> loaded;  // as in ProcessDiagnosis
  bool eager_loading = false;
  bool incomplete = false;  // events were lost, it had no recorder, or a hook was bypassed
  uint64_t suppressed_leaks = 0;
  bool attached = false;
  bool live = false;  // it is running, and being recorded
  std::optional<uint64_t> rank;
  std::string_view worker_name;  // empty unless it is a framework's worker, or a fork of its parent
  MemoryTimeline timeline;       // empty unless it was asked for
  uint64_t high_water_bytes = 0;
  std::map<std::string, std::string> environment;
  std::map<std::string, std::string>
      libraries;  // each one's version and build, by its name without a version

  [[nodiscard]] bool uses_a_gpu() const { return !spaces.empty() && !spaces.front().host; }
  [[nodiscard]] uint64_t peak_bytes() const;  // in all spaces
};

struct BlindSpot {
  uint64_t pid;
  std::string what, why;
  bool hides_memory = true;  // else it only hides a cross-check, or detail
};

struct Report {
  std::string moment;
  std::vector<ProcessReport> processes;
  std::vector<BlindSpot> blind_spots;
  std::vector<Finding> findings;         // ranked
  std::map<Space, uint64_t> tree_peaks;  // of several traces, the highest
  bool live = false;                     // a trace is still being recorded
};

struct ReportExtras {
  bool timelines = false;
  std::function<void()> on_trace_read;  // called from any thread
};

// Follows a trace that may still be growing. A refresh reads only what is new.
class LiveReport {
 public:
  // Throws Error.
  explicit LiveReport(const std::string& path) : path_(path), index_(path) {}
  // Of the present while the trace is being recorded, and then of the whole run at its end.
  Report refresh(const Suppressions& suppressions);

 private:
  std::string path_;
  TraceIndex index_;
};

// Throws Error if a trace cannot be read, or has no such moment.
Report make_report(const std::vector<std::string>& paths, const TimeSelector& moment,
                   const Suppressions& suppressions, const ReportExtras& extras = {});

}  // namespace vramwhy
