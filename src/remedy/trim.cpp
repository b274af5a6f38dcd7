#include "remedy/trim.hpp"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "remedy/driver.hpp"

namespace vramwhy::remedy::trim {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Asking glibc how much is free costs as much as returning it, so this just trims, for at most 1% of the
// time.
void* trim_now_and_then(void* /*unused*/) {
  for (Clock::duration pause = 1s;;) {
    std::this_thread::sleep_for(pause);
    const auto began = Clock::now();
    malloc_trim(0);
    pause = std::clamp<Clock::duration>((Clock::now() - began) * 100, 1s, 30s);
  }
}

}  // namespace

void start() {
  // Small freed blocks would wait unmerged, and whatever reused them would pin their pages all over the heap.
  mallopt(M_MXFAST, 0);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // the program's signals are not for this thread
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, trim_now_and_then, nullptr) == 0) {
    pthread_setname_np(thread, "vramwhy-trim");
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

AfterLongCall::~AfterLongCall() {
  if (is_on(Remedy::Trim) && Clock::now() - began_ > 50ms) malloc_trim(0);
}

}  // namespace vramwhy::remedy::trim
