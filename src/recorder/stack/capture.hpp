#pragma once

#include "recorder/recording.hpp"

namespace vramwhy::recorder {

// The id under which the collector knows the calling thread's stack, or 0.
uint64_t capture_stack(const Recording& recording);

}  // namespace vramwhy::recorder
