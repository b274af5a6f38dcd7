// A library's worker thread has none of the user's frames, so it remembers the stack that started it.
#include <pthread.h>

#include "recorder/real_symbols.hpp"
#include "recorder/stack/capture.hpp"

namespace vramwhy::recorder {
namespace {

using Routine = void*(void*);

Next<int(pthread_t*, const pthread_attr_t*, Routine*, void*)> real_pthread_create("pthread_create");

// Held from pthread_create until the thread has begun. A thread that finds none free goes without.
struct Start {
  std::atomic<Routine*> routine;
  void* argument;
  uint64_t stack;
};
std::array<Start, 256> starts;

Start* claim_start(Routine* routine, void* argument) {
  const Recording recording;
  if (!recording || routine == nullptr) return nullptr;
  for (Start& start : starts) {
    if (Routine* none = nullptr; !start.routine.compare_exchange_strong(none, routine)) continue;
    start.argument = argument;
    start.stack = capture_stack(recording);
    return &start;
  }
  return nullptr;
}

void* begin_thread(void* claimed) {
  Start& start = *static_cast<Start*>(claimed);
  void* argument = start.argument;
  starter_stack = start.stack;
  return start.routine.exchange(nullptr)(argument);
}

}  // namespace

VRAMWHY_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, Routine* routine,
                                  void* argument) noexcept {
  Start* start = claim_start(routine, argument);
  if (start == nullptr) return real_pthread_create(thread, attributes, routine, argument);
  const int status = real_pthread_create(thread, attributes, begin_thread, start);
  if (status != 0) start->routine.store(nullptr);
  return status;
}

}  // namespace vramwhy::recorder
