#pragma once

#include <string_view>
#include <vector>

namespace vramwhy {

// What a library keeps by design. Most are bounded, and only look like a leak while they fill.
struct KnownCache {
  std::string_view function;  // part of a function's name on the stack or, if it starts with '/', of a file's
  std::string_view name, setting;
  bool holds_blocks = false;     // else a pool's blocks only pass through that function
  bool enlarges_blocks = false;  // it has a fixed number of them
  bool is_unbounded = false;     // it is a leak, and `setting` is the whole fix
};

// What the GPU buffers that a function takes are for.
struct Purpose {
  std::string_view function;  // the start of its name, or its whole file. The innermost on a stack counts.
  std::string_view name, setting;
};

// All that reports know about a framework. Each has one file in frameworks/, which the build collects.
struct Framework {
  using Patterns = std::vector<std::string_view>;

  std::string_view name;
  Patterns libraries;                     // parts of the paths of those that take its pool's segments
  std::string_view function;              // or part of a name on that stack, for a header-only pool
  std::string_view blocks = "blocks";     // what it calls the pieces
  std::string_view setting = "its size";  // what bounds the pool
  std::string_view advice = "Make the pool smaller, or let it give back what it does not use.";
  bool returns_segments = false;              // on request, if they are wholly free
  std::string_view live_call, reserved_call;  // how it reports those two figures itself
  std::string_view kept_advice =
      "Something keeps the arrays that this line makes, or views of them. Drop them, or copy them to the "
      "host.";
  Patterns own_libraries;  // the starts of its libraries' names, wherever they lie
  Patterns own_sources;    // parts of the paths of its headers and generated code
  std::vector<Purpose> purposes;
  std::string_view operators;     // the namespace whose names are those of its Python functions
  std::string_view backward;      // the function that runs its backward pass
  std::string_view model_call;    // the Python function through which a model and each of its layers run
  std::string_view memory_query;  // its Python function that asks for free memory
  bool rounds_pinned = false;     // it caches pinned buffers, in powers of two
  std::string_view cap;           // the call that limits its pool
  KnownCache autotuning;          // where it takes a workspace to time its algorithms
  std::vector<KnownCache> caches;
  std::string_view worker_source, worker_name;  // part of the path of its worker processes' loop; their name
};

const std::vector<Framework>& all_frameworks();

// A pool that has no description gets a general one.
const Framework& describe_pool(std::string_view name);

// Each is null if there is no such framework. The first two find the keeper of a pool.
const Framework* framework_of_library(std::string_view path);
const Framework* framework_of_function(std::string_view function);
const Framework* framework_owning(std::string_view library);

bool is_framework_source(std::string_view path);
// "DataLoader worker", for the file of such a process's loop. Empty for any other.
std::string_view worker_name_of(std::string_view path);
const Purpose* purpose_of(std::string_view function, std::string_view file);
bool runs_backward_pass(std::string_view function);
bool is_memory_query(std::string_view function);
// "conv2d" for the function that implements it. Empty for any other.
std::string_view operator_of(std::string_view function);

}  // namespace vramwhy
