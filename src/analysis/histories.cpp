#include "analysis/histories.hpp"

#include <cmath>

#include "trace/work_clock.hpp"

#include "base/match.hpp"

namespace vramwhy {
namespace {

// Otherwise the bytes are address space, or belong to a block or to another object.
bool has_own_bytes(const Allocation& object) {
  if (object.kind == ObjectKind::Mapping) return object.imported;
  return !object.reserved_only && object.kind != ObjectKind::AddressRange &&
         object.kind != ObjectKind::RegisteredBuffer && object.kind != ObjectKind::PhysicalMemory &&
         !is_of_other_api(object.kind);
}

// Nothing if the block's objects are followed instead. A use is settled only when its call ends, so those
// that can change are kept as one.
std::optional<DriverUse> followed_use(const Allocation& allocation) {
  if (allocation.kind != ObjectKind::DriverMemory) return DriverUse::Unknown;
  const DriverUse use = static_cast<const DriverAllocation&>(allocation).use;
  if (use == DriverUse::Buffers || use == DriverUse::Arrays || use == DriverUse::Pool) return std::nullopt;
  return use == DriverUse::Unknown || use == DriverUse::Library || use == DriverUse::Physical
             ? use
             : DriverUse::Context;
}

bool is_resize(std::string_view call) { return call.starts_with("realloc"); }

void note_releaser(History& history, StackId stack, double count) {
  constexpr size_t kMostReleasers = 4;
  auto known = std::ranges::find(history.releasers, stack, &std::pair<StackId, double>::first);
  if (known != history.releasers.end()) {
    known->second += count;
  } else if (stack != 0 && history.releasers.size() < kMostReleasers) {
    history.releasers.emplace_back(stack, count);
  }
}

}  // namespace

Moment ProcessHistory::moment_at(uint64_t work) const {
  const auto after = std::ranges::lower_bound(timeline, work, {}, &Moment::work);
  Moment moment = after == timeline.begin() ? Moment{} : *std::prev(after);
  moment.work = work;
  return moment;
}

Histories::Process& Histories::process_of(const Step& step) {
  if (processes_.size() <= step.image) processes_.resize(step.image + 1);
  std::unique_ptr<Process>& process = processes_[step.image];
  if (!process) process = std::make_unique<Process>();
  return *process;
}

History* Histories::find(const Step& step, StackId stack, ObjectKind kind, uint64_t gpu, DriverUse use,
                         StringId call, bool adds) {
  Process& process = process_of(step);
  const bool on_host =
      kind == ObjectKind::PinnedBuffer || kind == ObjectKind::RegisteredBuffer || gpu == kNoGpu;
  const uint64_t space = on_host ? kHost : gpu;
  History* found = nullptr;
  for (auto [next, end] = process.by_stack.equal_range(stack); next != end; ++next) {
    const History& other = *next->second;
    // A script's line has one stack for an item and for the list that grows to take it.
    if (std::tie(other.kind, other.space, other.use) == std::tie(kind, space, use) &&
        (other.call == call || is_resize(symbols_.text(other.call)) == is_resize(symbols_.text(call))))
      found = next->second;
  }
  if (!adds) return found;
  if (found == nullptr) {
    found =
        &process.history.stacks.emplace_back(History{stack, kind, space, use, call, 0, step.event.thread});
    process.by_stack.emplace(stack, found);
  }
  if (found->thread != step.event.thread) found->thread = 0;
  return found;
}

// However much one hooked call allocates, it is no loop: all of that happens as it begins.
Moment Histories::moment_of(const Step& step) {
  Process& process = process_of(step);
  const OpenCall& call = process.calls[step.event.thread];
  return {call.depth > 0 ? call.work : step.event.work, process.history.now.launches,
          process.history.now.cpu_ns, step.event.time_ns};
}

void Histories::on_change(const Step& step, const Allocation& allocation, int sign) {
  const std::optional<DriverUse> use = followed_use(allocation);
  if (allocation.inherited || !use) return;
  const Event& event = step.event;
  const bool is_new = sign > 0 && allocation.work == event.work &&
                      event.is<event::Create, event::HostMap, event::DriverCreate, event::DriverCommit>();
  // What exit handlers allocate is no part of any loop.
  if (const Process& process = process_of(step);
      process.has_stopped && allocation.work > process.history.now.work)
    return;
  History* history =
      find(step, allocation.stack, allocation.kind, allocation.gpu, *use, allocation.call, is_new);
  if (history == nullptr) return;
  const double bytes = has_own_bytes(allocation) ? static_cast<double>(allocation.bytes) : 0;
  const Amount amount{allocation.weight * bytes, allocation.weight, 1};
  if (is_new) {
    history->call = allocation.call;
    history->pool = allocation.pool;
    history->in_module =
        allocation.kind == ObjectKind::PoolBlock && TrainingStamp::of(allocation.source).in_module != 0;
    history->holds_code =
        history->holds_code || (allocation.code_owner != 0 && (allocation.kind == ObjectKind::HeapBlock ||
                                                               allocation.kind == ObjectKind::Library));
    const std::string_view call = symbols_.text(allocation.call);
    return history->add(moment_of(step), amount, is_resize(call) || call == "mremap" || allocation.of_file,
                        process_of(step).overlap_bytes);
  }
  if (history->last_release_work < process_of(step).last_mark_work)
    history->bytes_at_last_mark = history->now.bytes;
  if (history->last_release_work < history->last_work())
    history->cpu_at_release_ns = process_of(step).history.now.cpu_ns;
  // It comes back if its release failed, or took only a part.
  history->release(allocation.work, event.work, sign < 0 ? amount : Amount{} - amount);
  if (const auto* release = event.get<event::Release>(); release != nullptr && sign < 0) {
    note_releaser(*history, event.stack, allocation.weight);
    if (release->by_cycle_collector != 0) history->note_collected(bytes);
  }
}

void Histories::read_rows(const Step& step) {
  ProcessHistory& history = process_of(step).history;
  const Moment moment{history.now.cpu_ns, 0, history.now.cpu_ns, step.event.time_ns};
  const auto replace = [&](std::optional<ResidentKind> kind, double bytes) {
    History& row = history.rows[kind];
    row.now = {bytes, 1, 1};
    row.add(moment, {});
  };
  auto unexplained = static_cast<double>(step.process.total_on(kHost));
  for (const auto& [kind, bytes] : step.process.host()->totals) {
    replace(kind, static_cast<double>(bytes));
    unexplained -= static_cast<double>(bytes);
  }
  replace(std::nullopt, unexplained);

  constexpr uint64_t kSeveral = 8;
  for (auto& [key, files] : history.descriptors) files.now = {};
  const auto& rows = step.process.host()->rows;
  for (auto next = rows.lower_bound({ResidentKind::Descriptor, 0, 0});
       next != rows.end() && next->second.kind == ResidentKind::Descriptor; ++next) {
    const std::pair key(std::get<1>(next->first), std::get<2>(next->first));
    const auto count = static_cast<double>(next->second.count);
    if (next->second.count >= kSeveral || next->second.allocated_bytes != 0 ||
        history.descriptors.contains(key))
      history.descriptors[key].now = {static_cast<double>(next->second.allocated_bytes), count, count};
  }
  // Opening or filling one takes too little CPU time to show, so what is kept counts as some.
  for (auto& [key, files] : history.descriptors)
    files.add(
        {moment.work + std::llround(std::max(files.most.count, files.now.count) +
                                    std::max(files.most.bytes, files.now.bytes) / WorkClock::kPageBytes),
         0, moment.cpu_ns, moment.time_ns},
        {});
}

void Histories::on_event(const Step& step) {
  Process& process = process_of(step);
  ProcessHistory& history = process.history;
  const Event& event = step.event;
  const bool is_working = !process.has_stopped;
  const auto* overlap = event.get<event::Overlap>();
  process.overlap_bytes = overlap != nullptr ? static_cast<double>(overlap->bytes) : 0;
  if (is_working) history.now.work = std::max(history.now.work, event.work);
  process.has_stopped = step.process.facts().shutdown_ns || step.process.facts().end;
  if (const auto* folded = event.get<event::Folded>(); folded != nullptr && event.work <= history.now.work) {
    History& brief = *find(step, event.stack, folded->kind, step.process.gpus().key_of(folded->gpu),
                           DriverUse::Unknown, event.name, true);
    const auto count = static_cast<double>(folded->count);
    if (folded->kind == ObjectKind::PoolBlock) brief.pool = event.name;
    history.has_exact_counts = history.has_exact_counts && folded->of_whole_site == 0;
    brief.add_brief({event.work, 0, 0, event.time_ns},
                    {static_cast<double>(folded->bytes), count,
                     folded->samples != 0 ? static_cast<double>(folded->samples) : count});
    brief.destroyed += folded->by_destructor != 0 ? count : 0;
  }
  // The last total is read as the program shuts down.
  if (const auto* written = event.get<event::Written>())
    history.written.emplace_back(history.now.work, written->total_bytes);
  if (!is_working) return;
  history.now.time_ns = step.process.facts().last_ns;
  match(
      event.body, [&](const event::CpuTime& cpu) { history.now.cpu_ns = cpu.total_ns; },
      [&](const event::Launches& launches) { history.now.launches += launches.count; },
      [&](const event::FirstLaunch&) { ++history.now.launches; },
      [&](const event::Create& made) {
        history.sample_interval = std::max(history.sample_interval, made.sample_interval);
        if (made.kind != ObjectKind::PoolBlock) return;
        const TrainingStamp stamp = TrainingStamp::of(made.source);
        history.model_calls = std::max<uint64_t>(history.model_calls, stamp.rounds);
        history.backward_passes = std::max<uint64_t>(history.backward_passes, stamp.backward_passes);
      },
      [&](const event::Mark&) { process.last_mark_work = event.work; },
      [&](const event::HostReading&) { read_rows(step); },
      [&](const event::CallBegin&) {
        if (OpenCall& call = process.calls[event.thread]; call.depth++ == 0) call.work = event.work;
      },
      [&](const event::CallEnd&) { --process.calls[event.thread].depth; });
  if (event.is<event::CpuTime, event::Launches, event::FirstLaunch>())
    history.timeline.push_back(history.now);
}

}  // namespace vramwhy
