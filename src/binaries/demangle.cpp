#include "binaries/demangle.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace vramwhy {
namespace {

std::string demangle(const std::string& symbol) {
  // The compiler's clones (.cold, .isra.0) and symbol versions are not part of the name.
  std::string plain = symbol.substr(0, symbol.find_first_of(".@", 1));
  if (!plain.starts_with("_Z")) return plain;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : plain;
}

// The length of the operator's name at the start of `text`, whose brackets need not pair up; else 0.
size_t operator_length(std::string_view text) {
  for (const std::string_view name :
       {"operator()", "operator new[]", "operator new", "operator delete[]", "operator delete"}) {
    if (text.starts_with(name)) return name.size();
  }
  constexpr std::string_view kWord = "operator";
  return text.starts_with(kWord)
             ? std::min(text.find_first_not_of("<>=!+-*/%&|^~[],", kWord.size()), text.size())
             : 0;
}

}  // namespace

std::string short_name(const std::string& symbol) {
  const std::string full = demangle(symbol);
  std::string name;
  int depth = 0;
  for (std::string_view rest = full; !rest.empty();) {
    size_t step = 1;
    if (const size_t length = operator_length(rest); length != 0) {
      step = length + (rest.substr(length).starts_with(' ') ? 1 : 0);
      if (depth == 0) name += rest.substr(0, length);
    } else if (rest[0] == '<' || rest[0] == '(' || rest[0] == '[') {
      ++depth;
    } else if (rest[0] == '>' || rest[0] == ')' || rest[0] == ']') {
      depth = std::max(0, depth - 1);
    } else if (depth == 0 && rest[0] == ' ') {
      // Either a qualifier follows, or what came before was the return type.
      step = std::min(rest.find_first_of(" :", 1), rest.size());
      const std::string_view word = rest.substr(1, step - 1);
      if (word != "const" && word != "volatile" && word != "&" && word != "&&") {
        name.clear();
        step = 1;
      }
    } else if (depth == 0 && (rest[0] != ':' || (!name.empty() && !name.ends_with("::")))) {
      name += rest[0];  // an anonymous namespace leaves spare colons
    }
    rest.remove_prefix(step);
  }
  return name.empty() ? full : name;
}

}  // namespace vramwhy
