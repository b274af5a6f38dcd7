// Makes a stream every 10 ms and prints when, while another thread keeps the ring busy.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "fake_api.hpp"

int main() {
  using Clock = std::chrono::steady_clock;
  const std::jthread busy([](const std::stop_token& stop) {
    for (; !stop.stop_requested(); usleep(2000)) {
      for (int i = 0; i < 20; ++i) {
        void* volatile block = std::malloc(128 << 10);
        std::free(block);
      }
    }
  });
  Handle context = 0, stream = 0;
  cuInit(0);
  cuCtxCreate_v2(&context, 0, 0);
  for (const auto end = Clock::now() + std::chrono::milliseconds(2500); Clock::now() < end; usleep(10'000)) {
    cuStreamCreate(&stream, 0);
    std::printf("%f\n", std::chrono::duration<double>(Clock::now().time_since_epoch()).count());
    std::fflush(stdout);
  }
  std::puts("finished");
}
