#pragma once

#include <string>
#include <vector>

#include "commands/commands.hpp"
#include "report/document.hpp"

namespace vramwhy {

// Lays out a report or a comparison in the format that was asked for.
template <class Content>
std::string render(const Content& content, const ReportOptions& options) {
  if (options.format == "json") return as_json(content);
  const document::Document document = compose(content, options.all);
  return options.format == "markdown" ? document::as_markdown(document) : document::as_text(document);
}

// One line of `doctor`.
void print_check(bool works, std::string_view topic, const std::string& text);

// Writes to `path`, or to stdout if it is empty. Throws Error on failure, and rather than replace one of
// the `inputs`.
void write_output(const std::string& text, const std::string& path, const std::vector<std::string>& inputs);

}  // namespace vramwhy
