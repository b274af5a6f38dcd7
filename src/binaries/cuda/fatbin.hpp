#pragma once

#include <optional>

#include "binaries/cuda/code_image.hpp"

namespace vramwhy {

// The images of one module, of which the driver loads one. A bare cubin or PTX text is a module with one
// image.
struct Fatbin {
  std::vector<CodeImage> images;
  uint64_t stored_bytes = 0;
  bool relocatable = false;  // an input to device linking, which the driver never loads
  bool embedded = false;     // as plain data outside the usual sections, where cuobjdump does not look
};

// The fatbin, cubin or PTX text that `bytes` begin with, if any. Throws Damaged.
std::optional<Fatbin> read_module(Bytes bytes);

// Whether it begins like a module, or like a program, library, object or archive.
bool may_hold_code(Bytes file);

// All the modules of a file, in whichever section. What is wrong with the damaged ones is added to
// `problems`.
std::vector<Fatbin> find_modules(Bytes file, std::vector<std::string>& problems);

}  // namespace vramwhy
