// Descriptors that pile up. They are counted from outside, so most have no site.
#include <fmt/format.h>

#include <cmath>

#include "attribution/code_origins.hpp"
#include "base/wording.hpp"
#include "diagnose/leak/thresholds.hpp"
#include "diagnose/leak/trend.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {

void open_descriptors(const Evidence& evidence, Findings& findings) {
  constexpr double kManyDescriptors = 32;  // a program has a few for each of its parts
  for (const auto& [key, history] : evidence.history.descriptors) {
    const std::vector<Rise> rises = rises_of(history, UINT64_MAX);
    if (rises.size() < surprising_steps(evidence.history.descriptors.size())) continue;
    const Trend trend(rises);
    const RowKey where = make_key({}, evidence.attribute(key.first), evidence.text(key.second));
    const double since =
        static_cast<double>(evidence.history.now.cpu_ns - trend.end().cpu_ns) - thresholds::kWindingDownCpuNs;
    const bool are_many = trend.total().count >= kManyDescriptors,
               are_large = trend.total().bytes >= thresholds::kNotableBytes;
    if ((!are_many && !are_large) ||
        since > thresholds::kQuietShare * static_cast<double>(trend.end().cpu_ns - trend.start().cpu_ns) ||
        (key.first != 0 && leaks_at(findings, where.site)))
      continue;
    // A server's connections and a linker's inputs rise too, so only harm makes it a leak.
    const uint64_t limit = evidence.process.facts().counts.descriptor_limit;
    const double room = static_cast<double>(limit) - history.now.count;
    const bool harms = are_many && (are_large || (limit != 0 && room < history.now.count));
    // The GPU's driver keeps some for each context and object, and those have findings of their own.
    if (!harms && is_nvidia_device(evidence.text(key.second))) continue;
    Finding& finding = findings.emplace_back(
        evidence.finding(Rule::OpenDescriptors, harms ? Verdict::Leak : Verdict::Inconclusive, kHost,
                         {where, std::llround(history.now.bytes)}));
    finding.count = std::llround(history.now.count);
    finding.bytes_per_second = trend.rate(&Amount::bytes, seconds_at);
    finding.objects_per_second = trend.rate(&Amount::count, seconds_at).value;
    finding.summary = fmt::format("{} still open{}", count_text(finding.count, "descriptor"),
                                  limit == 0 ? ""
                                             : fmt::format(", of the {} that `ulimit -n` allows",
                                                           grouped(static_cast<int64_t>(limit))));
    finding.fix = are_many ? "Close each one, on error paths too. `ls -l /proc/PID/fd` lists them."
                           : "A file in memory keeps growing. Truncate it, or write it to a disk.";
  }
}

}  // namespace vramwhy::rules
