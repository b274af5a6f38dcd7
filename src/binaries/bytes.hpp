#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace vramwhy {

// A file is not what it claims to be.
struct Damaged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Reads little-endian bytes that nobody vouches for. Going past their end throws Damaged.
class Bytes : public std::string_view {
 public:
  Bytes() = default;
  Bytes(std::string_view bytes) : std::string_view(bytes) {}

  [[nodiscard]] Bytes part(uint64_t offset, uint64_t length) const {
    if (offset > size() || length > size() - offset) throw Damaged("a part of it lies beyond its end");
    return substr(offset, length);
  }

  template <class Value>
  [[nodiscard]] Value read(uint64_t offset) const {
    Value value;
    std::memcpy(&value, part(offset, sizeof value).data(), sizeof value);
    return value;
  }

  [[nodiscard]] std::string_view text_at(uint64_t offset) const {
    const std::string_view rest = part(offset, size() - offset);
    return rest.substr(0, rest.find('\0'));
  }
};

}  // namespace vramwhy
