#pragma once

#include "remedy/driver.hpp"

// What stands in for the driver's functions. Each returns the call's status.
namespace vramwhy::remedy {

constexpr int kNone = -1;

struct Call {
  Row row;
  Words words;
  int first = kNone, second = kNone;  // the numbers of its row

  [[nodiscard]] int forward() const { return call_next(row, words); }
  [[nodiscard]] Word& result() const { return *reinterpret_cast<Word*>(words[0]); }
};

int look_up(Call& call);

// The numbers are the places of the device, and of parameters that ask for a special context.
int create_context(Call& call);
int destroy_context(Call& call);
int push_context(Call& call);
int pop_context(Call& call);
int set_context(Call& call);
int reset_context(Call& call);
int release_context(Call& call);
int set_limit(Call& call);
int get_limit(Call& call);

// The numbers are the places of arguments that are contexts.
int name_contexts(Call& call);

// The number is the row of the function that releases the thing.
int make(Call& call);
int release(Call& call);
int load_file(Call& call);
int load_image(Call& call);

int compile(Call& call);
int get_kernel(Call& call);

}  // namespace vramwhy::remedy
