#include "report/report.hpp"

#include <fmt/core.h>

#include "report/blind_spots.hpp"

namespace vramwhy {
namespace {

SpaceReport report_gpu(const ProcessLedger& process, uint64_t key, Breakdown breakdown,
                       const Symbols& symbols) {
  const Gpu& gpu = process.gpus().all().at(key);
  SpaceReport space{std::move(breakdown), fmt::format("gpu:{}", process.gpus().index_of(key))};
  if (const GpuTable::Model* model = process.gpus().model_of(key)) space.model = symbols.text(model->name);
  if (gpu.cuda) space.cuda_ordinal = gpu.cuda->ordinal;
  space.readings = gpu.readings;
  space.meter = gpu.worst;
  space.from_backing = process.has_backing();
  return space;
}

std::vector<FailureReport> report_failures(const ProcessLedger& process, Blamer& blamer) {
  std::vector<FailureReport> failures;
  for (const auto& [key, calls] : process.failures()) {
    const RowKey where = make_key({}, blamer.blame(calls.stack, process.facts().executable),
                                  blamer.symbols().text(calls.call));
    const event::Failure& last = calls.last;
    // Runtimes release in vain at exit, once the driver has shut down (CUDA_ERROR_DEINITIALIZED).
    constexpr uint64_t kDriverShutDown = 4;
    if (last.of_release != 0 && last.status == kDriverShutDown) continue;
    failures.push_back({where.call, last.status, last.bytes, calls.count, last.of_release != 0,
                        last.out_of_memory != 0, where.site});
  }
  return failures;
}

std::vector<HeldObjects> report_objects(const ProcessLedger& process, Blamer& blamer) {
  std::map<std::pair<ObjectKind, RowKey>, HeldObjects> held;
  for (const auto& [key, object] : process.objects().all()) {
    RowKey where = make_key({}, blamer.blame(object.stack, process.facts().executable),
                            blamer.symbols().text(object.call));
    if (object.code_owner != 0) where.owner = file_name(blamer.symbols().text(object.code_owner));
    HeldObjects& objects = held[{object.kind, where}];
    objects = {std::string(name_of(object.kind)), where.call, where.owner, where.site, objects.count + 1,
               objects.bytes + object.bytes};
  }
  std::vector<HeldObjects> result;
  result.reserve(held.size());
  for (auto& [key, objects] : held) result.push_back(std::move(objects));
  return result;
}

}  // namespace

void add_to_report(Report& report, const Trace& trace, const std::string& name, const Moment& moment) {
  const Survey survey(trace);
  Blamer blamer(trace.symbols());
  std::map<SpaceId, Breakdown> breakdowns = survey.break_down(moment, blamer);
  report.moment = moment.text;

  const auto& processes = survey.at_end().processes();
  if (!trace.damage().empty()) {
    report.blind_spots.push_back(
        {processes.empty() ? 0 : processes.front().facts().pid, "the rest of the run", trace.damage()});
  }
  for (ImageId image = 0; image < processes.size(); ++image) {
    const ProcessLedger& process = processes[image];
    const ProcessFacts& facts = process.facts();
    // A shell or launcher that became the real program is not worth a mention.
    if (facts.end == EndReason::Replaced && process.gpus().all().empty()) continue;

    ProcessReport& entry = report.processes.emplace_back(
        ProcessReport{name, facts.pid, facts.parent_pid, facts.command, facts.driver_version,
                      facts.last_ns - facts.start_ns, facts.end, facts.exit});
    for (const auto& [key, peak] : survey.peaks(image).by_space()) {
      const auto breakdown = breakdowns.find({image, key});
      if (breakdown == breakdowns.end()) continue;
      entry.spaces.push_back(report_gpu(process, key, std::move(breakdown->second), trace.symbols()));
      entry.spaces.back().peak_bytes = peak.height[0];
    }
    entry.failures = report_failures(process, blamer);
    entry.objects = report_objects(process, blamer);
    add_blind_spots(process, report.blind_spots);
  }
}

}  // namespace vramwhy
