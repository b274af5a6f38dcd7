#pragma once

#include "report/report.hpp"

namespace vramwhy {

// The fields are a promise to other programs: see docs/json.md.
std::string as_json(const Report& report);

}  // namespace vramwhy
