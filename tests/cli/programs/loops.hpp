#pragma once

#include <unistd.h>

#include <vramwhy/mark.hpp>

#include "fake_api.hpp"
#include "scenarios.hpp"

// Runs a main loop, with marks if the scenario's argument is "marked".
template <class Body>
void loop(int iterations, Body body) {
  const bool marked = !scenario_arguments.empty() && scenario_arguments.back() == "marked";
  for (int i = 0; i < iterations; ++i) {
    body(i);
    usleep(marked ? 200 : 600'000 / iterations);
    if (marked) vramwhy::mark("iteration");
  }
}

inline void start_cuda(int device = 0) {
  Handle context = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, device);  // site: context
  cuCtxSetCurrent(context);
}
