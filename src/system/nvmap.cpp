#include "system/nvmap.hpp"

#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace vramwhy::nvmap {

std::string table_path() {
  const char* chosen = std::getenv("VRAMWHY_NVMAP_TABLE");
  return chosen != nullptr ? chosen : "/sys/kernel/debug/nvmap/iovmm/clients";
}

// A row is "user  gst-launch-1.0  1234  5120K". The command may hold spaces, so it is read from the right.
std::optional<std::map<int, uint64_t>> usage() {
  std::ifstream table(table_path());
  if (!table) return std::nullopt;
  std::map<int, uint64_t> bytes;
  for (std::string line; std::getline(table, line);) {
    std::istringstream row(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(row), {});
    if (words.size() >= 4 && words.back().ends_with('K'))
      bytes[std::atoi(words[words.size() - 2].c_str())] += std::strtoull(words.back().c_str(), nullptr, 10)
                                                           << 10;
  }
  return bytes;
}

}  // namespace vramwhy::nvmap
