#include "report/compose.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/space_table.hpp"
#include "report/wording.hpp"

namespace vramwhy {
namespace {

using document::Document;
using document::Notice;

constexpr size_t kMostNoticeLines = 5;

void add_notice(Document& document, Notice notice, bool everything) {
  if (notice.lines.empty()) return;
  if (!everything && notice.lines.size() > kMostNoticeLines + 1) {
    const size_t hidden = notice.lines.size() - kMostNoticeLines;
    notice.lines.resize(kMostNoticeLines);
    notice.lines.push_back(fmt::format("and {} more; see --all", hidden));
  }
  document.emplace_back(std::move(notice));
}

std::string failure_text(const FailureReport& failure) {
  const std::string times =
      failure.count == 1 ? "" : fmt::format(", {} times", grouped(static_cast<int64_t>(failure.count)));
  const std::string origin = origin_text(failure.call, failure.site);
  if (!failure.out_of_memory)
    return fmt::format("{}: error {}{}{}", origin, failure.status, times,
                       failure.of_release ? "; nothing was released" : "");
  return fmt::format("{}: out of memory{}{}", origin,
                     failure.bytes == 0 ? "" : " for " + size_text(static_cast<double>(failure.bytes)),
                     times);
}

void add_process(Document& document, const ProcessReport& process, const std::string& moment,
                 bool everything) {
  document.emplace_back(document::Heading{headline(process)});
  Notice failures{"FAILED"};
  for (const FailureReport& failure : process.failures) failures.lines.push_back(failure_text(failure));
  add_notice(document, failures, everything);
  for (const SpaceReport& space : process.spaces)
    document.emplace_back(space_table(space, moment, everything));
}

bool uses_a_gpu(const ProcessReport& process) { return !process.spaces.empty(); }

}  // namespace

Document compose(const Report& report, bool everything) {
  Document document;
  Notice others{"ALSO RAN"};
  Notice survivors{"STILL RUNNING"};
  for (const ProcessReport& process : report.processes) {
    if (process.end == EndReason::Survived) {
      survivors.lines.push_back(fmt::format("{} (pid {}) outlived the command{}",
                                            command_text(process.command), process.pid,
                                            uses_a_gpu(process) ? ", and still holds the GPU" : ""));
    }
    if (everything || uses_a_gpu(process) || &process == &report.processes.front()) {
      add_process(document, process, report.moment, everything);
    } else if (process.end != EndReason::Survived) {
      others.lines.push_back(headline(process));
    }
  }
  if (std::none_of(report.processes.begin(), report.processes.end(), uses_a_gpu)) {
    document.emplace_back(document::Paragraph{"No GPU memory was seen."});
  }
  add_notice(document, others, everything);
  add_notice(document, survivors, everything);

  Notice unseen{"NOT SEEN"};
  for (const BlindSpot& spot : report.blind_spots) {
    unseen.lines.push_back(fmt::format("{}{}: {}", spot.what,
                                       report.processes.size() > 1 ? fmt::format(" (pid {})", spot.pid) : "",
                                       spot.why));
  }
  add_notice(document, unseen, everything);
  return document;
}

}  // namespace vramwhy
