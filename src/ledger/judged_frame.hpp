#pragma once

#include "ledger/frameworks.hpp"
#include "trace/kinds.hpp"
#include "trace/symbols.hpp"

namespace vramwhy {

// How good a frame is to blame, from not at all to best.
enum class Standing { Runtime, ThirdParty, UsersLibrary, UsersExecutable, UsersLine };

// What a frame's names say about it. Thousands of stacks share a frame, so this is worked out once.
struct JudgedFrame {
  const Frame* frame;
  std::string_view library, function;
  Standing standing;
  std::string_view library_product, function_product;
  const Framework* framework;  // by its function
  Compiler compiler;
  bool is_cuda_runtime, is_driver, is_graphics, is_backward;
  bool is_loader;  // the dynamic linker
  bool loads;      // that, an import, or GStreamer's search for plugins
};

JudgedFrame judge(const Frame& frame, const Symbols& symbols, StringId executable);

}  // namespace vramwhy
