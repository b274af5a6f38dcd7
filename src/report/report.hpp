#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/survey.hpp"

// The one model that every format renders.
namespace vramwhy {

struct SpaceReport : Breakdown {
  std::string name;   // "gpu:0"
  std::string model;  // "NVIDIA H100"
  std::optional<uint64_t> cuda_ordinal;
  uint64_t peak_bytes = 0;
  uint64_t readings = 0;
  std::optional<MeterComparison> meter;  // the worst comparison
  bool from_backing = true;              // else the total is an estimate, from objects and NVML
};

struct FailureReport {
  std::string call;
  uint64_t status, bytes, count;
  bool of_release, out_of_memory;
  Site site;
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
  std::vector<SpaceReport> spaces;
  std::vector<FailureReport> failures;
  std::vector<HeldObjects> objects;
};

struct BlindSpot {
  uint64_t pid;
  std::string what, why;
};

struct Report {
  std::string moment;
  std::vector<ProcessReport> processes;
  std::vector<BlindSpot> blind_spots;
};

// Adds a trace's processes to `report`. Throws Error if the trace has no such moment.
void add_to_report(Report& report, const Trace& trace, const std::string& name, const Moment& moment);

}  // namespace vramwhy
