#include "report/report.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <atomic>
#include <thread>

#include "analysis/workers.hpp"
#include "base/error.hpp"
#include "report/blind_spots.hpp"
#include "report/sections/ranks.hpp"
#include "report/source_lines.hpp"
#include "report/timeline/timeline_builder.hpp"
#include "trace/rank.hpp"

namespace vramwhy {
namespace {

SpaceReport report_space(const ProcessLedger& process, uint64_t key, const Breakdown& breakdown,
                         const Symbols& symbols) {
  SpaceReport space{breakdown, process.space_of(key)};
  if (key == kHost) return space;
  const Gpu& gpu = process.gpus().all().at(key);
  if (const GpuTable::Model* model = process.gpus().model_of(key)) space.model = symbols.text(model->name);
  if (gpu.cuda) space.cuda_ordinal = gpu.cuda->ordinal;
  space.readings = gpu.readings;
  space.meter = gpu.worst;
  space.on_jetson = process.is_nvmap(key);
  space.from_driver = process.decodes_driver(key);
  return space;
}

std::vector<FailureReport> report_failures(const ProcessLedger& process, StackAttributor& attributor) {
  std::vector<FailureReport> failures;
  for (const auto& [key, calls] : process.failures()) {
    const Attribution& caller = attributor.attribute(calls.stack, process.facts().executable);
    const RowKey where = make_key({}, caller, attributor.symbols().text(calls.call));
    const event::Failure& last = calls.last;
    // Runtimes release in vain at exit, once the driver has shut down (CUDA_ERROR_DEINITIALIZED).
    constexpr uint64_t kDriverShutDown = 4;
    if (last.of_release != 0 && last.status == kDriverShutDown) continue;
    failures.push_back({where.call, last.status, last.bytes, calls.count, last.of_release != 0,
                        last.out_of_memory != 0, where.site, calls.was_retried && !caller.is_direct()});
  }
  return failures;
}

std::vector<HeldObjects> report_objects(const ProcessLedger& process, StackAttributor& attributor) {
  std::map<std::pair<ObjectKind, RowKey>, HeldObjects> held;
  for (const auto& [key, object] : process.objects().all()) {
    RowKey where = make_key({}, attributor.attribute(object.stack, process.facts().executable),
                            attributor.symbols().text(object.call));
    if (object.code_owner != 0) where.owner = file_name(attributor.symbols().text(object.code_owner));
    HeldObjects& objects = held[{object.kind, where}];
    objects = {std::string(name_of(object.kind)), where.call, where.owner, where.site, objects.count + 1,
               objects.bytes + object.bytes};
  }
  std::vector<HeldObjects> result;
  result.reserve(held.size());
  for (auto& [key, objects] : held) result.push_back(std::move(objects));
  return result;
}

std::map<std::string, std::string> libraries_of(const ProcessFacts& facts, const Symbols& symbols) {
  std::map<std::string, std::string> libraries;
  for (const auto& [start, library] : facts.libraries) {
    const std::string path(symbols.text(library.path));
    if (library.path == facts.executable || path.find('/') == std::string::npos ||
        file_name(path).starts_with("libvramwhy"))
      continue;
    const std::string file =
        facts.library_files.contains(path) ? facts.library_files.at(path) : std::string(file_name(path));
    const auto& id = library.load.build_id;
    libraries[file.substr(0, file.find(".so"))] =
        fmt::format("{} (build {:02x}{:02x}{:02x}{:02x})", file, id[0], id[1], id[2], id[3]);
  }
  return libraries;
}

std::optional<uint64_t> rank_of(const ProcessFacts& facts) {
  for (const char* name : kRankVariables) {
    const std::string value = facts.variable(name);
    if (!value.empty() && value.find_first_not_of("0123456789") == std::string::npos)
      return std::strtoull(value.c_str(), nullptr, 10);
  }
  return std::nullopt;
}

ProcessReport report_process(const TraceIndex& index, ImageId image, const std::string& name,
                             const ProcessDiagnosis& diagnosis) {
  const ProcessLedger& process = index.at_end()[image];
  const ProcessFacts& facts = process.facts();
  ProcessReport entry{name,
                      facts.pid,
                      facts.parent_pid,
                      facts.command,
                      facts.driver_version,
                      facts.last_ns - facts.start_ns,
                      facts.end,
                      facts.exit};
  entry.failures = report_failures(process, index.attributor());
  entry.objects = report_objects(process, index.attributor());
  for (const auto& [id, element] : process.pipeline()) entry.elements.push_back(element);
  entry.attached = facts.attached;
  entry.rank = rank_of(facts);
  entry.worker_name = worker_name_of(index, image);
  entry.live = index.trace().is_live() && !facts.end;
  entry.savings = diagnosis.savings;
  entry.predictions = diagnosis.predictions;
  entry.settled_bytes = diagnosis.settled_bytes;
  entry.code = diagnosis.code;
  entry.compilations = diagnosis.compilations;
  entry.eager_loading = facts.eager_loading;
  entry.loop = diagnosis.loop;
  entry.sensitivity = diagnosis.sensitivity;
  entry.loaded = diagnosis.loaded;
  entry.incomplete = facts.lost_events != 0 || !facts.unrecorded.empty() || !facts.blind_spots.empty();
  entry.high_water_bytes = process.host() ? process.host()->reading.high_water_bytes : 0;
  entry.environment = facts.environment;
  entry.environment.erase("NVTX_INJECTION64_PATH");
  entry.libraries = libraries_of(facts, index.trace().symbols());
  return entry;
}

// The host's and then the integrated GPUs', at one moment. Empty if there are none.
std::vector<SnapshotKey> unified_keys(const TraceIndex& index, ImageId image, const TimeSelector& moment,
                                      const std::vector<SnapshotKey>& chosen) {
  uint64_t event = index.landmarks(image).unified_peak.first;
  if (event != 0 && !moment.is_peak()) {
    const auto found = std::find_if(chosen.begin(), chosen.end(),
                                    [&](const SnapshotKey& next) { return next.image == image; });
    event = found == chosen.end() ? 0 : found->event;
  }
  if (event == 0) return {};
  std::vector<SnapshotKey> keys{{event, image, kHost}};
  for (const uint64_t gpu : index.at_end()[image].integrated_gpus()) keys.push_back({event, image, gpu});
  return keys;
}

// Its meter is the last GPU's: RM's, where nvmap is there too.
SpaceReport report_unified(const TraceIndex& index, const std::vector<SnapshotKey>& keys,
                           const Snapshots& breakdowns) {
  std::vector<const Breakdown*> parts;
  parts.reserve(keys.size());
  for (const SnapshotKey& key : keys) parts.push_back(&breakdowns.at(key));
  const ProcessLedger& process = index.at_end()[keys.back().image];
  SpaceReport space = report_space(process, keys.back().space, unify(parts), index.trace().symbols());
  space.name = {Space::Kind::Unified};
  space.peak_bytes = index.landmarks(keys.back().image).unified_peak.second;
  space.capacity_bytes = process.capacity_of(kHost);
  return space;
}

void add_pool_spots(const ProcessReport& process, std::vector<BlindSpot>& spots) {
  for (const SpaceReport& space : process.spaces) {
    for (const PoolUse& pool : space.pools) {
      if (!pool.live_bytes)
        spots.push_back({process.pid, fmt::format("the contents of {}'s pool", pool.name),
                         "it reports no blocks to vramwhy", false});
    }
    if (std::ranges::find(space.rows, RowKind::DeviceHeap, &Row::kind) != space.rows.end()) {
      spots.push_back(
          {process.pid, "the contents of the device heap",
           "kernels that call malloc allocate there, so their leaks and failed requests are not found",
           false});
    }
  }
}

Report report_index(const TraceIndex& index, const std::string& path, const TimeSelector& moment,
                    const Suppressions& suppressions, Scope scope, TimelineBuilder* charts) {
  Report report{moment.text};
  const TraceReader& trace = index.trace();
  report.live = trace.is_live();
  const auto& processes = index.at_end();
  const std::vector<SnapshotKey> chosen = index.snapshot_keys(moment);
  std::vector<SnapshotKey> wanted = chosen;
  std::vector<std::vector<Stage>> stages(processes.size());
  for (ImageId image = 0; image < processes.size(); ++image) {
    if (scope == Scope::WholeRun)
      stages[image] = find_stages(index, image, Iterations::marked(index.landmarks(image), trace.symbols()));
    add_snapshot_keys(index, image, stages[image], wanted);
    for (const SnapshotKey& key : unified_keys(index, image, moment, chosen)) wanted.push_back(key);
  }
  Snapshots breakdowns(index);
  breakdowns.want(wanted);
  want_evidence(index, breakdowns, scope);
  if (charts != nullptr) charts->want(index, moment, breakdowns);
  breakdowns.take();
  const std::vector<ProcessDiagnosis> diagnoses = diagnose(index, breakdowns, scope);
  std::vector<MemoryTimeline> timelines =
      charts != nullptr ? charts->finish(index) : std::vector<MemoryTimeline>(processes.size());
  const uint64_t first_pid = processes.size() == 0 ? 0 : processes[0].facts().pid;
  if (!trace.damage().empty())
    report.blind_spots.push_back({first_pid, "the rest of the run", trace.damage()});
  if (report.live)
    report.blind_spots.push_back(
        {first_pid, "the rest of the run", "the trace is still being written", false});
  for (ImageId image = 0; image < processes.size(); ++image) {
    const ProcessLedger& process = processes[image];
    // A shell or launcher that became the real program is not worth a mention.
    if (process.facts().end == EndReason::Replaced && !process.facts().attached &&
        process.gpus().all().empty() && diagnoses[image].findings.empty())
      continue;
    ProcessReport entry = report_process(index, image, path, diagnoses[image]);
    const auto by_image = [](const SnapshotKey& a, const SnapshotKey& b) { return a.image < b.image; };
    for (auto [next, end] = std::equal_range(chosen.begin(), chosen.end(), SnapshotKey{0, image}, by_image);
         next != end; ++next) {
      if (next->space == kHost && !breakdowns.at(*next).host) continue;  // it had not been read yet
      entry.spaces.push_back(report_space(process, next->space, breakdowns.at(*next), trace.symbols()));
      entry.spaces.back().peak_bytes = index.landmarks(image).peaks.by_space().at(next->space).height[0];
      uint64_t& tree_peak = report.tree_peaks[entry.spaces.back().name];
      // The host's is a sum of shares, which leaves out part of what a process shares with strangers.
      tree_peak =
          std::max({tree_peak, entry.spaces.back().peak_bytes,
                    index.tree_peaks().contains(next->space) ? index.tree_peaks().at(next->space) : 0});
    }
    std::sort(entry.spaces.begin(), entry.spaces.end(),
              [](const auto& a, const auto& b) { return a.name < b.name; });
    if (const auto both = unified_keys(index, image, moment, chosen); both.size() > 1)
      entry.unified = report_unified(index, both, breakdowns);
    measure_stages(index, image, breakdowns, stages[image]);
    entry.timeline = std::move(timelines[image]);
    entry.stages = std::move(stages[image]);
    for (Finding finding : diagnoses[image].findings) {
      finding.process = report.processes.size();
      if (!suppressions.covers(finding)) {
        finding.source_line = read_source_line(finding.site, path);
        report.findings.push_back(std::move(finding));
      } else if (finding.verdict == Verdict::Leak) {
        ++entry.suppressed_leaks;
      }
    }
    add_pool_spots(entry, report.blind_spots);
    report.processes.push_back(std::move(entry));
    add_blind_spots(process, trace.symbols(), process.facts().pid == first_pid, report.blind_spots);
  }
  return report;
}

Report report_trace(const std::string& path, const TimeSelector& moment, const Suppressions& suppressions,
                    bool with_timelines) {
  TimelineBuilder builder;
  TimelineBuilder* charts = with_timelines ? &builder : nullptr;
  const TraceIndex index(path, moment.respelled(), charts);
  return report_index(index, path, index.has_mark(moment.text) ? moment : moment.respelled(), suppressions,
                      Scope::WholeRun, charts);
}

void merge(Report& whole, Report part) {
  whole.live = whole.live || part.live;
  for (Finding& finding : part.findings) finding.process += whole.processes.size();
  std::ranges::move(part.findings, std::back_inserter(whole.findings));
  std::ranges::move(part.processes, std::back_inserter(whole.processes));
  std::ranges::move(part.blind_spots, std::back_inserter(whole.blind_spots));
  for (const auto& [space, bytes] : part.tree_peaks)
    whole.tree_peaks[space] = std::max(whole.tree_peaks[space], bytes);
}

// Of many traces, only those that will be shown are worth a second reading.
void add_timelines(Report& report, const TimeSelector& moment, const Suppressions& suppressions) {
  std::set<std::string> charted;
  for (const ProcessReport* shown : choose_processes(report, false)) {
    if (!charted.insert(shown->trace).second) continue;
    for (ProcessReport& again : report_trace(shown->trace, moment, suppressions, true).processes) {
      for (ProcessReport& process : report.processes) {
        if (process.trace == again.trace && process.pid == again.pid && process.command == again.command)
          process.timeline = again.timeline;
      }
    }
  }
}

}  // namespace

uint64_t ProcessReport::peak_bytes() const {
  uint64_t sum = 0;
  for (const SpaceReport& space : spaces) sum += space.peak_bytes;
  return sum;
}

Report LiveReport::refresh(const Suppressions& suppressions) {
  index_.update();
  Report report = report_index(index_, path_, TimeSelector("end"), suppressions,
                               index_.trace().is_live() ? Scope::Present : Scope::WholeRun, nullptr);
  rank(report.findings);
  return report;
}

Report make_report(const std::vector<std::string>& paths, const TimeSelector& moment,
                   const Suppressions& suppressions, const ReportExtras& extras) {
  constexpr size_t kMostThreads = 32, kMostChartedTraces = 16;
  const bool charts_all = extras.timelines && paths.size() <= kMostChartedTraces;
  std::vector<Report> parts(paths.size());
  std::vector<std::exception_ptr> errors(paths.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < paths.size(); i = next++) {
      try {
        parts[i] = report_trace(paths[i], moment, suppressions, charts_all);
      } catch (...) {
        errors[i] = std::current_exception();
        next = paths.size();
      }
      if (extras.on_trace_read) extras.on_trace_read();
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 <
           std::min({paths.size(), kMostThreads, size_t{std::thread::hardware_concurrency()}}))
      helpers.emplace_back(work);
    work();
  }
  Report report{parts.empty() ? moment.text : parts.front().moment};
  for (size_t i = 0; i < paths.size(); ++i) {
    if (errors[i]) std::rethrow_exception(errors[i]);
    merge(report, std::move(parts[i]));
  }
  rank(report.findings);
  if (extras.timelines && !charts_all) add_timelines(report, moment, suppressions);
  return report;
}

}  // namespace vramwhy
