#pragma once

#include "report/formats/document.hpp"
#include "report/report.hpp"

// What a report says about a run, apart from its findings and tables. A notice may have no lines.
namespace vramwhy {

// "python train.py (pid 7) exited after 26 s, 400 iterations of train.py:52"
std::string headline(const ProcessReport& process);

document::Notice failures_notice(const ProcessReport& process, bool everything);
document::Notice survivors_notice(const Report& report);
// With a pid, it leaves out those of other processes that hide no memory.
document::Notice blind_spots_notice(const Report& report, std::optional<uint64_t> only_detail_of = {});

// Empty unless the report is of one run with several processes.
std::string tree_text(const Report& report);

}  // namespace vramwhy
