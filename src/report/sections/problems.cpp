#include "report/sections/problems.hpp"

#include "report/sections/finding_notices.hpp"

namespace vramwhy {

bool Problem::is_serious() const {
  constexpr uint64_t kLeastPart = 10;
  // A GPU's memory is scarce whatever the host holds.
  const ProcessReport& process = *processes.front();
  const auto gpu = std::ranges::find(process.spaces, finding->space, &SpaceReport::name);
  const uint64_t whole =
      finding->space.is_host() || gpu == process.spaces.end() ? process.peak_bytes() : gpu->peak_bytes;
  return is_urgent(*finding) || (finding->bytes + finding->bytes_elsewhere) * kLeastPart >= whole;
}

std::vector<Problem> problems_of(const Report& report) {
  std::vector<Problem> problems;
  std::map<std::tuple<Rule, Verdict, bool, Site, std::string, std::string>, size_t> indices;
  for (const Finding& finding : report.findings) {
    const ProcessReport* process = &report.processes[finding.process];
    const auto [entry, added] = indices.try_emplace(
        {finding.rule, finding.verdict, finding.space.is_host(), finding.site, finding.owner, finding.call},
        problems.size());
    // Two findings of one process differ in something else, such as their GPU.
    if (added || std::ranges::count(problems[entry->second].processes, process) != 0) {
      problems.push_back({&finding, {process}});
    } else {
      problems[entry->second].processes.push_back(process);
    }
  }
  return problems;
}

document::Notice notice_for(const Problem& problem, const Report& report) {
  document::Notice notice = notice_for(*problem.finding);
  if (problem.processes.size() > 1) {
    notice.fields.insert(notice.fields.begin(), {"in", "each of " + group_text(problem.processes) +
                                                           "; the figures are the largest's"});
  } else if (problem.processes.front() != &report.processes.front() || problem.processes.front()->rank) {
    notice.fields.insert(notice.fields.begin(), {"in", group_text(problem.processes)});
  }
  return notice;
}

}  // namespace vramwhy
