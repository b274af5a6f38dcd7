#pragma once

#include <array>
#include <string_view>
#include <vector>

namespace vramwhy {

enum class Remedy { ShareContext, Trim, SmallStack, Lazy, JitCache };

constexpr std::array<std::string_view, 5> kRemedyNames{"share-context", "trim", "small-stack", "lazy",
                                                       "jit-cache"};

// It holds the names of those to apply, with commas between them.
constexpr const char* kRemedyVariable = "VRAMWHY_REMEDIES";

constexpr std::string_view name_of(Remedy remedy) { return kRemedyNames[static_cast<size_t>(remedy)]; }

inline std::vector<std::string_view> names_of(const std::vector<Remedy>& remedies) {
  std::vector<std::string_view> names;
  names.reserve(remedies.size());
  for (const Remedy remedy : remedies) names.push_back(name_of(remedy));
  return names;
}

}  // namespace vramwhy
