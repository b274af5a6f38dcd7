#pragma once

#include <string>

namespace vramwhy {

// A symbol as people say it: qualified, without return type, template arguments or parameters.
std::string short_name(const std::string& symbol);

// What the variants of one kernel have in common: a template's name, or the start of a generated one.
std::string family_of_kernel(std::string_view symbol);

}  // namespace vramwhy
