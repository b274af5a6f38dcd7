#pragma once

#include "recorder/recording.hpp"

namespace vramwhy::recorder::python {

// Writes the calling thread's Python frames, innermost first, as event::DefineStack takes them. Returns
// how many there are.
size_t read_frames(const Recording& recording, uint64_t* words, size_t capacity);

// Equal for equal Python stacks, and 0 for none. It tells the collector nothing.
uint64_t hash_frames(const Recording& recording);

}  // namespace vramwhy::recorder::python
