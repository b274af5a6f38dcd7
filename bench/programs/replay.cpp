// Usage: replay RECORDING OUT HOURS SLOWDOWN. Makes the trace of a long run, by feeding the last seconds of a
// recorded loop through the collector's folder and writer again and again, that many times slower.
#include <fcntl.h>

#include <cstdio>
#include <map>
#include <vector>

#include "collector/folder.hpp"
#include "collector/intervals.hpp"
#include "system/descriptor.hpp"
#include "trace/reader.hpp"
#include "trace/writer.hpp"

namespace vramwhy {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// The lap lies this long before the program's shutdown.
constexpr uint64_t kLapStartNs = 4 * kSecond, kLapEndNs = 1 * kSecond;

class Replay {
 public:
  Replay(const Symbols& symbols, int descriptor) : writer_(descriptor, symbols), blamer_(symbols) {}

  void add(Event event, uint64_t time_ns) {
    event.time_ns = time_ns;
    folder_.add(0, event);
    ++events_;
    if (!is_due(flushed_ns_, kFlushIntervalNs, time_ns)) return;
    folder_.flush();
    writer_.flush();
  }

  // The lap's blocks get addresses of their own, and those that outlive it are released in the next.
  void add_lap(const std::vector<Event>& lap, uint64_t start_ns, uint64_t slowdown) {
    const auto left_over = std::exchange(alive_, {});
    ++laps_;
    bool reads_host = is_due(host_read_ns_, kLongestHostIntervalNs, start_ns);
    for (const Event& event : lap) {
      const uint64_t time_ns = start_ns + (event.time_ns - lap.front().time_ns) * slowdown;
      if (event.type == EventType::Create || event.type == EventType::Release) {
        add_object(event, time_ns);
      } else if (event.type == EventType::Folded) {
        unfold(event, time_ns);
      } else if (event.type == EventType::GpuReading) {
        if (is_due(gpu_read_ns_, kLongestGpuIntervalNs, time_ns)) add(event, time_ns);
      } else if (reads_host && (event.type == EventType::Resident || event.type == EventType::HostReading)) {
        add(event, time_ns);
        if (event.type == EventType::HostReading)
          reads_host = is_due(host_read_ns_, kLongestHostIntervalNs, time_ns);
      }
      if (&event != &lap.front()) continue;
      for (const auto& [handle, kind] : left_over) add(Event::of(event::Release{kind, handle}), time_ns);
    }
  }

  // Returns how many events went in.
  uint64_t finish(uint64_t time_ns) {
    add(Event::of(event::ProcessEnd{}), time_ns);
    add(Event::of(event::RunEnd{}), time_ns + kFlushIntervalNs);
    return events_;
  }

 private:
  static bool is_due(uint64_t& last_ns, uint64_t interval_ns, uint64_t time_ns) {
    if (time_ns < last_ns + interval_ns) return false;
    last_ns = time_ns;
    return true;
  }

  void add_object(Event event, uint64_t time_ns) {
    const auto object = event.as<event::Release>();  // a Create begins with the same fields
    if (object.kind != ObjectKind::HeapBlock && object.kind != ObjectKind::PoolBlock) return;
    const uint64_t handle = event.body[1] = object.handle + 1 + laps_ % 2;
    if (event.type == EventType::Create) alive_[handle] = object.kind;
    if (event.type == EventType::Create || alive_.erase(handle) != 0) add(event, time_ns);
  }

  // One block stands for those that the recording had already folded.
  void unfold(const Event& event, uint64_t time_ns) {
    const auto total = event.as<event::Folded>();
    if (total.count == 0) return;
    const event::Create made{total.kind, 1, total.bytes / total.count, total.gpu};
    add(Event::of(made, event.stack, event.name), time_ns);
    add(Event::of(event::Release{total.kind, 1}), time_ns);
  }

  TraceWriter writer_;
  Blamer blamer_;
  Folder folder_{blamer_, [this](ImageId image, const Event& event) { writer_.add(image, event); }};
  std::map<uint64_t, ObjectKind> alive_;
  uint64_t events_ = 0, laps_ = 0, flushed_ns_ = 0, gpu_read_ns_ = 0, host_read_ns_ = 0;
};

uint64_t replay(const Trace& trace, int descriptor, uint64_t duration_ns, uint64_t slowdown) {
  uint64_t shutdown_ns = UINT64_MAX;
  trace.replay([&](ImageId image, const Event& event) {
    if (image == 0 && event.type == EventType::Shutdown) shutdown_ns = std::min(shutdown_ns, event.time_ns);
  });
  Replay run(trace.symbols(), descriptor);
  std::vector<Event> lap;
  trace.replay([&](ImageId image, const Event& event) {
    if (image != 0 || event.time_ns >= shutdown_ns - kLapEndNs) return;
    lap.empty() && event.time_ns < shutdown_ns - kLapStartNs ? run.add(event, event.time_ns)
                                                             : lap.push_back(event);
  });
  const uint64_t first_ns = std::min_element(lap.begin(), lap.end(), [](auto& a, auto& b) {
                              return a.time_ns < b.time_ns;
                            })->time_ns;
  lap.front().time_ns = first_ns;
  uint64_t time_ns = first_ns;
  for (; time_ns < duration_ns; time_ns += (kLapStartNs - kLapEndNs) * slowdown)
    run.add_lap(lap, time_ns, slowdown);
  return run.finish(time_ns);
}

}  // namespace
}  // namespace vramwhy

int main(int argc, char** argv) try {
  using namespace vramwhy;
  if (argc != 5) return 2;
  const Descriptor out(open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0600));
  const auto duration_ns = static_cast<uint64_t>(std::stod(argv[3]) * 3600 * kSecond);
  std::printf("%lu\n", replay(Trace::open(argv[1]), out.get(), duration_ns, std::stoul(argv[4])));
} catch (const std::exception& error) {
  std::fprintf(stderr, "replay: %s\n", error.what());
  return 2;
}
