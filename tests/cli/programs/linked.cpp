// Uses the fake driver by linking to it.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <vramwhy/mark.hpp>

#include "fake_api.hpp"
#include "scenarios.hpp"

namespace {

Handle start_cuda(int device = 0) {
  Handle context = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, device);  // site: context
  cuCtxSetCurrent(context);
  return context;
}

__attribute__((always_inline)) inline void inlined_helper(Handle* buffer) {
  cuMemAlloc_v2(buffer, 10 * kMebibyte);  // site: inlined
}

void basic() {
  static const FakeImage image{16 << 10};
  Handle handle = 0;
  start_cuda();
  cuMemAlloc_v2(&handle, 100 * kMebibyte + 5);  // site: large
  cuMemAlloc_v2(&handle, 1000);                 // site: first-small
  const Handle first_small = handle;
  for (int i = 0; i < 3; ++i) cuMemAlloc_v2(&handle, 4096);  // site: later-small
  cuMemFree_v2(first_small);
  inlined_helper(&handle);
  cuMemAllocManaged(&handle, 64 * kMebibyte, 1);           // site: managed
  for (int i = 0; i < 8; ++i) cuStreamCreate(&handle, 0);  // site: streams
  cublasCreate_v2(&handle);                                // site: cublas
  vramwhy::mark("before launch");
  cuModuleLoadData(&handle, &image);
  cuModuleGetFunction(&handle, handle, "_Z6deblurPfi");
  void** extra = reinterpret_cast<void**>(42);
  EXPECT(cuLaunchKernel(handle, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra) == 42);  // site: launch
}

void brief_peak() {
  Handle buffer = 0;
  start_cuda();
  cuMemAlloc_v2(&buffer, 1024 * kMebibyte);  // site: brief
  cuMemFree_v2(buffer);
}

void failures() {
  Handle buffer = 0;
  const Handle context = start_cuda();
  EXPECT(cuMemAlloc_v2(&buffer, size_t{100} << 30) == 2);  // site: too-large
  EXPECT(cuMemAlloc_v2(nullptr, 1) == 1);
  cuMemAlloc_v2(&buffer, 4 * kMebibyte);  // site: not-freed
  cuCtxSetCurrent(0);
  EXPECT(cuMemFree_v2(buffer) != 0);  // site: failed-free
  cuCtxSetCurrent(context);
}

void references() {
  Handle buffer = 0;
  start_cuda();
  start_cuda();
  cuMemAlloc_v2(&buffer, 4 * kMebibyte);
  cuDevicePrimaryCtxRelease_v2(0);
  vramwhy::mark("one left");
  cuDevicePrimaryCtxRelease_v2(0);
}

void two_gpus() {
  Handle buffer = 0;
  start_cuda(0);
  cuMemAlloc_v2(&buffer, 20 * kMebibyte);
  start_cuda(1);
  cuMemAlloc_v2(&buffer, 40 * kMebibyte);
}

void threads() {
  const Handle context = start_cuda();
  std::array<std::jthread, 8> workers;
  for (std::jthread& worker : workers) {
    worker = std::jthread([context] {
      Handle handle = 0;
      cuCtxSetCurrent(context);
      for (int i = 0; i < 20'000; ++i) {
        cuEventCreate(&handle, 0);
        cuEventDestroy_v2(handle);
      }
      cuMemAlloc_v2(&handle, 2 * kMebibyte);  // site: thread
    });
  }
}

void hold() {
  Handle buffer = 0;
  start_cuda();
  cuMemAlloc_v2(&buffer, 50 * kMebibyte);  // site: held
}

void die() {
  hold();
  std::raise(std::stoi(scenario_arguments.at(0)));
}

void wait_for_signal() {
  hold();
  std::puts("ready");
  std::fflush(stdout);
  pause();
}

void children() {
  std::array<const char*, 3> command{"/proc/self/exe", "hold", nullptr};
  auto* const* arguments = const_cast<char* const*>(command.data());
  if (fork() == 0) {
    hold();
    std::raise(SIGKILL);
  }
  if (vfork() == 0) {
    execv(command[0], arguments);
    _exit(1);
  }
  if (vfork() == 0) _exit(9);
  pid_t child = 0;
  posix_spawn(&child, command[0], nullptr, nullptr, arguments, environ);
  while (wait(nullptr) > 0) {
  }
}

void outlive_collector() {
  Handle event = 0;
  start_cuda();
  kill(getppid(), std::stoi(scenario_arguments.at(0)));
  for (int i = 0; i < 200'000; ++i) cuEventCreate(&event, 0);
  kill(getppid(), SIGCONT);
  std::puts("finished");
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"basic", basic},
                       {"brief-peak", brief_peak},
                       {"failures", failures},
                       {"references", references},
                       {"two-gpus", two_gpus},
                       {"threads", threads},
                       {"hold", hold},
                       {"die", die},
                       {"wait", wait_for_signal},
                       {"children", children},
                       {"outlive-collector", outlive_collector}});
}
