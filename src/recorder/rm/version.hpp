#pragma once

#include <array>
#include <string_view>

namespace vramwhy::recorder::rm {

using VersionBuffer = std::array<char, 512>;

// The driver's version, such as "580.95.05", or nothing. NVML announces it in an ioctl, but libcuda does not.
std::string_view find_version(VersionBuffer& buffer);

}  // namespace vramwhy::recorder::rm
