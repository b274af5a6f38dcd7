#include "ledger/survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "trace/error.hpp"

namespace vramwhy {
namespace {

using Marks = std::vector<Survey::MarkEvent>;

// A range is reached when it ends. With no `image`, any process's marks count. Returns 0 if there is none.
uint64_t find_mark(const Marks& marks, const Symbols& symbols, const Moment& moment,
                   std::optional<ImageId> image) {
  uint64_t seen = 0;
  uint64_t last = 0;
  for (const Survey::MarkEvent& mark : marks) {
    if (image.value_or(mark.image) != mark.image || mark.event.as<event::Mark>().phase == MarkPhase::Begin)
      continue;
    const std::string_view name = symbols.text(mark.event.name);
    if (name == moment.text) last = mark.index;
    if (name == moment.mark && ++seen == moment.occurrence) return mark.index;
  }
  return last;
}

Error no_such_mark(const Marks& marks, const Symbols& symbols, const Moment& moment) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string_view> names;
  size_t occurrences = 0;
  for (const Survey::MarkEvent& mark : marks) {
    const std::string_view name = symbols.text(mark.event.name);
    if (name == moment.mark && mark.event.as<event::Mark>().phase != MarkPhase::Begin) ++occurrences;
    if (names.size() < kMostListed && std::find(names.begin(), names.end(), name) == names.end())
      names.push_back(name);
  }
  if (occurrences != 0)
    return Error("the mark '{}' was reached only {} time{}", moment.mark, occurrences,
                 occurrences == 1 ? "" : "s");
  if (names.empty())
    return Error("no mark '{}': this trace has no marks; use peak, end or a time such as 1.5s", moment.text);
  return Error("no mark '{}'; use peak, end, a time such as 1.5s, or one of: {}", moment.text,
               fmt::join(names, ", "));
}

}  // namespace

Survey::Survey(const Trace& trace) : trace_(trace), ledger_(trace.symbols()) {
  uint64_t index = 0;
  trace.replay([&](ImageId image, const Event& event) {
    ++index;
    if (image == lives_.size()) {
      lives_.push_back({index, index});
      peaks_.emplace_back();
    }
    const bool had_ended = image < ledger_.processes().size() && ledger_.processes()[image].facts().end;
    if (!had_ended) lives_[image].last_event = index;
    peaks_[image].update(ledger_.apply(image, event), event, index);
    if (event.type == EventType::Mark) marks_.push_back({index, image, event});
  });
}

// 0 if the process was not alive then.
uint64_t Survey::event_at(const Moment& moment, ImageId image) const {
  if (moment.is_end()) return lives_[image].last_event;
  if (const uint64_t own = find_mark(marks_, trace_.symbols(), moment, image); own != 0) return own;
  const uint64_t index = find_mark(marks_, trace_.symbols(), moment, std::nullopt);
  if (index == 0) throw no_such_mark(marks_, trace_.symbols(), moment);
  return index >= lives_[image].first_event && index <= lives_[image].last_event ? index : 0;
}

std::map<SpaceId, Breakdown> Survey::break_down(const Moment& moment, Blamer& blamer) const {
  std::vector<uint64_t> last_before(lives_.size());
  uint64_t index = 0;
  if (moment.time_ns) {
    trace_.replay([&](ImageId image, const Event& event) {
      ++index;
      if (event.time_ns <= *moment.time_ns && *moment.time_ns <= ledger_.processes()[image].facts().last_ns)
        last_before[image] = index;
    });
    if (std::all_of(last_before.begin(), last_before.end(), [](uint64_t found) { return found == 0; })) {
      throw Error("no process was running at {}", moment.text);
    }
  }
  std::multimap<uint64_t, SpaceId> wanted;
  for (ImageId image = 0; image < lives_.size(); ++image) {
    const uint64_t shared = moment.time_ns     ? last_before[image]
                            : moment.is_peak() ? 0
                                               : event_at(moment, image);
    for (const auto& [space, peak] : peaks_[image].by_space())
      wanted.emplace(moment.is_peak() ? peak.event : shared, SpaceId{image, space});
  }

  std::map<SpaceId, Breakdown> result;
  Ledger ledger(trace_.symbols());
  index = 0;
  trace_.replay([&](ImageId image, const Event& event) {
    ledger.apply(image, event);
    for (auto [next, end] = wanted.equal_range(++index); next != end; ++next) {
      const SpaceId& space = next->second;
      Breakdown& breakdown = result[space] =
          break_down_gpu(ledger.processes()[space.image], space.gpu, blamer);
      breakdown.time_ns = event.time_ns;
    }
  });
  return result;
}

}  // namespace vramwhy
