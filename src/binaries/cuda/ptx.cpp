#include <algorithm>
#include <charconv>

#include "binaries/cuda/code_image.hpp"

namespace vramwhy {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";

std::string_view after(std::string_view text, size_t at) { return text.substr(std::min(at, text.size())); }

// Without the white space and comments that it begins with.
std::string_view first_statement(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (;;) {
    text = after(text, text.find_first_not_of(kSpace));
    const std::string_view end = text.starts_with("//") ? "\n" : text.starts_with("/*") ? "*/" : "";
    if (end.empty()) return text;
    text = after(after(text, text.find(end)), end.size());
  }
}

// The next use of a directive that is not in a line comment.
size_t find_directive(std::string_view text, std::string_view directive, size_t from) {
  constexpr size_t kLongestLead = 256;
  for (size_t at = text.find(directive, from); at != kNone; at = text.find(directive, at + 1)) {
    const std::string_view before = text.substr(at - std::min(at, kLongestLead), std::min(at, kLongestLead));
    const std::string_view next = after(text, at + directive.size());
    if (!next.empty() && kSpace.find(next[0]) != kNone && before.find("//", before.rfind('\n') + 1) == kNone)
      return at;
  }
  return kNone;
}

// The compiler gathers a function's local arrays as `.local .align 4 .b8 __local_depot0[4096];`.
uint64_t frame_of(std::string_view body) {
  const std::string_view depot = after(body, body.substr(0, body.find('}')).find("__local_depot"));
  const std::string_view size = after(after(depot, depot.find('[')), 1);
  uint64_t bytes = 0;
  std::from_chars(size.data(), size.data() + size.size(), bytes);
  return bytes;
}

// Any call but one to the compiler's helpers or to printf, and any alloca.
bool may_recurse(std::string_view body) {
  for (size_t at = body.find("call"); at != kNone; at = body.find("call", at + 1)) {
    const std::string_view call = body.substr(at, body.find_first_of(";}", at) - at);
    const bool is_instruction = (call.starts_with("call.uni") || call.starts_with("call ")) && at != 0 &&
                                kSpace.find(body[at - 1]) != kNone;
    if (is_instruction && call.find("__") == kNone && call.find("vprintf") == kNone) return true;
  }
  return body.find("alloca.") != kNone;
}

}  // namespace

bool is_ptx(Bytes bytes) { return first_statement(bytes.substr(0, 1 << 16)).starts_with(".version"); }

Target target_of_ptx(Bytes ptx) {
  std::string_view text = after(ptx, find_directive(ptx, ".target", 0));
  text = after(after(text, text.substr(0, text.find('\n')).find('_')), 1);
  Target target{CodeForm::Ptx, 0};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), target.capability);
  if (error != std::errc()) throw Damaged("the PTX names no target");
  if (end != text.data() + text.size() && (*end == 'a' || *end == 'f')) target.suffix = *end;
  return target;
}

ImageContents read_ptx(Bytes ptx) {
  constexpr std::string_view kEntry = ".entry";
  ImageContents contents{{}, ptx.size()};
  for (size_t at = find_directive(ptx, kEntry, 0), next = 0; at != kNone; at = next) {
    next = find_directive(ptx, kEntry, at + 1);
    const std::string_view body = first_statement(after(ptx.substr(at, next - at), kEntry.size()));
    if (body.find('{') < body.find(';'))  // else it is only declared
      contents.kernels.push_back(
          {body.substr(0, body.find_first_of("( \t\r\n")), body.size(), frame_of(body), may_recurse(body)});
  }
  return contents;
}

}  // namespace vramwhy
