#pragma once

#include <string_view>

#include "trace/kinds.hpp"

namespace vramwhy::recorder {

void write_mark(MarkSource source, MarkPhase phase, std::string_view label);

}  // namespace vramwhy::recorder
