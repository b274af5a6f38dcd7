#pragma once

#include "recorder/cuda/hook.hpp"

namespace vramwhy::recorder::cuda {

// Calls `real`, records what its row says that it does, and returns its status.
uint64_t intercept(const Hook& hook, Function* real, Call& call);

}  // namespace vramwhy::recorder::cuda
