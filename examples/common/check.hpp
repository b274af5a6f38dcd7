#pragma once

#include <cstdio>
#include <cstdlib>

// CUDA and its libraries all return 0 for success.
inline void require_success(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "%s failed with %d\n", call, status);
  std::exit(1);
}
#define CHECK(call) require_success(static_cast<int>(call), #call)
