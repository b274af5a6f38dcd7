#pragma once

#include "recorder/cuda/hook.hpp"

// Readers for the calls whose size or device is not simply an argument.
namespace vramwhy::recorder::cuda {

uint64_t pitched_bytes(const Call& call);
uint64_t array_bytes(const Call& call);
uint64_t volume_bytes(const Call& call);
uint64_t imported_bytes(const Call& call);
uint64_t physical_device(const Call& call);

}  // namespace vramwhy::recorder::cuda
