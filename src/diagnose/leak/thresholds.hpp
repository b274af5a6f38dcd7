// Every threshold of the leak verdict. None is a length of time by the wall clock.
#pragma once

#include <cstdint>

namespace vramwhy::thresholds {

// That any healthy stack of a process rises as often by chance.
constexpr double kFalseAlarmChance = 0.01;
// Healthy programs keep a little for each file, test or step: names, a log, a list of losses.
constexpr double kLeastHostBytes = 4 << 20;
// Whoever marks iterations expects them to keep nothing, and looks closer.
constexpr double kLeastMarkedHostBytes = 64 << 10;
// A pool gives each kept scalar a block, and thousands of those do no harm.
constexpr double kLeastPoolBytes = 1 << 20;
// A slope this many times the usual one is a one-time step, and as many times less is a pause.
constexpr double kUnevenness = 4;
// A cache misses less and less. Growth has levelled off when it has fallen to this share of its earlier pace.
constexpr double kSlowedShare = 0.5;
// A loop may go on for this share of its length without a rise: the last blocks may just not be recorded yet.
constexpr double kQuietShare = 0.2;
// In a steady loop, stacks that recur throughout do this share of the work. A compiler's keep changing.
constexpr double kSteadyShare = 0.5;
// Pieces and what they are joined into differ in size by at most this factor: headers go, and an index comes.
constexpr double kJoinedSizeFactor = 1.25;
// A result that is written out may be compressed to this share of its size.
constexpr double kCompressedShare = 0.1;
// After a loop, this much CPU time is only the program winding down.
constexpr uint64_t kWindingDownCpuNs = 100'000'000;
// Growth that is no leak is worth a finding from this size.
constexpr double kNotableBytes = 16 << 20;

}  // namespace vramwhy::thresholds
