// Exports each hooked function, for programs that link to the driver or a library directly.
#include "recorder/cuda/abi.hpp"
#include "recorder/cuda/intercept.hpp"
#include "recorder/cuda/table.hpp"
#include "recorder/real_symbols.hpp"
#include "recorder/recording.hpp"
#include "recorder/stack/libraries.hpp"

namespace vramwhy::recorder::cuda {
namespace {

struct Resolved {
  std::atomic<void*> function;
  std::atomic<uint64_t> generation;
};
std::array<Resolved, static_cast<size_t>(Row::Count)> resolved;

void* resolve(Row row, const void* caller) {
  Resolved& cached = resolved[static_cast<size_t>(row)];
  const uint64_t generation = unload_generation() + 1;
  if (cached.generation.load() == generation) return cached.function.load();

  const Recording hides_the_loaders_allocations;
  const Hook& hook = hook_at(row);
  void* function = find_for_caller(hook.symbol, caller);
  if (function == nullptr) function = find_anywhere(hook.symbol);  // a tail call hides the true caller
  // There is one driver, but each caller may have its own version of a library.
  if (function != nullptr && hook.role != CallRole::Library) {
    cached.function.store(function);
    cached.generation.store(generation);
  }
  return function;
}

__attribute__((noinline)) uint64_t forward(Row row, const void* caller, Call& call) {
  void* real = resolve(row, caller);
  // A weak reference reaches this even when the library is absent.
  if (real == nullptr) return hook_at(row).returns == Returns::Status ? abi::kNotInitialised : 0;
  return intercept(hook_at(row), reinterpret_cast<Function*>(real), call);
}

}  // namespace

#define HOOK(symbol, ...)                                                \
  VRAMWHY_EXPORT uint64_t symbol(VRAMWHY_EACH_WORD(VRAMWHY_PARAMETER)) { \
    Call call{{VRAMWHY_EACH_WORD(VRAMWHY_ARGUMENT)}};                    \
    return forward(Row::symbol, __builtin_return_address(0), call);      \
  }
#include "recorder/cuda/functions.def"
#undef HOOK

}  // namespace vramwhy::recorder::cuda
