#pragma once

#include "remedy/driver.hpp"

// Starts each context with a stack limit of 0. The driver then reserves what each kernel's frame needs as it
// is launched, which is enough for all but those whose stack has no known bound.
namespace vramwhy::remedy::small_stack {

void shrink_current_context();
void forget_context(Word context);

// The program has a limit of its own from now on.
void leave_current_context();
bool is_current_context_shrunk();

// Finds the kernels that rely on the default limit, which comes back for good when one of them is asked for.
void read_image(const void* image);
void read_file(const char* path);
void note_kernel(const char* symbol);

}  // namespace vramwhy::remedy::small_stack
