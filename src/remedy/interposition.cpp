// Stands between the program and the driver, whether it links, uses dlsym or uses cuGetProcAddress.
#include <atomic>
#include <cstring>
#include <tuple>

#include "preload/jumping_hook.hpp"
#include "preload/libc_dlsym.hpp"
#include "remedy/hooks.hpp"

VRAMWHY_JUMPING_HOOK(dlsym);

namespace vramwhy::remedy {

#define row(symbol) static_cast<int>(Row::symbol)
#define HOOK(symbol, handler, ...)                                                                     \
  extern "C" __attribute__((visibility("default"))) int symbol(Word a, Word b, Word c, Word d, Word e, \
                                                               Word f, Word g, Word h) {               \
    Call call{Row::symbol, {a, b, c, d, e, f, g, h}, __VA_ARGS__};                                     \
    return handler(call);                                                                              \
  }
#include "remedy/functions.def"
#undef HOOK
#undef row

namespace {

using Function = int(Word, Word, Word, Word, Word, Word, Word, Word);
using Dlsym = void*(void*, const char*);

struct Hook {
  const char* symbol;
  Function* ours;
  int (*handler)(Call&);
  std::atomic<void*> next;
};
constinit std::array<Hook, static_cast<size_t>(Row::Count)> hooks{{
#define HOOK(symbol, handler, ...) {#symbol, symbol, handler},
#include "remedy/functions.def"
#undef HOOK
}};

// The recorder's, if it is there, so that it sees what the remedies really do.
Dlsym* next_dlsym() {
  static std::atomic<Dlsym*> function{nullptr};
  if (function.load() == nullptr) function.store(reinterpret_cast<Dlsym*>(libc_dlsym()(RTLD_NEXT, "dlsym")));
  return function.load();
}

void* next_of(Hook& hook) {
  if (hook.next.load() == nullptr) hook.next.store(next_function(hook.symbol));
  return hook.next.load();
}

// PyTorch calls some of these for every kernel, so each is hooked only if a remedy that is on needs it.
bool is_needed(const Hook& hook) {
  const bool only_for_sharing = hook.handler == name_contexts || hook.handler == release ||
                                hook.handler == push_context || hook.handler == pop_context ||
                                hook.handler == set_context;
  return is_on(Remedy::ShareContext) ||
         (!only_for_sharing && (is_on(Remedy::SmallStack) || is_on(Remedy::Trim)));
}

Hook* find_hook(const char* symbol) {
  if (symbol == nullptr || std::strncmp(symbol, "cu", 2) != 0) return nullptr;
  for (Hook& hook : hooks) {
    if (std::strcmp(hook.symbol, symbol) == 0) return &hook;
  }
  return nullptr;
}

void* look_up_hooked_function(void* library, const char* symbol) {
  Hook& hook = *find_hook(symbol);
  if (library != RTLD_DEFAULT) {
    void* found = next_dlsym()(library, symbol);
    if (found != reinterpret_cast<void*>(hook.ours) &&
        (found == nullptr || !is_needed(hook) || found != next_of(hook)))
      return found;
  }
  // Our own export must not make a program believe that CUDA is loaded.
  return next_of(hook) != nullptr ? reinterpret_cast<void*>(hook.ours)
                                  : next_dlsym()(library, "cuda_driver_is_not_loaded");
}

int call_function(void* function, const Words& words) {
  return function == nullptr ? kNotInitialised : std::apply(reinterpret_cast<Function*>(function), words);
}

}  // namespace

extern "C" __attribute__((used)) Dlsym* vramwhy_choose_dlsym(void* library, const char* symbol) {
  return library != RTLD_NEXT && find_hook(symbol) != nullptr ? look_up_hooked_function : next_dlsym();
}

void* next_function(const char* symbol) {
  static std::atomic<void*> driver{nullptr};
  if (driver.load() == nullptr) driver.store(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
  void* function = driver.load() == nullptr ? nullptr : next_dlsym()(driver.load(), symbol);
  if (function == nullptr) dlerror();
  return function;
}

int call_next(Row row, const Words& words) {
  return call_function(next_of(hooks[static_cast<size_t>(row)]), words);
}
int call_next(const char* symbol, const Words& words) { return call_function(next_function(symbol), words); }

Word current_context() {
  static Hook query{"cuCtxGetCurrent"};
  Word context = 0;
  call_function(next_of(query), {address_of(context)});
  return context;
}

// cuGetProcAddress(name, &function, ...). Comparing addresses tells the versions of a function apart.
int look_up(Call& call) {
  const int status = call.forward();
  const auto* name = reinterpret_cast<const char*>(call.words[0]);
  auto** function = reinterpret_cast<void**>(call.words[1]);
  if (status != 0 || name == nullptr || function == nullptr || *function == nullptr) return status;
  for (Hook& hook : hooks) {
    if (std::string_view(hook.symbol).starts_with(name) && is_needed(hook) && next_of(hook) == *function)
      *function = reinterpret_cast<void*>(hook.ours);
  }
  return status;
}

}  // namespace vramwhy::remedy
