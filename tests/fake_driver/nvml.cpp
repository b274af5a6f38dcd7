#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "machine.hpp"

namespace {

struct Process {
  unsigned pid;
  uint64_t bytes;
  unsigned gpu_instance, compute_instance;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return std::snprintf(text, size, "%s", fake::driver_version().c_str()) < 0 ? 1 : 0;
}
int nvmlDeviceGetName(uintptr_t /*gpu*/, char* text, unsigned size) {
  return std::snprintf(text, size, "Fake GPU") < 0 ? 1 : 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = fake::kGpus;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* gpu) {
  *gpu = index;
  return 0;
}

int nvmlDeviceGetPciInfo_v3(uintptr_t gpu, uint32_t* info) {
  info[5] = fake::pci_bus(gpu);
  return 0;
}

int nvmlDeviceGetMemoryInfo(uintptr_t /*gpu*/, uint64_t* total) {
  *total = fake::kGpuBytes;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(uintptr_t gpu, unsigned* count, Process* processes) {
  *count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(fake::state_folder())) {
    unsigned pid = 0;
    std::array<uint64_t, fake::kGpus> used{};
    if (entry.path().extension() == ".gpu") std::ifstream(entry.path()) >> pid >> used[0] >> used[1];
    if (used.at(gpu) != 0) processes[(*count)++] = {pid, used.at(gpu)};
  }
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
