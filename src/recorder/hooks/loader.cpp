// Hooks dlsym, through which most programs reach the driver, and dlclose.
#include <dlfcn.h>

#include "recorder/cuda/table.hpp"
#include "recorder/cuda/wrap.hpp"
#include "recorder/pools/cupy.hpp"
#include "recorder/python/interpreter.hpp"
#include "recorder/real_symbols.hpp"
#include "recorder/recording.hpp"
#include "recorder/stack/libraries.hpp"

// dlsym searches from its caller's address, so a look-up that is none of our business must arrive with
// the program's return address. Only a jump does that, and no compiler promises one. This stub asks
// vramwhy_choose_dlsym where to jump.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call vramwhy_choose_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .balign 4
  .globl dlsym
  .type dlsym, %function
dlsym:
  .cfi_startproc
  hint 34
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset 29, -32
  .cfi_offset 30, -24
  stp x0, x1, [sp, 16]
  bl vramwhy_choose_dlsym
  mov x16, x0
  ldp x0, x1, [sp, 16]
  ldp x29, x30, [sp], 32
  .cfi_def_cfa_offset 0
  .cfi_restore 29
  .cfi_restore 30
  br x16
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#endif

namespace vramwhy::recorder {
namespace {

Next<int(void*)> real_dlclose("dlclose");

void* look_up_hooked_function(void* library, const char* symbol) {
  void* found = real_dlsym()(library, symbol);
  // Our own export must not make a program believe that CUDA is loaded.
  if (is_in_recorder(found)) {
    found = library == RTLD_DEFAULT ? find_for_caller(symbol, __builtin_return_address(0)) : nullptr;
    if (found == nullptr) found = real_dlsym()(RTLD_NEXT, symbol);  // on failure, this sets dlerror
  }
  return cuda::wrap(*cuda::find_by_symbol(symbol), found);
}

}  // namespace

extern "C" __attribute__((used)) DlsymFunction vramwhy_choose_dlsym(void* library, const char* symbol) {
  // An embedded interpreter may be loaded late, and shows itself when it is started or imports an extension.
  if (symbol != nullptr && symbol[0] == 'P' && symbol[1] == 'y') {
    if (const Recording recording; recording) python::find_interpreter(recording);
    pools::watch_for_cupy(library, symbol);
  }
  const bool hooked = library != RTLD_NEXT && symbol != nullptr && cuda::find_by_symbol(symbol) != nullptr;
  return hooked ? look_up_hooked_function : real_dlsym();
}

VRAMWHY_EXPORT int dlclose(void* library) noexcept {
  const int result = real_dlclose(library);
  if (const Recording recording; recording) report_library_changes(recording);
  return result;
}

}  // namespace vramwhy::recorder
