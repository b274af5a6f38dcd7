#pragma once

#include "recorder/recording.hpp"

namespace vramwhy::recorder {

// The program has finished its work. The first call has the meters read, before it tears everything down.
void note_shutdown(const Recording& recording);

// For a recorder that was loaded late.
void watch_for_exit();

// Call before releasing much memory, such as a block of kLargeBytes. If the process is at a new peak, and
// this is much of it, has the meters read: the peak may be over before the collector would look.
constexpr uint64_t kLargeBytes = 16 << 20;
void await_reading_of_peak(uint64_t block_bytes);

}  // namespace vramwhy::recorder
