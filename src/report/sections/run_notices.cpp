#include "report/sections/run_notices.hpp"

#include <fmt/format.h>

#include <csignal>
#include <utility>

#include "analysis/rows/labels.hpp"
#include "report/sections/finding_notices.hpp"

namespace vramwhy {
namespace {

std::string ending_text(const ProcessReport& process) {
  if (process.end == EndReason::Replaced) return "executed another program";
  if (process.end == EndReason::Detached) return "was left running";
  if (process.live) return "is still running";
  if (!process.exit) return process.end == EndReason::Died ? "ended" : "was still running";
  switch (process.exit->signal) {
    case 0:
      return process.exit->code == 0 ? "exited" : fmt::format("exited with status {}", process.exit->code);
    case SIGABRT:
      return "aborted";
    case SIGSEGV:
      return "crashed (SIGSEGV)";
    case SIGINT:
      return "was interrupted (SIGINT)";
    case SIGTERM:
      return "was terminated (SIGTERM)";
    case SIGKILL:
      return "was killed (SIGKILL)";
    default:
      return fmt::format("was ended by signal {}", process.exit->signal);
  }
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

}  // namespace

std::string headline(const ProcessReport& process) {
  return fmt::format("{} ({}pid {}) {} after {}{}", command_text(process.command),
                     process.rank ? fmt::format("rank {}, ", *process.rank) : "", process.pid,
                     ending_text(process), duration_text(static_cast<double>(process.duration_ns) / 1e9),
                     process.loop.iterations == 0 ? "" : ", " + loop_text(process.loop));
}

document::Notice failures_notice(const ProcessReport& process, bool everything) {
  document::Notice notice{"FAILED"};
  for (const FailureReport& failure : process.failures) {
    if (everything || (!failure.out_of_memory && !failure.is_probe))
      notice.lines.push_back(failure_text(failure));
  }
  return notice;
}

document::Notice survivors_notice(const Report& report) {
  document::Notice notice{"STILL RUNNING"};
  for (const ProcessReport& process : report.processes) {
    if (process.end != EndReason::Survived) continue;
    notice.lines.push_back(fmt::format("{} (pid {}) outlived the command{}", command_text(process.command),
                                       process.pid, process.uses_a_gpu() ? ", and still holds the GPU" : ""));
  }
  return notice;
}

document::Notice blind_spots_notice(const Report& report, std::optional<uint64_t> only_detail_of) {
  document::Notice notice{"NOT SEEN"};
  std::map<std::pair<std::string, std::string>, uint64_t> counts;
  for (const BlindSpot& spot : report.blind_spots) ++counts[{spot.what, spot.why}];
  for (const BlindSpot& spot : report.blind_spots) {
    if (!spot.hides_memory && only_detail_of.value_or(spot.pid) != spot.pid) continue;
    const uint64_t count = std::exchange(counts[{spot.what, spot.why}], 0);
    const std::string whose = count > 1 ? fmt::format(" (pid {} and {} more)", spot.pid, count - 1)
                              : report.processes.size() > 1 ? fmt::format(" (pid {})", spot.pid)
                                                            : "";
    if (count != 0) notice.lines.push_back(fmt::format("{}{}: {}", spot.what, whose, spot.why));
  }
  return notice;
}

std::string tree_text(const Report& report) {
  if (report.processes.size() < 2 || report.processes.front().trace != report.processes.back().trace)
    return "";
  std::vector<std::string> peaks;
  for (const auto& [space, bytes] : report.tree_peaks)
    peaks.push_back(fmt::format("{} {}", space_text(space), size_text(bytes)));
  return fmt::format("All {} processes at their joint peak, a shared page counted once: {}.",
                     report.processes.size(), fmt::join(peaks, ", "));
}

}  // namespace vramwhy
