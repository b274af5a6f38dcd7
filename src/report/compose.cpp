#include "report/compose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "ledger/wording.hpp"
#include "report/code_table.hpp"
#include "report/element_table.hpp"
#include "report/finding_notices.hpp"
#include "report/space_table.hpp"
#include "report/stage_table.hpp"

namespace vramwhy {
namespace {

using document::Document;
using document::Notice;

constexpr size_t kMostNoticeLines = 4, kMostFindings = 3, kMostProcesses = 4;

std::string ending_text(const ProcessReport& process) {
  if (process.end == EndReason::Replaced) return "executed another program";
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

std::string headline(const ProcessReport& process) {
  return fmt::format("{} (pid {}) {} after {}{}", command_text(process.command), process.pid,
                     ending_text(process), duration_text(static_cast<double>(process.duration_ns) / 1e9),
                     process.iterations == 0 ? "" : ", " + count_text(process.iterations, "iteration"));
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

class Composer {
 public:
  Composer(const Report& report, bool everything) : report_(report), everything_(everything) {}

  Document compose() {
    const std::vector<const ProcessReport*> shown = choose_processes();
    Notice others{"ALSO RAN"};
    Notice survivors{"STILL RUNNING"};
    for (const ProcessReport& process : report_.processes) {
      if (process.end == EndReason::Survived) {
        survivors.lines.push_back(fmt::format("{} (pid {}) outlived the command{}",
                                              command_text(process.command), process.pid,
                                              process.uses_a_gpu() ? ", and still holds the GPU" : ""));
      }
      if (std::find(shown.begin(), shown.end(), &process) != shown.end()) {
        add_process(process);
      } else if (process.end != EndReason::Survived) {
        others.lines.push_back(headline(process));
      }
    }
    add_notice(others);
    add_notice(survivors);
    add_tree();
    add_blind_spots();
    return std::move(document_);
  }

 private:
  [[nodiscard]] std::vector<const Finding*> findings_of(const ProcessReport& process, bool urgent) const {
    std::vector<const Finding*> findings;
    for (const Finding& finding : report_.findings) {
      if (finding.process == static_cast<size_t>(&process - report_.processes.data()) &&
          is_urgent(finding) == urgent)
        findings.push_back(&finding);
    }
    return findings;
  }

  // Those with something wrong, those on a GPU, and the largest.
  [[nodiscard]] std::vector<const ProcessReport*> choose_processes() const {
    std::vector<const ProcessReport*> chosen;
    for (const ProcessReport& process : report_.processes) chosen.push_back(&process);
    if (everything_ || chosen.empty()) return chosen;
    const auto interest = [&](const ProcessReport* process) {
      return std::tuple(!findings_of(*process, true).empty(), process->uses_a_gpu(), process->peak_bytes());
    };
    std::stable_sort(chosen.begin(), chosen.end(),
                     [&](const auto* a, const auto* b) { return interest(a) > interest(b); });
    const auto dull = std::find_if(chosen.begin() + 1, chosen.end(), [&](const ProcessReport* process) {
      return findings_of(*process, true).empty() && !process->uses_a_gpu();
    });
    chosen.erase(dull, chosen.end());
    chosen.resize(std::min(chosen.size(), kMostProcesses));
    return chosen;
  }

  void add_table(document::Table table) {
    if (!table.lines.empty()) document_.emplace_back(std::move(table));
  }

  void add_notice(Notice notice) {
    if (notice.lines.empty()) return;
    if (!everything_ && notice.lines.size() > kMostNoticeLines + 1) {
      const size_t hidden = notice.lines.size() - kMostNoticeLines;
      notice.lines.resize(kMostNoticeLines);
      notice.lines.push_back(fmt::format("and {} more; see --all", hidden));
    }
    document_.emplace_back(std::move(notice));
  }

  void add_findings(const std::vector<const Finding*>& findings, size_t most) {
    const size_t shown = everything_ ? findings.size() : std::min(findings.size(), most);
    for (size_t i = 0; i < shown; ++i) document_.emplace_back(notice_for(*findings[i]));
    if (shown < findings.size())
      document_.emplace_back(
          document::Paragraph{count_text(findings.size() - shown, "smaller finding") + ": see --all."});
  }

  void add_process(const ProcessReport& process) {
    document_.emplace_back(document::Heading{headline(process)});
    const std::vector<const Finding*> urgent = findings_of(process, true);
    add_findings(urgent, kMostFindings);
    const auto grows = [](const Finding* finding) {
      return !finding->ended_the_program && (finding->alarm.empty() || finding->verdict == Verdict::Leak);
    };
    if (std::none_of(urgent.begin(), urgent.end(), grows) && !process.spaces.empty()) {
      document_.emplace_back(document::Paragraph{no_leak_text(process)});
    }

    Notice failures{"FAILED"};
    for (const FailureReport& failure : process.failures) {
      if (!failure.out_of_memory || everything_) failures.lines.push_back(failure_text(failure));
    }
    add_notice(failures);
    if (process.unified)
      add_table(
          space_table(*process.unified, report_.moment, everything_ ? Detail::Everything : Detail::Normal));
    for (const SpaceReport& space : process.spaces) {
      if (process.unified && !everything_) break;
      const Detail detail = everything_                          ? Detail::Everything
                            : space.host && process.uses_a_gpu() ? Detail::Brief
                                                                 : Detail::Normal;
      document_.emplace_back(space_table(space, report_.moment, detail));
      for (const PoolUse& pool : space.pools)
        document_.emplace_back(document::Paragraph{pool_text(space, pool)});
    }
    add_table(element_table(process, everything_));
    add_table(code_table(process, everything_));
    add_notice(compilation_notice(process, everything_));
    add_table(stage_table(process.stages, everything_));
    add_findings(findings_of(process, false), urgent.empty() ? kMostFindings : 1);
    if (!process.savings.empty() && process.uses_a_gpu() && (urgent.empty() || everything_))
      document_.emplace_back(document::Paragraph{savings_text(process)});
  }

  void add_tree() {
    if (report_.processes.size() < 2) return;
    std::vector<std::string> peaks;
    for (const auto& [space, bytes] : report_.tree_peaks)
      peaks.push_back(fmt::format("{} {}", space_text(space), size_text(bytes)));
    document_.emplace_back(document::Paragraph{
        fmt::format("All {} processes at their joint peak, a shared page counted once: {}.",
                    report_.processes.size(), fmt::join(peaks, ", "))});
  }

  void add_blind_spots() {
    Notice unseen{"NOT SEEN"};
    for (const BlindSpot& spot : report_.blind_spots) {
      unseen.lines.push_back(
          fmt::format("{}{}: {}", spot.what,
                      report_.processes.size() > 1 ? fmt::format(" (pid {})", spot.pid) : "", spot.why));
    }
    add_notice(unseen);
  }

  const Report& report_;
  bool everything_;
  Document document_;
};

}  // namespace

Document compose(const Report& report, bool everything) { return Composer(report, everything).compose(); }

}  // namespace vramwhy
