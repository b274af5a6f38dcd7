#pragma once

#include <string>
#include <vector>

namespace vramwhy {

// Writes to `path`, or to stdout if it is empty. Throws Error on failure, and rather than replace one of
// the `inputs`.
void write_output(const std::string& text, const std::string& path, const std::vector<std::string>& inputs);

}  // namespace vramwhy
