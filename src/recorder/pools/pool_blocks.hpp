#pragma once

#include <cstdint>

// What each framework's adapter reports. `pool` is the framework's name in src/ledger/frameworks.
namespace vramwhy::recorder::pools {

void note_taken(const char* pool, int device, uint64_t address, uint64_t bytes);
void note_returned(uint64_t address);
void note_refused(const char* pool, int device, uint64_t bytes);

}  // namespace vramwhy::recorder::pools
