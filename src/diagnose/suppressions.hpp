#pragma once

#include "diagnose/finding.hpp"

namespace vramwhy {

// Findings that the user has accepted. docs/findings.md gives the file's format.
class Suppressions {
 public:
  Suppressions() = default;

  // Throws Error, naming the line, if a file cannot be read or understood.
  explicit Suppressions(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) load(path);
  }

  [[nodiscard]] bool covers(const Finding& finding) const;

 private:
  struct Condition {
    std::string field, pattern;
  };

  void load(const std::string& path);

  std::vector<std::vector<Condition>> lines_;
};

}  // namespace vramwhy
