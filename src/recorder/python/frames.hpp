#pragma once

#include "recorder/recording.hpp"

namespace vramwhy::recorder::python {

// Writes the calling thread's Python frames, innermost first, as event::DefineStack takes them. Returns
// how many there are.
size_t read_frames(const Recording& recording, uint64_t* words, size_t capacity);

}  // namespace vramwhy::recorder::python
