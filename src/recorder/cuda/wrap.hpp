#pragma once

#include "recorder/cuda/hook.hpp"

namespace vramwhy::recorder::cuda {

// A function that records a call as `hook` says and forwards it to `real`. Wrapping the pointer that
// the real look-up returned means never guessing which version of a function was asked for.
void* wrap(const Hook& hook, void* real);

}  // namespace vramwhy::recorder::cuda
