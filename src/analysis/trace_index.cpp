#include "analysis/trace_index.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace vramwhy {
namespace {

// Libraries have NVTX ranges and ask for free memory too, which says nothing about the program's stages.
// CUB and Thrust are compiled into whatever uses them, so only their ranges' names tell.
bool is_programs_own(const event::Mark& mark, std::string_view name, const Attribution& attribution) {
  if (mark.source == MarkSource::MemoryQuery)
    return attribution.is_direct() || is_memory_query(attribution.entry);
  return mark.source == MarkSource::Api ||
         (attribution.product.empty() && !name.starts_with("cub::") && !name.starts_with("thrust::"));
}

// How many times a mark has been reached with this event. A range is reached when it ends.
uint64_t times_reached(const Mark& mark) { return mark.phase == MarkPhase::Begin ? 0 : 1 + mark.skipped; }

// 0 if the process has no such mark.
uint64_t find_mark(const ProcessLandmarks& landmarks, const Symbols& symbols, const TimeSelector& moment) {
  uint64_t seen = 0;
  uint64_t last = 0;
  for (const Mark& mark : landmarks.marks) {
    if (times_reached(mark) == 0) continue;
    const std::string_view name = symbols.text(mark.event.name);
    if (name == moment.text) last = mark.number;
    if (name == moment.mark && moment.occurrence != 0 && (seen += times_reached(mark)) >= moment.occurrence)
      return mark.number;
  }
  return last;
}

Error no_such_mark(const std::vector<ProcessLandmarks>& all_landmarks, const Symbols& symbols,
                   const TimeSelector& moment) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string_view> names;
  uint64_t times = 0;
  for (const ProcessLandmarks& landmarks : all_landmarks) {
    for (const Mark& mark : landmarks.marks) {
      const std::string_view name = symbols.text(mark.event.name);
      if (name == moment.mark) times += times_reached(mark);
      if (names.size() < kMostListed && std::find(names.begin(), names.end(), name) == names.end())
        names.push_back(name);
    }
  }
  if (times != 0)
    return Error("the mark '{}' was reached only {} time{}", moment.mark, times, times == 1 ? "" : "s");
  if (names.empty())
    return Error("no mark '{}': this trace has no marks; use peak, end or a time such as 1.5s", moment.text);
  return Error("no mark '{}'; use peak, end, a time such as 1.5s, or one of: {}", moment.text,
               fmt::join(names, ", "));
}

}  // namespace

TraceIndex::TraceIndex(const std::string& path, const TimeSelector& moment, Observer* also)
    : trace_(path),
      attributor_(trace_.symbols()),
      replay_(trace_.symbols(), also == nullptr ? std::vector<Observer*>{&histories_, &tensors_, this}
                                                : std::vector<Observer*>{&histories_, &tensors_, this, also}),
      wanted_ns_(moment.time_ns) {
  update();
}

void TraceIndex::update() {
  trace_.read_new([&](ImageId image, const Event& event) { replay_.apply(image, event); });
}

void TraceIndex::on_event(const Step& step) {
  const auto& [number, image, event, process] = step;
  if (image == landmarks_.size()) landmarks_.push_back({number});
  ProcessLandmarks& landmarks = landmarks_[image];
  if (!process.facts().end || event.is<event::ProcessEnd>()) {
    landmarks.last_event = number;
    landmarks.last_event_ns = event.time_ns;
  }
  if (wanted_ns_ && event.time_ns <= *wanted_ns_ && !event.is<event::Folded>()) landmarks.at_time = number;
  follow_failures(step);
  // Most events are about a pool's blocks or the heap's, and those change no total.
  if (is_about(ObjectKind::HeapBlock, event) || event.is<event::Resident, event::Folded>()) return;
  landmarks.peaks.update(step);
  if (is_about(ObjectKind::PoolBlock, event)) return;

  const uint64_t passed_ns =
      process.facts().last_ns - std::exchange(landmarks.totals_ns, process.facts().last_ns);
  for (const auto& [gpu, total] : landmarks.totals) landmarks.time_at_total[gpu][total] += passed_ns;
  for (const auto& [key, gpu] : process.gpus().all()) landmarks.totals[key] = process.total_on(key);
  if (const auto* element = event.get<event::Element>())
    attributor_.name_element(element->id, process.pipeline().at(element->id).name);
  if (const uint64_t bytes = process.unified_total();
      bytes > landmarks.unified_peak.second ||
      (bytes != 0 && bytes == landmarks.unified_peak.second && event.is<event::CallEnd>()))
    landmarks.unified_peak = {number, bytes};
  landmarks.teardown.update(process, event);
  tree_.update(image, process, event);
  if (const auto* reading = event.get<event::HostReading>(); reading != nullptr && !landmarks.has_shut_down) {
    landmarks.last_working_reading = number;
    const uint64_t free = process.host()->bytes_of(ResidentKind::FreeHeap);
    if (free > 2 * landmarks.free_heap_bytes) landmarks.free_heap_ns = event.time_ns;
    if (free > 2 * landmarks.free_heap_bytes || free < landmarks.free_heap_bytes)
      landmarks.free_heap_bytes = free;
    landmarks.has_shut_down = process.facts().shutdown_ns && reading->heap_walked != 0;
  }
  if (const auto* mark = event.get<event::Mark>();
      mark != nullptr &&
      is_programs_own(*mark, trace_.symbols().text(event.name), attribute(image, event.stack)))
    landmarks.marks.push_back({*mark, number, event});
}

// Allocators fail on purpose: they free their cache, or ask for less, and try again. So do programs, with a
// smaller batch, when a framework's refusal reaches them.
void TraceIndex::follow_failures(const Step& step) {
  constexpr uint64_t kSmallestRetryShare = 16;  // the exception that reports a failure is allocated there too
  auto& failed = landmarks_[step.image].out_of_memory;
  if (const auto* failure = step.event.get<event::Failure>();
      failure != nullptr && failure->out_of_memory != 0)
    failed = {*failure, step.number, step.event};
  const auto* made = step.event.get<event::Create>();
  const auto* mapped = step.event.get<event::HostMap>();
  const auto* folded = step.event.get<event::Folded>();
  const uint64_t bytes = made != nullptr     ? made->bytes
                         : mapped != nullptr ? mapped->bytes
                         : folded != nullptr ? folded->bytes / std::max<uint64_t>(folded->count, 1)
                                             : 0;
  if (!failed || bytes == 0 || step.event.name != failed->event.name ||
      step.event.time_ns < failed->event.time_ns)
    return;
  const Attribution &now = attribute(step.image, step.event.stack),
                    &then = attribute(step.image, failed->event.stack);
  // A library that gets no workspace picks an algorithm that needs none.
  const TensorLog& log = tensors_[step.image];
  const bool is_of_pool = failed->kind == ObjectKind::PoolBlock;
  const bool was_optional = is_of_pool && log.training() != nullptr &&
                            log.signs_of(failed->event.stack).role == TensorRole::Workspace;
  if ((was_optional || bytes >= failed->bytes / kSmallestRetryShare) &&
      (is_of_pool ? now.site == then.site : now.origin == then.origin))
    failed.reset();
}

// By image; 0 for one that was not alive then.
std::vector<uint64_t> TraceIndex::events_at(const TimeSelector& moment) const {
  std::vector<uint64_t> events(landmarks_.size());
  const auto first_found = [&] {
    return std::find_if(events.begin(), events.end(), [](uint64_t number) { return number != 0; });
  };
  if (moment.time_ns) {
    for (ImageId image = 0; image < events.size(); ++image)
      events[image] = *moment.time_ns <= replay_[image].facts().last_ns ? landmarks_[image].at_time : 0;
    if (first_found() == events.end()) {
      uint64_t last_ns = 0;
      for (const ProcessLandmarks& landmarks : landmarks_)
        last_ns = std::max(last_ns, landmarks.last_event_ns);
      throw Error("no process was running at {}: the recording lasts {:.3f} s", moment.text,
                  static_cast<double>(last_ns) / 1e9);
    }
    return events;
  }
  for (size_t image = 0; image < events.size(); ++image) {
    events[image] = moment.is_end() ? landmarks_[image].last_event
                                    : find_mark(landmarks_[image], trace_.symbols(), moment);
  }
  if (moment.is_end()) return events;
  if (first_found() == events.end()) throw no_such_mark(landmarks_, trace_.symbols(), moment);
  // A process without the mark is shown as it was when another reached it.
  const uint64_t shared = *first_found();
  for (size_t image = 0; image < events.size(); ++image) {
    if (events[image] == 0 && shared >= landmarks_[image].first_event &&
        shared <= landmarks_[image].last_event)
      events[image] = shared;
  }
  return events;
}

bool TraceIndex::has_mark(std::string_view name) const {
  return std::ranges::any_of(landmarks_, [&](const ProcessLandmarks& landmarks) {
    return std::ranges::any_of(
        landmarks.marks, [&](const Mark& mark) { return trace_.symbols().text(mark.event.name) == name; });
  });
}

std::vector<SnapshotKey> TraceIndex::snapshot_keys(const TimeSelector& moment) const {
  const std::vector<uint64_t> events = moment.is_peak() ? std::vector<uint64_t>() : events_at(moment);
  std::vector<SnapshotKey> result;
  for (ImageId image = 0; image < landmarks_.size(); ++image) {
    for (const auto& [space, peak] : landmarks_[image].peaks.by_space()) {
      const uint64_t event = moment.is_peak() ? peak.event : events[image];
      if (event != 0) result.push_back({event, image, space});
    }
  }
  return result;
}

}  // namespace vramwhy
