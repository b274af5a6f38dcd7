#pragma once

#include "analysis/trace_index.hpp"

namespace vramwhy {

// "DataLoader worker" or "forked worker". Empty for any other process.
std::string_view worker_name_of(const TraceIndex& index, ImageId image);

}  // namespace vramwhy
