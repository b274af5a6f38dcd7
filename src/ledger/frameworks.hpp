#pragma once

#include <array>
#include <string_view>

namespace vramwhy {

// A framework that takes GPU memory in large segments and divides them itself. Each has one file in
// frameworks/, which the build collects.
struct Framework {
  std::string_view name;
  std::array<std::string_view, 4> libraries;  // parts of the paths of those that take the segments
  std::string_view function;                  // or part of a name on that stack, for a header-only pool
  std::string_view blocks;                    // what it calls the pieces
  std::string_view setting;                   // what bounds the pool
  std::string_view advice;                    // how to get idle memory back
  std::string_view live_call, reserved_call;  // how it reports those two figures itself
};

// Each is null if there is no such framework.
const Framework* framework_named(std::string_view name);
const Framework* framework_of_library(std::string_view path);
const Framework* framework_of_function(std::string_view function);

}  // namespace vramwhy
