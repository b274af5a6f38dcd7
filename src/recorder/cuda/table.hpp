#pragma once

#include <string_view>

#include "recorder/cuda/hook.hpp"

namespace vramwhy::recorder::cuda {

// NOLINTBEGIN(readability-identifier-naming): these are the functions' names
enum class Row : size_t {
#define HOOK(symbol, ...) symbol,
#include "recorder/cuda/functions.def"
#undef HOOK
  Count
};
// NOLINTEND(readability-identifier-naming)

const Hook& hook_at(Row row);

// By exported name, as dlsym takes it. Null if it is not hooked.
const Hook* find_by_symbol(std::string_view symbol);

// By name without suffixes and CUDA version, as cuGetProcAddress takes it. Null if it is not hooked.
const Hook* find_by_procedure(std::string_view name, int cuda_version);

}  // namespace vramwhy::recorder::cuda
