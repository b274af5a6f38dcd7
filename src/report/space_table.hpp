#pragma once

#include "report/document.hpp"
#include "report/report.hpp"

namespace vramwhy {

// Groups a space's rows under labels that a user understands. Unless `everything` is set, small groups
// and sites are summed up so that it fits a screen.
document::Table space_table(const SpaceReport& space, const std::string& moment, bool everything);

// "local memory for kernel deblur", "cuDNN state" and so on.
std::string label_of(const RowKey& row);

}  // namespace vramwhy
