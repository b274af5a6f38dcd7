// Hard places for a recorder to live in. Each scenario must print the same when recorded.
#include <dlfcn.h>
#include <grp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <latch>
#include <random>
#include <thread>

#include "scenarios.hpp"

namespace {

constexpr size_t kBlockBytes = 8 << 20;  // always recorded, with its stack

void* touched(void* block) {
  EXPECT(block != nullptr);
  return touch(block, kBlockBytes);
}

void churn() {
  void* volatile block = std::malloc(256 << 10);
  std::free(block);
}

template <class Work>
void run_in_threads(size_t count, const Work& work) {
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

void keep() {
  touched(std::malloc(kBlockBytes));  // site: kept
  std::puts("kept");
}

void keep_in_child() {
  std::fflush(stdout);
  if (fork() == 0) {
    keep();
    std::exit(0);
  }
  int status = 1;
  EXPECT(wait(&status) > 0 && status == 0);
}

void drop_privileges() {
  constexpr uid_t kNobody = 65534;
  if (getuid() == 0) EXPECT(setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
  keep_in_child();
}

void clear_environment() {
  clearenv();
  keep_in_child();
}

void close_everything() {
  const int output = dup2(STDOUT_FILENO, 900);
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (descriptor != output) close(descriptor);
  }
  churn();
  dup2(output, STDOUT_FILENO);
  keep_in_child();
}

void fork_from_threads() {
  constexpr int kThreads = 64, kForks = 3;
  std::latch start(kThreads);
  std::atomic<int> succeeded = 0;
  const auto work = [&] {
    start.arrive_and_wait();
    for (int i = 0; i < kForks; ++i) {
      const pid_t child = fork();
      churn();
      if (child == 0) _exit(0);
      if (int status = 1; waitpid(child, &status, 0) == child && status == 0) ++succeeded;
    }
  };
  run_in_threads(kThreads, work);
  std::printf("%d\n", succeeded.load());
  keep();
}

// malloc is not re-entrant, so the code that is interrupted, often inside the recorder, maps instead.
void allocate_in_handlers() {
  static std::atomic<int> signals = 0;
  std::signal(SIGALRM, [](int) {
    void* volatile block = std::malloc(kBlockBytes);
    std::free(block);
    ++signals;
  });
  churn();
  itimerval timer{{0, 300}, {0, 300}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  while (signals < 1000) munmap(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
  keep();
}

void allocate_in_destructors() {
  struct Local {
    ~Local() { churn(); }
  };
  static pthread_key_t key;
  pthread_key_create(&key, [](void* value) {
    churn();
    pthread_setspecific(key, value);  // so that it also runs in the last round, after the unwinder's own
  });
  for (int i = 0; i < 200; ++i) {
    std::thread([] {
      thread_local const Local local;
      pthread_setspecific(key, &local);
      churn();
    }).join();
  }
  keep();
}

// Uses all of the stack but `bytes`, and allocates there.
void* allocate_with_room(void* bytes) {
  pthread_attr_t attributes;
  void* bottom = nullptr;
  size_t size = 0;
  EXPECT(pthread_getattr_np(pthread_self(), &attributes) == 0 &&
         pthread_attr_getstack(&attributes, &bottom, &size) == 0);
  const size_t left = static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(bottom);
  asm volatile(""
               :
               : "r"(__builtin_alloca(left - std::min(left, reinterpret_cast<size_t>(bytes))))
               : "memory");
  churn();
  return nullptr;
}

void small_stacks() {
  churn();
  for (size_t room = 2 << 10; room < 160 << 10; room += 1 << 10) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    EXPECT(pthread_attr_setstacksize(&attributes, std::max<size_t>(PTHREAD_STACK_MIN, room + (8 << 10))) ==
           0);
    pthread_t thread{};
    EXPECT(pthread_create(&thread, &attributes, allocate_with_room, reinterpret_cast<void*>(room)) == 0);
    pthread_join(thread, nullptr);
  }
  keep();
}

void small_signal_stack() {
  const size_t guard = sysconf(_SC_PAGESIZE), bytes = 8 << 10;
  auto* memory = static_cast<char*>(
      mmap(nullptr, guard + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const stack_t stack{memory + guard, 0, bytes};
  EXPECT(mprotect(memory, guard, PROT_NONE) == 0 && sigaltstack(&stack, nullptr) == 0);
  struct sigaction action {};
  action.sa_handler = [](int) { churn(); };
  action.sa_flags = SA_ONSTACK;
  churn();
  EXPECT(sigaction(SIGUSR1, &action, nullptr) == 0 && raise(SIGUSR1) == 0);
  keep();
}

// The plugin frees what we allocate, and the other way round.
void trade_with_plugin(int flags) {
  void* plugin = dlopen("libtrader.so", RTLD_NOW | flags);  // found through our own RUNPATH
  EXPECT(plugin != nullptr);
  auto* trade = reinterpret_cast<void* (*)(void*)>(dlsym(plugin, "trade"));
  for (int i = 0; i < 10; ++i) std::free(trade(std::malloc(256 << 10)));
  if (flags != RTLD_DEEPBIND) dlclose(plugin);
}

void reload() {
  const auto work = [] {
    for (int i = 0; i < 100; ++i) trade_with_plugin(0);
  };
  run_in_threads(4, work);
  keep();
}

void deep_binding() {
  for (int i = 0; i < 100; ++i) {
    trade_with_plugin(RTLD_DEEPBIND);
    usleep(5000);
  }
  keep();
}

// A wild pointer writes all over the ring.
void scribble() {
  FILE* maps = std::fopen("/proc/self/maps", "re");
  uint64_t *start = nullptr, *end = nullptr;
  for (std::array<char, 512> line{}; std::fgets(line.data(), line.size(), maps) != nullptr;) {
    if (std::strstr(line.data(), "vramwhy-ring") != nullptr)
      std::sscanf(line.data(), "%p-%p", reinterpret_cast<void**>(&start), reinterpret_cast<void**>(&end));
  }
  std::mt19937_64 random(std::stoul(scenario_arguments.at(0)));
  for (int i = 0; i < 2000; ++i) {
    churn();
    if (start != nullptr)
      start[random() % std::min<size_t>(end - start, 64 + i * 24)] = random() >> random() % 64;
  }
  std::puts("done");
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"drop-privileges", drop_privileges},
                       {"clear-environment", clear_environment},
                       {"close-everything", close_everything},
                       {"fork-from-threads", fork_from_threads},
                       {"signal-handlers", allocate_in_handlers},
                       {"thread-destructors", allocate_in_destructors},
                       {"small-stacks", small_stacks},
                       {"small-signal-stack", small_signal_stack},
                       {"reload", reload},
                       {"deep-binding", deep_binding},
                       {"scribble", scribble}});
}
