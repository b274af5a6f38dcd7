#include "ledger/frameworks.hpp"

#include <algorithm>

namespace vramwhy {
namespace {

constexpr auto kFrameworks = std::to_array<Framework>({
#include "all_frameworks.inc"
});

bool has_part(std::string_view text, std::string_view part) {
  return !part.empty() && text.find(part) != std::string_view::npos;
}

template <class Predicate>
const Framework* find(Predicate matches) {
  const auto* found = std::find_if(kFrameworks.begin(), kFrameworks.end(), matches);
  return found == kFrameworks.end() ? nullptr : found;
}

}  // namespace

const Framework* framework_named(std::string_view name) {
  return find([&](const Framework& framework) { return framework.name == name; });
}

const Framework* framework_of_library(std::string_view path) {
  return find([&](const Framework& framework) {
    return std::any_of(framework.libraries.begin(), framework.libraries.end(),
                       [&](std::string_view part) { return has_part(path, part); });
  });
}

const Framework* framework_of_function(std::string_view function) {
  return find([&](const Framework& framework) { return has_part(function, framework.function); });
}

}  // namespace vramwhy
