#pragma once

#include <string_view>

#include "ring/layout.hpp"

// This process image's connection to the collector.
namespace vramwhy::recorder::channel {

// Makes a ring and hands it over. A fork's child calls this again, with the parent's token.
bool open(uint64_t fork_token);

// The ring, or null if nothing is being recorded.
ring::Layout* ring();

// False in a vfork child, which shares the ring but is another process.
bool is_own_process();

// Differs for each ring, so that hashes seeded with it are new to each.
uint64_t seed();

// Waits briefly if the ring is full; returns false if the event was lost.
bool write(const Event& event, std::string_view payload);

// Waits until the collector has read the meters for this moment, or `patience_ns` has passed.
void await_readings(uint64_t patience_ns);

}  // namespace vramwhy::recorder::channel
