// Hooks operator new and delete. The C++ runtime's call malloc and are seen there, but jemalloc's and
// tcmalloc's do not. They are declared by their mangled names, because there is no C++ runtime here.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "recorder/hooks/heap.hpp"
#include "recorder/hooks/sanitizer.hpp"
#include "recorder/real_symbols.hpp"

namespace vramwhy::recorder {
namespace {

// After the size or pointer come at most a size, an alignment and a nothrow tag.
using Word = uintptr_t;
using Operator = void*(Word, Word, Word);

bool is_in_cpp_runtime(const void* function) {
  Dl_info library{};
  return dladdr(function, &library) == 0 || std::strstr(library.dli_fname, "libstdc++") != nullptr ||
         std::strstr(library.dli_fname, "libc++") != nullptr;
}

// The runtime's ordinary operators call each other, and in the end malloc and free. Unless something has
// replaced one of those, that detour through several hooks can be left out.
bool ends_in_our_malloc(std::string_view symbol) {
  constexpr std::array kOrdinary{"_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"};
  // A program that takes a function's address hides who defines it, as Python does with the first two.
  constexpr std::array kOfTheHeap{"malloc", "free", "calloc", "realloc", "posix_memalign"};
  const auto is_ours = [](const char* name) { return find_ahead(name) == nullptr; };
  const auto is_unchanged = [&](const char* name) {
    return is_ours(name) && is_in_cpp_runtime(find_next(name));
  };
  return std::find(kOrdinary.begin(), kOrdinary.end(), symbol) != kOrdinary.end() &&
         std::ranges::all_of(kOfTheHeap, is_ours) && std::ranges::all_of(kOrdinary, is_unchanged);
}

class HookedOperator {
 public:
  explicit constexpr HookedOperator(const char* symbol) : symbol_(symbol) {}

  // No state is held across the real call, which may throw.
  void* allocate(const void* caller, Word bytes, Word second, Word third) {
    void* block =
        bytes != 0 && is_malloc_.load(std::memory_order_relaxed) ? recorder::allocate(bytes) : nullptr;
    return block != nullptr ? block : forward_allocation(caller, bytes, second, third);
  }

  void release(const void* caller, Word block, Word second, Word third) {
    is_malloc_.load(std::memory_order_relaxed) ? recorder::release(reinterpret_cast<void*>(block))
                                               : forward_release(caller, block, second, third);
  }

 private:
  __attribute__((noinline)) void* forward_allocation(const void* caller, Word bytes, Word second,
                                                     Word third) {
    Operator* function = real(caller);
    if (!bypasses_malloc_) return function(bytes, second, third);
    return note_allocation("operator new", function(bytes, second, third), bytes);
  }

  __attribute__((noinline)) void forward_release(const void* caller, Word block, Word second, Word third) {
    Operator* function = real(caller);
    if (bypasses_malloc_) note_free(reinterpret_cast<void*>(block));
    function(block, second, third);
  }

  Operator* real(const void* caller) {
    Operator* function = real_.load(std::memory_order_acquire);
    return function != nullptr ? function : resolve(caller);
  }

  __attribute__((noinline)) Operator* resolve(const void* caller) {
    void* found = find_next(symbol_);
    bypasses_malloc_ = !has_sanitizer() && !is_in_cpp_runtime(found);
    if (found == nullptr) found = find_in_local_runtime(caller);
    is_malloc_ = !has_sanitizer() && is_in_cpp_runtime(found) && ends_in_our_malloc(symbol_);
    real_.store(reinterpret_cast<Operator*>(found), std::memory_order_release);
    return reinterpret_cast<Operator*>(found);
  }

  // In a C program such as Python, the C++ runtime is loaded late and locally. It is kept loaded, because
  // every library's calls will come to it.
  void* find_in_local_runtime(const void* caller) const {
    for (const char* name : {"libstdc++.so.6", "libc++.so.1"}) {
      void* runtime = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
      if (void* found = runtime == nullptr ? nullptr : real_dlsym()(runtime, symbol_)) return found;
    }
    return find_and_keep(symbol_, caller);
  }

  const char* symbol_;
  std::atomic<Operator*> real_{nullptr};
  std::atomic<bool> bypasses_malloc_{false}, is_malloc_{false};
};

}  // namespace

#define HOOK_OPERATOR(Result, symbol, method)                                              \
  VRAMWHY_EXPORT __attribute__((hot)) Result symbol(Word first, Word second, Word third) { \
    static constinit HookedOperator hooked(#symbol);                                       \
    return hooked.method(__builtin_return_address(0), first, second, third);               \
  }
// Each has a form for arrays.
#define HOOK_NEW(suffix) \
  HOOK_OPERATOR(void*, _Znwm##suffix, allocate) HOOK_OPERATOR(void*, _Znam##suffix, allocate)
#define HOOK_DELETE(suffix) \
  HOOK_OPERATOR(void, _ZdlPv##suffix, release) HOOK_OPERATOR(void, _ZdaPv##suffix, release)

// NOLINTBEGIN(readability-identifier-naming)
HOOK_NEW()
HOOK_NEW(RKSt9nothrow_t)
HOOK_NEW(St11align_val_t)
HOOK_NEW(St11align_val_tRKSt9nothrow_t)
HOOK_DELETE()
HOOK_DELETE(m)
HOOK_DELETE(RKSt9nothrow_t)
HOOK_DELETE(St11align_val_t)
HOOK_DELETE(mSt11align_val_t)
HOOK_DELETE(St11align_val_tRKSt9nothrow_t)
// NOLINTEND(readability-identifier-naming)

}  // namespace vramwhy::recorder
