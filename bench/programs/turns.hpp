#pragma once

#include <chrono>
#include <cstdio>

// The program's side of bench/turns.py.
namespace bench {

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Answers each line of input with one measurement.
template <class Measure>
void take_turns(Measure measure) {
  while (std::getchar() == '\n') {
    std::printf("result %g\n", measure());
    std::fflush(stdout);
  }
}

}  // namespace bench
