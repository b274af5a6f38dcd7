#include "commands/commands.hpp"
#include "commands/output.hpp"
#include "report/compose.hpp"
#include "report/json.hpp"

namespace vramwhy {
namespace {

std::string render(const Report& report, const ReportOptions& options) {
  if (options.format == "json") return as_json(report);
  const document::Document document = compose(report, options.all);
  return options.format == "markdown" ? document::as_markdown(document) : document::as_text(document);
}

}  // namespace

int report_command(const ReportOptions& options) {
  Report report;
  for (const std::string& file : options.files)
    add_to_report(report, Trace::open(file), file, Moment(options.at));
  write_output(render(report, options), options.output, options.files);
  return 0;
}

}  // namespace vramwhy
