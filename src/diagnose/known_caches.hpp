#pragma once

#include "trace/symbols.hpp"

namespace vramwhy {

// A cache keyed by shape. Below its cap it grows just as a leak does.
struct KnownCache {
  std::string_view function;  // part of a function's name, or of a Python file's path, on its stack
  std::string_view name, setting;
};

// Null if the stack passes through none.
const KnownCache* find_known_cache(StackId stack, const Symbols& symbols);

}  // namespace vramwhy
