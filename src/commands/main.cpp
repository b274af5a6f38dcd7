#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "commands/commands.hpp"

namespace vramwhy {
namespace {

// Everything from `--`, or from the first word that is not ours, is the command, whatever it looks like.
std::vector<std::string> take_command(std::vector<std::string>& words) {
  auto start = words.begin() + 1;
  for (; start != words.end() && start->starts_with('-') && *start != "--"; ++start) {
    if ((*start == "-o" || *start == "--output") && start + 1 != words.end()) ++start;
  }
  std::vector<std::string> command(start != words.end() && *start == "--" ? start + 1 : start, words.end());
  words.erase(start, words.end());
  return command;
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Says where a CUDA program's memory went.", "vramwhy");
  app.set_version_flag("--version", "vramwhy " VRAMWHY_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run;
  CLI::App* run_app =
      app.add_subcommand("run", "Record `-- COMMAND...`, print its report on stderr, and exit as it did");
  run_app->add_option("-o,--output", run.output, "The trace to write (default: a new COMMAND.vramwhy)")
      ->type_name("FILE");
  run_app->footer("Example: vramwhy run -- python train.py --epochs 1");

  ReportOptions report;
  CLI::App* report_app = app.add_subcommand("report", "Report on recorded traces");
  report_app->add_option("FILE", report.files, "Traces written by `run`")->required();
  report_app->add_option("--at", report.at,
                         "peak (default), end, a mark, MARK#N for its Nth time, or a time such as 1.5s");
  report_app->add_option("--format", report.format, "text by default")
      ->check(CLI::IsMember({"text", "markdown", "json"}));
  report_app->add_option("-o,--output", report.output, "Write here instead of to stdout")->type_name("FILE");
  report_app->add_flag("--all", report.all, "Show every process, row and site");
  report_app->footer("Example: vramwhy report app.vramwhy --at end --format markdown");

  const CLI::App* doctor_app =
      app.add_subcommand("doctor", "Say what can be seen on this machine, and why not");

  const bool is_run = !words.empty() && words.front() == "run";
  if (is_run) run.command = take_command(words);
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : is_run ? kRunFailed : kBadUsage;
  }
  if (run_app->parsed()) return run_command(run);
  if (report_app->parsed()) return report_command(report);
  if (doctor_app->parsed()) return doctor_command();
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace vramwhy

int main(int argc, char** argv) {
  try {
    return vramwhy::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "vramwhy: %s\n", error.what());
    return argc > 1 && std::string_view(argv[1]) == "run" ? vramwhy::kRunFailed : vramwhy::kBadUsage;
  }
}
