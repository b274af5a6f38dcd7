#pragma once

#include "diagnose/evidence.hpp"

namespace vramwhy {

// The figures that remedies change.
enum class Figure { GpuPeak, HostPeak, HostSettled };

std::string_view name_of(Figure figure);

// What one remedy alone is expected to take off the figure that it is for.
struct Saving {
  Remedy remedy;
  Figure figure;
  uint64_t bytes;
};

// Those that would help, largest first. It also names them in the findings that they answer.
std::vector<Saving> predict_savings(const Evidence& evidence, std::vector<Finding>& findings);

}  // namespace vramwhy
