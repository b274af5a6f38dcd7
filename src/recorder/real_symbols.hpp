#pragma once

#include <atomic>

// Finds the definitions that the recorder's exports hide.
namespace vramwhy::recorder {

using DlsymFunction = void* (*)(void*, const char*);
DlsymFunction real_dlsym();

// The next definition in the global scope, or null.
void* find_next(const char* symbol);

// The definition that comes before the recorder's, in the executable or an earlier preload, or null.
void* find_ahead(const char* symbol);

// The definition that code at `caller` would reach without the recorder, even in a library that was
// opened with RTLD_LOCAL. Null if there is none.
void* find_for_caller(const char* symbol, const void* caller);

// The definition in any loaded library, or null.
void* find_anywhere(const char* symbol);

// The caller's definition or else any, with its library kept loaded so that the result can be cached.
void* find_and_keep(const char* symbol, const void* caller);

bool is_in_recorder(const void* address);

// A libc function that a hook forwards to, looked up on first use.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* symbol) : symbol_(symbol) {}

  // Null until it has been looked up.
  [[nodiscard]] Function* known() const { return function_.load(std::memory_order_relaxed); }

  Function* get() {
    Function* function = known();
    return function != nullptr ? function : look_up();
  }

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    return get()(arguments...);
  }

 private:
  __attribute__((noinline, cold)) Function* look_up() {
    auto* function = reinterpret_cast<Function*>(find_next(symbol_));
    function_.store(function, std::memory_order_relaxed);
    return function;
  }

  const char* symbol_;
  std::atomic<Function*> function_{nullptr};
};

}  // namespace vramwhy::recorder
