#pragma once

#include "remedy/driver.hpp"

// Gives the program logical contexts, which are all the device's primary one to the driver. Each has a handle
// of its own, so that what it made can be freed when it is destroyed.
namespace vramwhy::remedy::shared_contexts {

int create(Word device, Word& handle);
int destroy(Word handle);
bool is_logical(Word handle);

// The driver's context for any handle.
Word real(Word handle);

// These follow the thread's stack of contexts, after the driver has changed it. pop returns the handle that
// was on top, if it is a logical one.
void push(Word handle);
Word pop();

// `release` is the function that frees the thing.
void note_made(Row release, Word thing);
void note_released(Row release, Word thing);

// The primary context has been reset, with all that was in it.
void forget_things(Word primary);

}  // namespace vramwhy::remedy::shared_contexts
