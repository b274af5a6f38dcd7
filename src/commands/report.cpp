#include "commands/commands.hpp"
#include "commands/output.hpp"
#include "report/compose.hpp"
#include "report/json.hpp"

namespace vramwhy {

int report_command(const ReportOptions& options) {
  const Report report = make_report(options.files, Moment(options.at), Suppressions(options.suppressions));
  write_output(render(report, options), options.output, options.files);
  return 0;
}

}  // namespace vramwhy
