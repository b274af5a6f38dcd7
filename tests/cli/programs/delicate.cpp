// Things that a preloaded library tends to break. Each scenario must print the same when recorded.
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <thread>
#include <vramwhy/mark.hpp>

#include "scenarios.hpp"

namespace {

void descriptors() {
  vramwhy::mark("unwinds");
  for (int i = 0; i < 3; ++i) std::printf("%d\n", open("/dev/null", O_RDONLY));
  for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  vramwhy::mark("after closing everything");
  std::printf("%d\n", open("/dev/null", O_RDONLY));
}

void error_numbers() {
  errno = EDOM;
  vramwhy::mark("keeps errno");
  EXPECT(errno == EDOM);
  std::array<uint32_t, 4> arguments{};
  EXPECT(ioctl(-1, _IOC(_IOC_READ | _IOC_WRITE, 'F', 0x29, sizeof arguments), &arguments) == -1 &&
         errno == EBADF);
  EXPECT(ioctl(-1, _IOC(_IOC_READ | _IOC_WRITE, 'F', 0x29, sizeof arguments), nullptr) == -1 &&
         errno == EBADF);
  std::puts("kept");
}

void signal_state() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("SigBlk") || line.starts_with("SigIgn") || line.starts_with("Threads"))
      std::puts(line.c_str());
  }
}

void cancellation() {
  struct Witness {
    ~Witness() { std::puts("unwound"); }
  };
  const pid_t child = fork();
  if (child == 0) pause();
  pthread_t thread{};
  const auto wait_forever = [](void*) -> void* {
    const Witness witness;
    waitpid(-1, nullptr, 0);
    return nullptr;
  };
  pthread_create(&thread, nullptr, wait_forever, nullptr);
  pthread_cancel(thread);
  pthread_join(thread, nullptr);
  kill(child, SIGKILL);
}

void fork_while_unwinding() {
  std::atomic<bool> stop{false};
  std::array<std::jthread, 3> workers;
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      while (!stop) std::thread([] { vramwhy::mark("busy"); }).join();
    });
  }
  for (int i = 0; i < 100; ++i) {
    if (fork() == 0) {
      vramwhy::mark("child");
      _exit(0);
    }
    wait(nullptr);
  }
  stop = true;
  std::puts("forked");
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"descriptors", descriptors},
                       {"errno", error_numbers},
                       {"signals", signal_state},
                       {"cancellation", cancellation},
                       {"fork", fork_while_unwinding}});
}
