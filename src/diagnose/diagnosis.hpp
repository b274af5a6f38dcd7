#pragma once

#include "diagnose/growth.hpp"
#include "diagnose/savings.hpp"

namespace vramwhy {

struct ProcessDiagnosis {
  Iterations iterations;
  Sensitivity sensitivity;
  std::vector<Finding> findings;
  std::vector<CodeCost> code;
  std::vector<CompileCost> compilations;
  std::vector<Saving> savings;
  uint64_t settled_bytes;  // RSS when its work was done
};

// By ImageId. Findings cover the whole run.
std::vector<ProcessDiagnosis> diagnose(const Survey& survey);

// Leaks, then what ended a program, then what may be a leak, then the rest; each by size.
void rank(std::vector<Finding>& findings);

}  // namespace vramwhy
