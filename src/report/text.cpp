#include <fmt/core.h>

#include <algorithm>

#include "ledger/wording.hpp"
#include "report/document.hpp"

namespace vramwhy::document {
namespace {

constexpr size_t kProseWidth = 108, kNarrowestLabels = 34, kWidestLabels = 48;

std::string wrapped(std::string_view text, size_t indent) {
  std::string result;
  while (indent + text.size() > kProseWidth) {
    const size_t space = text.rfind(' ', kProseWidth - indent);
    if (space == std::string_view::npos || space == 0) break;
    result.append(text.substr(0, space)).append("\n").append(indent, ' ');
    text.remove_prefix(space + 1);
  }
  return result.append(text).append("\n");
}

std::string lay_out(const Heading& heading) { return printable(heading.text) + '\n'; }

std::string lay_out(const Code& code) { return printable(code.text) + '\n'; }

std::string lay_out(const Paragraph& paragraph) { return wrapped(printable(paragraph.text), 0); }

std::string lay_out(const Notice& notice) {
  std::string text;
  const size_t indent = notice.tag.size() + 2;
  for (const std::string& line : notice.lines) {
    text += fmt::format("{:{}}{}", text.empty() ? notice.tag : "", indent, wrapped(printable(line), indent));
  }
  return text;
}

std::string lay_out(const Table& table) {
  size_t width = kNarrowestLabels;
  for (const Line& line : table.lines)
    width = std::max(width, std::min(kWidestLabels, size_t{2} * line.depth + line.label.size()));
  std::string text;
  for (const Line& line : table.lines) {
    const std::string label = std::string(size_t{2} * line.depth, ' ') + printable(line.label);
    const bool has_unit = line.depth == 0 && !line.amount.empty();
    std::string row = fmt::format("{:{}} {:>7} {:3}   {}", label, width, line.amount, has_unit ? "MiB" : "",
                                  printable(line.detail));
    text += row.erase(row.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace

std::string as_text(const Document& document) {
  std::string text;
  for (const Part& part : document) {
    text +=
        (text.empty() ? "" : "\n") + std::visit([](const auto& content) { return lay_out(content); }, part);
  }
  return text;
}

}  // namespace vramwhy::document
