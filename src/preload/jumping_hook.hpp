#pragma once

// Defines dlsym or dlopen, for a preloaded library.
//
// Both search from their caller's address, so a call that is none of our business must arrive with the
// program's return address. Only a jump does that, and no compiler promises one. The hook passes its two
// arguments to vramwhy_choose_<name>, which says where to jump.
#if defined(__x86_64__)
#define VRAMWHY_JUMPING_HOOK(name)         \
  asm(".pushsection .text\n"               \
      ".globl " #name                      \
      "\n"                                 \
      ".type " #name ", @function\n" #name \
      ":\n"                                \
      ".cfi_startproc\n"                   \
      "endbr64\n"                          \
      "sub $24, %rsp\n"                    \
      ".cfi_adjust_cfa_offset 24\n"        \
      "mov %rdi, (%rsp)\n"                 \
      "mov %rsi, 8(%rsp)\n"                \
      "call vramwhy_choose_" #name         \
      "\n"                                 \
      "mov (%rsp), %rdi\n"                 \
      "mov 8(%rsp), %rsi\n"                \
      "add $24, %rsp\n"                    \
      ".cfi_adjust_cfa_offset -24\n"       \
      "jmp *%rax\n"                        \
      ".cfi_endproc\n"                     \
      ".size " #name ", . - " #name        \
      "\n"                                 \
      ".popsection\n")
#elif defined(__aarch64__)
#define VRAMWHY_JUMPING_HOOK(name)         \
  asm(".pushsection .text\n"               \
      ".balign 4\n"                        \
      ".globl " #name                      \
      "\n"                                 \
      ".type " #name ", %function\n" #name \
      ":\n"                                \
      ".cfi_startproc\n"                   \
      "hint 34\n"                          \
      "stp x29, x30, [sp, -32]!\n"         \
      ".cfi_def_cfa_offset 32\n"           \
      ".cfi_offset 29, -32\n"              \
      ".cfi_offset 30, -24\n"              \
      "stp x0, x1, [sp, 16]\n"             \
      "bl vramwhy_choose_" #name           \
      "\n"                                 \
      "mov x16, x0\n"                      \
      "ldp x0, x1, [sp, 16]\n"             \
      "ldp x29, x30, [sp], 32\n"           \
      ".cfi_def_cfa_offset 0\n"            \
      ".cfi_restore 29\n"                  \
      ".cfi_restore 30\n"                  \
      "br x16\n"                           \
      ".cfi_endproc\n"                     \
      ".size " #name ", . - " #name        \
      "\n"                                 \
      ".popsection\n")
#endif
