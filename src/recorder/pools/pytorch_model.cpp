#include "recorder/pools/pytorch_model.hpp"

#include "recorder/python/frames.hpp"
#include "recorder/python/inspection.hpp"
#include "recorder/python/interpreter.hpp"
#include "recorder/seen_set.hpp"

namespace vramwhy::recorder::pools {
namespace {

// Every module is called through Module._call_impl, and from 2.1 also through _wrapped_call_impl.
constexpr std::string_view kModuleCall = "_call_impl";
constexpr uint64_t kMostModels = 6, kMostFailures = 2, kMostEmptyings = 3;

// Each is null in a release that lacks it.
struct {
  std::atomic<bool> is_searched;
  std::atomic<bool (*)()> records_gradients;
  std::atomic<int (*)()> backward_task;  // -1 outside the backward pass
  std::atomic<python::RequiresGradient*> requires_gradient;
} library;

SeenSet<1 << 13> known_modules;
std::atomic<uint64_t> models{0}, backward_passes{0}, failures{0}, attaches{0}, emptyings{0},
    passes_at_emptying{0};
std::atomic<bool> in_backward{false};
thread_local bool made_in_module = false;  // of the thread's latest block

__attribute__((noinline, cold)) void search_library(const void* caller) {
  if (library.is_searched.exchange(true)) return;
  const auto find = [&]<class Function>(std::atomic<Function>& function, const char* symbol) {
    function.store(reinterpret_cast<Function>(find_and_keep(symbol, caller)));
  };
  find(library.records_gradients, "_ZN3c108GradMode10is_enabledEv");
  find(library.backward_task, "_ZN5torch8autograd25get_current_graph_task_idEv");
  find(library.requires_gradient, "_ZNK3c1010TensorImpl13requires_gradEv");
}

void ask_for_census(python::Urgency urgency) {
  python::ask_for_census(urgency, library.requires_gradient.load());
}

// Gradients are there as the pass returns, and the optimizer's state after its first step, which accumulation
// may put off.
void follow_backward_pass() {
  if (in_backward.load(std::memory_order_relaxed) || in_backward.exchange(true)) return;
  const uint64_t number = backward_passes.fetch_add(1);
  if (number == 0 || number == 1 || number == 16 || number == 256) ask_for_census(python::Urgency::WhenFree);
}

// Some programs make a loss module in every step, so only the first few count as models.
__attribute__((noinline)) void meet_module(const Recording& recording, uint64_t module) {
  const uint64_t model = python::outermost_receiver(recording, kModuleCall);
  if (!known_modules.contains(mix(attaches.load(std::memory_order_relaxed), model)) &&
      models.fetch_add(1) < kMostModels)
    ask_for_census(python::Urgency::Now);
  known_modules.insert(mix(attaches.load(std::memory_order_relaxed), model));
  known_modules.insert(mix(attaches.load(std::memory_order_relaxed), module));
}

}  // namespace

__attribute__((hot)) uint64_t follow_model(const void* caller) {
  const Recording recording;
  if (!recording || !python::is_present()) return 0;
  if (!library.is_searched.load(std::memory_order_relaxed)) search_library(caller);
  const auto backward_task = library.backward_task.load(std::memory_order_relaxed);
  if (backward_task != nullptr && backward_task() >= 0) {
    follow_backward_pass();
  } else if (in_backward.load(std::memory_order_relaxed)) {
    in_backward.store(false, std::memory_order_relaxed);
  }
  const uint64_t module = python::innermost_receiver(recording, kModuleCall);
  made_in_module = module != 0;
  if (module == 0) return 0;
  if (!known_modules.contains(mix(attaches.load(std::memory_order_relaxed), module)))
    meet_module(recording, module);
  const auto records_gradients = library.records_gradients.load(std::memory_order_relaxed);
  return module | (records_gradients != nullptr && !records_gradients() ? kWithoutGradients : 0);
}

__attribute__((hot)) bool is_in_module() {
  if (!made_in_module) return false;
  const Recording recording;
  return recording && python::is_running(recording, kModuleCall);
}

void forget_models() {
  attaches.fetch_add(1);
  for (std::atomic<uint64_t>* count : {&models, &backward_passes, &failures, &emptyings, &passes_at_emptying})
    count->store(0);
}

void note_returned_buffer() {
  if (const uint64_t passes = backward_passes.load();
      passes != 0 && passes_at_emptying.exchange(passes) != passes && emptyings.fetch_add(1) < kMostEmptyings)
    ask_for_census(python::Urgency::WhenFree);
}

void count_model_once_more() {
  if (failures.fetch_add(1) < kMostFailures) ask_for_census(python::Urgency::Now);
}

}  // namespace vramwhy::recorder::pools
