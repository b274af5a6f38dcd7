#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace vramwhy {

// A process's mappings and which of their pages are in memory, read from smaps and pagemap.
class MemoryMap {
 public:
  struct Region {
    uint64_t start, end, inode;
    std::string path;
    bool accessible, writable, shared;
    uint64_t resident_bytes = 0, proportional_bytes = 0;
    // By page. Empty for a private mapping of a file, and where nothing is resident.
    std::vector<bool> resident, exclusive;

    [[nodiscard]] bool is_anonymous() const {
      return !shared && (path.empty() || path == "[heap]" || path.starts_with("[anon"));
    }
    [[nodiscard]] bool is_shared_memory() const {
      return shared &&
             (path.empty() || path.starts_with("/dev/shm/") || path.starts_with("/dev/zero") ||
              path.starts_with("/memfd:") || path.starts_with("/SYSV") || path.starts_with("[anon"));
    }
    [[nodiscard]] bool is_dma_buffer() const {
      return path.starts_with("/dmabuf") || path.ends_with(":dmabuf") || path.starts_with("/memfd:dmabuf");
    }
  };

  // Nothing if the process has gone or may not be read.
  static std::optional<MemoryMap> read(int pid);

  explicit MemoryMap(std::vector<Region> regions) : regions_(std::move(regions)) {}

  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }

  // The index of the first region that ends after `address`.
  [[nodiscard]] size_t first_after(uint64_t address) const;

  // How many bytes of [start, end) lie in resident pages of one region, or of all.
  [[nodiscard]] static uint64_t resident_in(const Region& region, uint64_t start, uint64_t end);
  [[nodiscard]] uint64_t resident_in(uint64_t start, uint64_t end) const;

  // Likewise, for pages that no other process shares.
  [[nodiscard]] static uint64_t exclusive_in(const Region& region, uint64_t start, uint64_t end);

 private:
  std::vector<Region> regions_;
};

uint64_t page_size();

}  // namespace vramwhy
