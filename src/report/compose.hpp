#pragma once

#include "report/document.hpp"
#include "report/report.hpp"

namespace vramwhy {

// Words a report for people. Unless `everything` is set, it keeps to about a screen for each process.
document::Document compose(const Report& report, bool everything);

}  // namespace vramwhy
