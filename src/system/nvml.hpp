#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace vramwhy {

// The library behind nvidia-smi, opened at run time.
class Nvml {
 public:
  struct Device {
    void* handle;
    unsigned index, pci_domain, pci_bus, pci_device;
    std::string name;
    uint64_t total_bytes;
    unsigned capability = 0;  // 90 for sm_90
  };

  Nvml();

  // Empty if NVML works.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] const std::string& driver_version() const { return driver_version_; }
  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }

  struct Usage {
    bool supported = false;
    std::map<int, uint64_t> bytes_by_pid;
  };
  [[nodiscard]] Usage usage(const Device& device) const;

 private:
  template <class... Arguments>
  int call(const char* function, Arguments... arguments) const;

  void* library_ = nullptr;
  std::string failure_, driver_version_;
  std::vector<Device> devices_;
};

}  // namespace vramwhy
