#include "collector/folder.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace vramwhy {
namespace {

constexpr size_t kMostPending = 1 << 18;
constexpr uint64_t kMarksPerDoubling = 1024;
constexpr uint64_t kLongestHeapLifeNs = 20'000'000, kLongestLifeNs = 400'000'000;
constexpr uint64_t kFirstKept = 16;  // of each site, since a growing vector's first steps are brief

bool is_foldable(ObjectKind kind) {
  return kind == ObjectKind::HeapBlock || kind == ObjectKind::PoolBlock || kind == ObjectKind::Event ||
         kind == ObjectKind::Buffer || kind == ObjectKind::AsyncBuffer;
}

// Handles are addresses, so the top byte is free.
uint64_t identity_of(ObjectKind kind, uint64_t handle) {
  return handle ^ static_cast<uint64_t>(released_as(kind)) << 56;
}

bool is_checkpoint(const Event& event) {
  switch (event.type) {
    case EventType::Mark:
    case EventType::GpuReading:
    case EventType::HostReading:
    case EventType::Fork:
    case EventType::Failure:
    case EventType::Shutdown:
      return true;
    case EventType::Release:
      return event.as<event::Release>().kind <= ObjectKind::PrimaryContext;  // it takes others with it
    default:
      return false;
  }
}

}  // namespace

// The stride doubles as the count does, so a mark costs the logarithm of its count.
bool Folder::keep_mark(ImageState& state, Event& mark) {
  auto body = mark.as<event::Mark>();
  MarkCount& count = state.marks[{mark.stack, body.phase}];
  const uint64_t stride = std::bit_floor(std::max<uint64_t>(1, ++count.seen / kMarksPerDoubling));
  if (count.seen % stride != 0) {
    ++count.skipped;
    return false;
  }
  body.skipped = std::exchange(count.skipped, 0);
  mark.body = Event::of(body).body;
  return true;
}

bool Folder::fold(ImageId image, const Event& release) {
  ImageState& state = images_[image];
  const auto released = release.as<event::Release>();
  const auto creation = state.creations.extract(identity_of(released.kind, released.handle));
  if (creation.empty() || creation.mapped() < state.checkpoint || released.by_cycle_collector != 0)
    return false;

  // A collector that has fallen behind gets a long stretch at once, with no checkpoint in it.
  const uint64_t longest_ns = released.kind == ObjectKind::HeapBlock ? kLongestHeapLifeNs : kLongestLifeNs;
  if (release.time_ns > pending_[creation.mapped() - first_pending_].event->time_ns + longest_ns)
    return false;

  const Event create = *std::exchange(pending_[creation.mapped() - first_pending_].event, std::nullopt);
  const auto made = create.as<event::Create>();
  const StringId executable = ledger_.processes()[image].facts().executable;
  const Blame& maker = blamer_.blame(create.stack, executable);
  const bool by_destructor = is_released_by_destructor(maker, blamer_.blame(release.stack, executable));
  Total& total = state.totals[{maker.origin, made.kind, made.gpu, by_destructor ? create.stack : 0}];
  const double weight = sample_weight(made.kind, made.bytes, made.detail);
  total = {create, total.count + weight, total.bytes + weight * static_cast<double>(made.bytes)};
  state.last_folded[release.thread] = {create, release};
  return true;
}

void Folder::add(ImageId image, Event event) {
  if (image >= images_.size()) images_.resize(image + 1);
  ImageState& state = images_[image];
  if (event.type == EventType::Mark && !keep_mark(state, event)) return;
  const uint64_t number = first_pending_ + pending_.size();
  const bool is_peak = state.peaks.update(ledger_.apply(image, event), event, number);

  if (event.type == EventType::CallBegin) ++state.open_calls[event.thread];
  if (event.type == EventType::CallEnd) --state.open_calls[event.thread];
  if (event.type == EventType::Create) {
    const auto made = event.as<event::Create>();
    // A buffer that made a block tells the ledger that block's address.
    const bool foldable =
        is_foldable(made.kind) && (made.kind != ObjectKind::Buffer || state.open_calls[event.thread] == 0);
    const uint64_t origin = blamer_.blame(event.stack, ledger_.processes()[image].facts().executable).origin;
    if (foldable && ++state.made[origin] > kFirstKept)
      state.creations[identity_of(made.kind, made.handle)] = number;
  } else if (event.type == EventType::Release) {
    if (fold(image, event)) return;
    state.last_folded.erase(event.thread);
  } else if (event.type == EventType::Failure && event.as<event::Failure>().of_release != 0) {
    if (const auto pair = state.last_folded.extract(event.thread);
        !pair.empty()) {  // it was not released after all
      for (const Event& folded : pair.mapped()) pending_.push_back({image, folded});
    }
  } else if (event.type == EventType::ProcessEnd) {
    write_totals(image);
  }
  pending_.push_back({image, event});
  if (is_peak || is_checkpoint(event)) state.checkpoint = first_pending_ + pending_.size();
  if (event.type == EventType::ProcessEnd) ledger_.forget_objects(image);
  if (pending_.size() >= kMostPending) flush();
}

void Folder::write_totals(ImageId image) {
  for (const auto& [key, total] : std::exchange(images_[image].totals, {})) {
    Event folded = total.last;
    folded.type = EventType::Folded;
    folded.body = Event::of(event::Folded{std::get<1>(key), static_cast<uint64_t>(std::llround(total.count)),
                                          static_cast<uint64_t>(std::llround(total.bytes)), std::get<2>(key),
                                          std::get<3>(key) != 0 ? 1U : 0U})
                      .body;
    pending_.push_back({image, folded});
  }
}

void Folder::flush() {
  for (ImageId image = 0; image < images_.size(); ++image) {
    write_totals(image);
    if (!images_[image].creations.empty()) images_[image].creations = {};
  }
  for (const Pending& next : pending_) {
    if (next.event) output_(next.image, *next.event);
  }
  first_pending_ += pending_.size();
  pending_.clear();
}

}  // namespace vramwhy
