#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

// nvmap's own table of who holds what, on a Jetson. It lies in debugfs, which only root can read.
namespace vramwhy::nvmap {

// VRAMWHY_NVMAP_TABLE names it where debugfs is mounted elsewhere, as in a container.
std::string table_path();

// By pid. Memory that several processes hold is divided among them. Nothing if the table cannot be read.
std::optional<std::map<int, uint64_t>> usage();

}  // namespace vramwhy::nvmap
