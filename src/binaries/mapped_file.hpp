#pragma once

#include <string>

#include "binaries/bytes.hpp"

namespace vramwhy {

// A regular file's bytes, which cost no heap however many they are.
class MappedFile {
 public:
  // Throws std::runtime_error with the reason.
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

}  // namespace vramwhy
