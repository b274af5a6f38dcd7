#include "binaries/demangle.hpp"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace vramwhy {
namespace {

// The demangler refuses very long symbols, as kernels' often are. Their leading names can still be read.
std::string leading_names(std::string_view symbol) {
  const bool nested = symbol.starts_with("_ZN");
  std::string names;
  for (symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKL"), symbol.size()));
       nested || names.empty();) {
    size_t length = 0;
    const auto [end, error] = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length);
    symbol.remove_prefix(end - symbol.data());
    if (error != std::errc() || length > symbol.size()) break;
    if (!symbol.starts_with("_GLOBAL__N"))
      names.append(names.empty() ? "" : "::").append(symbol.substr(0, length));
    symbol.remove_prefix(length);
  }
  return names;
}

std::string demangle(const std::string& symbol) {
  // The compiler's clones (.cold, .isra.0) and symbol versions are not part of the name.
  std::string plain = symbol.substr(0, symbol.find_first_of(".@", 1));
  if (!plain.starts_with("_Z")) return plain;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), std::free);
  if (text) return text.get();
  std::string names = leading_names(plain);
  return names.empty() ? plain : names;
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

std::string family_of_kernel(std::string_view symbol) {
  if (symbol.starts_with("_Z")) {
    std::string names = leading_names(symbol);
    return names.empty() ? short_name(std::string(symbol)) : names;
  }
  // A generated name, such as sm90_xmma_gemm_f16f16_128x64, goes on with its variant.
  size_t end = symbol.find('_', 1);
  for (int words = 1; end != std::string_view::npos && words < 3; ++words) {
    const size_t next = symbol.find('_', end + 1);
    if (symbol.substr(end, next - end).find_first_of("0123456789") != std::string_view::npos) break;
    end = next;
  }
  if (end == std::string_view::npos) end = std::max<size_t>(1, symbol.find_last_not_of("0123456789") + 1);
  return std::string(symbol.substr(0, end)) + (end < symbol.size() ? "*" : "");
}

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
