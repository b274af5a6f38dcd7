#pragma once

#include <cstdint>
#include <cstring>

namespace vramwhy::recorder {

// Reads a field of a structure whose layout is known only by its offsets.
template <class Value>
Value field(const void* structure, size_t offset) {
  Value value;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): Value may well be a pointer
  std::memcpy(&value, static_cast<const char*>(structure) + offset, sizeof(Value));
  return value;
}

template <class Value>
Value field(uint64_t address, size_t offset) {
  return field<Value>(reinterpret_cast<const void*>(address), offset);
}

}  // namespace vramwhy::recorder
