#pragma once

#include <string_view>

#include "trace/kinds.hpp"

// Whose code is it? These judge by paths and names alone, so they hold on any machine.
namespace vramwhy {

// Code that only passes a request on, and so neither owns memory nor is blamed for it: the C and C++
// runtimes, allocators, the CUDA driver and runtime, and the Python interpreter.
bool is_runtime_library(std::string_view path);

// Installed or vendor code, which can own memory but which the user does not edit.
bool is_third_party_library(std::string_view path);

// A header, generated stub or installed Python file that the user does not edit.
bool is_third_party_source(std::string_view path);
bool is_third_party_function(std::string_view function);

// A public function of the CUDA runtime, or one of its inner ones when it is linked statically.
bool is_cuda_runtime_function(std::string_view function);

// "cuDNN" for any of its libraries or functions, and so on. Empty for anything else.
std::string_view product_of_library(std::string_view path);
std::string_view product_of_function(std::string_view function);

// "jit(step)", which the recorder puts on the stack while a framework runs it.
inline bool is_compiled_function(std::string_view function) { return function.starts_with("jit("); }

// Whether a function's name says that its caller gets something to release: foo_open, cudnnCreate.
bool hands_something_over(std::string_view function);
bool takes_something_back(std::string_view function);

bool makes_gstreamer_buffers(std::string_view function);

Compiler compiler_of(std::string_view library, std::string_view function);

// A file of NVIDIA's drivers, on a desktop or a Jetson.
bool is_nvidia_device(std::string_view path);

// "camera" and so on, for the tag of an nvmap block. Empty for CUDA's, and for one that is not known.
std::string_view component_of_tag(uint64_t tag);

// A compiler or linker that frameworks run. It builds its result until it exits.
bool is_build_tool(std::string_view path);

// "the JVM", "Node" and so on, for the binary that maps such a heap. Otherwise empty.
std::string_view runtime_of_library(std::string_view path);

bool is_python_interpreter(std::string_view path);
bool is_allocator_library(std::string_view path);
bool is_graphics_library(std::string_view path);

}  // namespace vramwhy
