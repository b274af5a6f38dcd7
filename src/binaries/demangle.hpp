#pragma once

#include <string>

namespace vramwhy {

// A symbol as people say it: qualified, without return type, template arguments or parameters.
std::string short_name(const std::string& symbol);

}  // namespace vramwhy
