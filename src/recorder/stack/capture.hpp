#pragma once

#include <atomic>

#include "recorder/recording.hpp"

namespace vramwhy::recorder {

// The id of the stack that started this thread, or 0.
inline thread_local uint64_t starter_stack = 0;

// GStreamer elements are numbered from 1 as they are made.
inline thread_local uint64_t current_element = 0;
inline std::atomic<uint64_t> next_element{1};

// An interpreter frees memory while its frames are half taken apart, so they are left alone then.
enum class Frames { All, NativeOnly };

// The id under which the collector knows the calling thread's stack, or 0.
uint64_t capture_stack(const Recording& recording, Frames wanted = Frames::All);

}  // namespace vramwhy::recorder
