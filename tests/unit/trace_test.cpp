#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "synthetic_run.hpp"
#include "trace/format.hpp"

namespace vramwhy {
namespace {

std::vector<Event> creations_in(const Trace& trace) {
  std::vector<Event> events;
  trace.replay([&](ImageId, const Event& event) {
    if (event.type == EventType::Create) events.push_back(event);
  });
  return events;
}

std::string chunked_trace() {
  SyntheticRun run;
  for (uint64_t i = 0; i < 20; ++i) {
    run.add(event::Create{ObjectKind::Buffer, i}, run.line(i), "cuMemAlloc");
    run.bytes();
  }
  run.add(event::RunEnd{});
  return run.bytes();
}

TEST(Trace, ReadsBackWhatWasWritten) {
  EXPECT_TRUE(rc::check([](const std::vector<uint64_t>& numbers, const std::string& name) {
    SyntheticRun run;
    for (const uint64_t number : numbers) {
      run.time_ns = number;
      run.add(event::Create{ObjectKind::Buffer, number, ~number}, run.line(number), name);
    }
    const Trace trace = run.finish();
    const std::vector<Event> events = creations_in(trace);
    RC_ASSERT(trace.damage().empty() && events.size() == numbers.size());
    for (size_t i = 0; i < events.size(); ++i) {
      RC_ASSERT(events[i].time_ns == numbers[i] && events[i].as<event::Create>().bytes == ~numbers[i]);
      RC_ASSERT(trace.symbols().text(events[i].name) == name);
      RC_ASSERT(trace.symbols().frames_of(events[i].stack).front()->line == numbers[i]);
    }
  }));
}

TEST(Trace, EveryPrefixOpensUpToTheCut) {
  const std::string bytes = chunked_trace();
  size_t before = 0;
  for (size_t size = 12; size < bytes.size(); ++size) {
    const Trace trace(bytes.substr(0, size), "cut");
    const size_t events = creations_in(trace).size();
    EXPECT_GE(events, before);
    EXPECT_NE(trace.damage(), "");
    before = events;
  }
  EXPECT_EQ(before, 20);
}

TEST(Trace, AFlippedByteNeverChangesAnEvent) {
  const std::string bytes = chunked_trace();
  for (size_t at = 12; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x21;
    const Trace trace(damaged, "damaged");
    const std::vector<Event> events = creations_in(trace);
    EXPECT_TRUE(events.size() == 20 || !trace.damage().empty());
    for (size_t i = 0; i < events.size(); ++i) EXPECT_EQ(events[i].as<event::Create>().handle, i);
  }
}

TEST(Trace, AnIdOutsideTheTablesEndsIt) {
  SyntheticRun run;
  run.add(event::Create{ObjectKind::Buffer, 1});
  run.add(event::Create{ObjectKind::Buffer, 2}, 1);
  run.line(1);  // defined too late
  const Trace trace = run.finish();
  EXPECT_EQ(creations_in(trace).size(), 1);
  EXPECT_NE(trace.damage().find("damaged"), std::string::npos);
}

TEST(Trace, EndsAtAStackThatIsTooDeep) {
  for (const uint64_t depth : {format::kMaxStackDepth, format::kMaxStackDepth + 1}) {
    SyntheticRun run;
    run.add(event::Create{ObjectKind::Buffer, 1},
            run.stack(std::vector<TestFrame>(depth, {"/app", "recurse"})));
    const bool is_refused = run.finish().damage().find("limit of 16384 frames") != std::string::npos;
    EXPECT_EQ(is_refused, depth > format::kMaxStackDepth);
  }
}

TEST(Trace, EndsAtTooManyProcesses) {
  const Descriptor file(memfd_create("trace", 0));
  const Symbols symbols;
  TraceWriter writer(file.get(), symbols);
  for (ImageId image = 0; image <= format::kMaxImages; ++image)
    writer.add(image, Event::of(event::ProcessStart{}));
  writer.flush();
  EXPECT_EQ(Trace::open("/proc/self/fd/" + std::to_string(file.get())).damage(),
            "the trace goes past the limit of 1048576 processes");
}

}  // namespace
}  // namespace vramwhy
