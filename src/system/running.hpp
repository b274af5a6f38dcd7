#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What can be learnt from outside about processes that are not being recorded. It only reads.
namespace vramwhy {

struct RunningProcess {
  struct HostRow {
    std::string kind, owner;  // the kind is named as a report's rows are
    uint64_t bytes;
  };

  int pid = 0, parent_pid = 0;
  std::optional<int> container_pid;  // its number inside its own container
  std::vector<std::string> command;
  std::vector<std::string> devices;           // the GPU's files that it has open
  std::map<std::string, uint64_t> gpu_bytes;  // by "gpu:0", or "nvmap"
  bool gpu_inferred = false;                  // the meter knows it by another pid
  bool orphaned = false;                      // the process that started it has gone
  uint64_t resident_bytes = 0, proportional_bytes = 0;
  std::vector<HostRow> host_rows;  // largest first; they sum to RSS, or are empty if it may not be read
};

// Memory that a meter charges to a pid which is dead, or in another container.
struct Unclaimed {
  std::string space;
  int meter_pid;
  uint64_t bytes;
};

struct RunningMachine {
  std::vector<RunningProcess> processes;  // the most GPU memory first
  std::vector<Unclaimed> unclaimed;
  std::string meter_failure;  // empty if a meter gave figures
  bool is_one_process = false;
};

// The processes that use a GPU, or else the one with this pid, here or in its container. Throws Error.
RunningMachine look_at_running(std::optional<int> pid);

}  // namespace vramwhy
