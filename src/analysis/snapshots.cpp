#include "analysis/snapshots.hpp"

namespace vramwhy {

void Snapshots::want(const std::vector<SnapshotKey>& keys) {
  for (const SnapshotKey& key : keys) {
    if (const auto [entry, added] = kept_.try_emplace(key); added)
      want(key, index_.attributor(),
           [kept = &entry->second](const Breakdown& breakdown) { *kept = breakdown; });
  }
}

void Snapshots::want(const SnapshotKey& key, StackAttributor& attributor, Receiver receive) {
  requests_.emplace(key, Request{&attributor, std::move(receive)});
}

void Snapshots::take() {
  auto next = requests_.begin();
  const auto answer = [&](const ProcessLedger& process, uint64_t time_ns) {
    const auto& [key, request] = *next++;
    if (key.space == kHost) return request.receive(break_down_host(process, *request.attributor));
    Breakdown breakdown = break_down_gpu(process, key.space, *request.attributor, &index_.tensors(key.image));
    breakdown.time_ns = time_ns;
    request.receive(breakdown);
  };
  uint64_t last_of_the_past = 0, last_of_a_gpu = 0;
  for (const auto& [key, request] : requests_) {
    if (key.event < index_.landmarks(key.image).last_event) last_of_the_past = key.event;
  }
  for (const auto& [key, request] : requests_) {
    if (key.space != kHost && key.event <= last_of_the_past) last_of_a_gpu = key.event;
  }
  Replay replay(index_.trace().symbols(), {}, HeapBlocks::Ignored);
  uint64_t number = 0;
  index_.trace().read_again(
      [&](ImageId image, const Event& event) {
        // The host's rows come with its readings, and need no objects.
        if (++number <= last_of_a_gpu || !event.is<event::Create, event::Release, event::HostMap>())
          replay.apply(image, event);
        while (next != requests_.end() && next->first.event == number)
          answer(replay[next->first.image], event.time_ns);
      },
      last_of_the_past);
  while (next != requests_.end())
    answer(index_.at_end()[next->first.image], index_.landmarks(next->first.image).last_event_ns);
  requests_.clear();
}

}  // namespace vramwhy
