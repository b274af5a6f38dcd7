#include "vendor.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "fake_api.hpp"

struct Session {
  bool on_gpu, leaks;
  Handle weights, scratch;
};

namespace {

__attribute__((noinline)) Handle take(bool on_gpu, size_t bytes) {
  Handle handle = 0;
  if (on_gpu) return cuMemAlloc_v2(&handle, bytes) == 0 ? handle : 0;
  return reinterpret_cast<Handle>(std::memset(std::malloc(bytes), 1, bytes));
}

void give(bool on_gpu, Handle handle) {
  if (on_gpu) cuMemFree_v2(handle);
  if (!on_gpu) std::free(reinterpret_cast<void*>(handle));
}

}  // namespace

Session* vendor_open(bool on_gpu, bool leaks) {
  return new Session{on_gpu, leaks, take(on_gpu, 2 * kMebibyte), take(on_gpu, 3'000'000)};
}

void vendor_process(bool leaks) {
  const Handle state = take(false, 200'000);
  if (!leaks) give(false, state);
}

void vendor_close(Session* session) {
  give(session->on_gpu, session->weights);
  if (!session->leaks) give(session->on_gpu, session->scratch);
  delete session;
}

void vendor_start_leaking_thread() {
  std::thread([] {
    while (usleep(5000) == 0) vendor_process(true);
  }).detach();
}
