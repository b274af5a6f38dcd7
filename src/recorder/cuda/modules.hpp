#pragma once

#include "recorder/cuda/hook.hpp"
#include "recorder/recording.hpp"

namespace vramwhy::recorder::cuda {

// Tells the collector where a module's image is, after the driver has read it. `handle` is 0 if it had no
// code for this GPU.
void describe_module(const Recording& recording, const Hook& hook, const Call& call, uint64_t handle);

}  // namespace vramwhy::recorder::cuda
