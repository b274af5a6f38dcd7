#pragma once

#include <cstdint>

// Follows the model behind PyTorch's blocks, and asks for a census of its tensors when there is news.
namespace vramwhy::recorder::pools {

// Call for each block. Returns its event's `source`: see trace/training.hpp.
uint64_t follow_model(const void* caller);
// Whether a module is at work, as one was for the latest block of this thread.
bool is_in_module();

// A request has failed, so this may be the last chance to see the model.
void count_model_once_more();

// A buffer has gone back to the driver. A program empties the pool when it thinks that it is rid of a model.
void note_returned_buffer();

// Before an attach, whose collector must be told of them again.
void forget_models();

}  // namespace vramwhy::recorder::pools
