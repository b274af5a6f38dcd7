#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "commands/commands.hpp"
#include "preload/remedy_names.hpp"

namespace vramwhy {
namespace {

// Everything from `--`, or from the first word that is not ours, is the command, whatever it looks like.
std::vector<std::string> take_command(std::vector<std::string>& words) {
  auto start = words.begin() + 1;
  for (; start != words.end() && start->starts_with('-') && *start != "--"; ++start) {
    constexpr std::array kWithValue{"-o", "--output", "--suppress", "--apply", "--verify", "--format"};
    if (std::find(kWithValue.begin(), kWithValue.end(), *start) != kWithValue.end() &&
        start + 1 != words.end())
      ++start;
  }
  std::vector<std::string> command(start != words.end() && *start == "--" ? start + 1 : start, words.end());
  words.erase(start, words.end());
  return command;
}

void add_suppress_option(CLI::App& app, std::vector<std::string>& files) {
  app.add_option("--suppress", files, "Leave out the findings that this file lists")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

void add_output_options(CLI::App& app, ReportOptions& options) {
  app.add_option("--format", options.format, "text by default")
      ->check(CLI::IsMember({"text", "markdown", "json"}));
  app.add_option("-o,--output", options.output, "Write here instead of to stdout")->type_name("FILE");
  app.add_flag("--all", options.all, "Show everything, not only what fits a screen");
}

void add_layout_options(CLI::App& app, ReportOptions& options) {
  app.add_option("--at", options.at,
                 "peak (default), end, a mark, MARK#N for its Nth time, or a time such as 1.5s");
  add_output_options(app, options);
}

CLI::App* add_run(CLI::App& parent, RunOptions& run) {
  CLI::App* app =
      parent.add_subcommand("run", "Record `-- COMMAND...`, print its report on stderr, and exit as it did");
  app->add_option("-o,--output", run.output, "The trace to write (default: a new COMMAND.vramwhy)")
      ->type_name("FILE");
  app->add_option("--apply", run.remedies, "Change what the command does, to save memory")
      ->type_name("REMEDY,...")
      ->delimiter(',')
      ->check(CLI::IsMember(std::vector<std::string>(kRemedyNames.begin(), kRemedyNames.end())));
  add_suppress_option(*app, run.suppressions);
  app->footer("Example: vramwhy run -- python train.py --epochs 1");
  return app;
}

CLI::App* add_tune(CLI::App& parent, ReportOptions& report, TuneOptions& tune) {
  CLI::App* app =
      parent.add_subcommand("tune", "Run `-- COMMAND...` several times, and measure what each remedy saves");
  app->add_option("--verify", tune.verify,
                  "A shell command that must succeed after each run, whose output it reads")
      ->type_name("COMMAND");
  add_output_options(*app, report);
  app->footer("Example: vramwhy tune --verify 'grep -q PASSED' -- ./app");
  return app;
}

CLI::App* add_inspect(CLI::App& parent, ReportOptions& report, InspectFlags& flags) {
  CLI::App* app =
      parent.add_subcommand("inspect", "List the GPU code in binaries and JIT caches; needs no GPU");
  app->add_option("PATH", report.files, "Programs, libraries, objects, fatbins, cubins, PTX or folders")
      ->required();
  app->add_option_function<std::string>(
         "--gpu", [&flags](const std::string& text) { flags.gpu = text; },
         "Say whether it runs on sm_87, 8.7, orin and so on (default: this machine's)")
      ->type_name("GPU");
  app->add_flag("--list", flags.list, "Count images only, without unpacking their kernels");
  app->add_flag("--no-dependencies", flags.no_dependencies, "Leave out the libraries that a file needs");
  add_output_options(*app, report);
  app->footer("Example: vramwhy inspect ./app ~/.nv/ComputeCache --gpu orin");
  return app;
}

void add_limit_options(CLI::App& app, const std::string& space, SpaceLimits& limits) {
  const auto add = [&](const std::string& name, std::optional<std::string>& value, const std::string& help) {
    return app.add_option_function<std::string>(
        name, [&value](const std::string& text) { value = text; }, help);
  };
  add("--max-" + space, limits.most, "Fail if the peak is higher, such as 2G")->type_name("SIZE");
  add("--max-" + space + "-growth", limits.growth,
      "Tolerate leaks up to this, such as 1M/iteration or 10M/min")
      ->type_name("RATE");
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Says where a CUDA program's memory went, and whether it leaks.", "vramwhy");
  app.set_version_flag("--version", "vramwhy " VRAMWHY_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run;
  const CLI::App* run_app = add_run(app, run);

  ReportOptions report;
  CLI::App* report_app = app.add_subcommand("report", "Report on recorded traces");
  report_app->add_option("FILE", report.files, "Traces written by `run`")->required();
  add_layout_options(*report_app, report);
  add_suppress_option(*report_app, report.suppressions);
  report_app->footer("Example: vramwhy report app.vramwhy --at end --format markdown");

  CheckOptions check;
  CLI::App* check_app =
      app.add_subcommand("check", "Exit 1 on a leak, a broken budget, or memory that was not seen");
  check_app->add_option("FILE", check.file, "A trace written by `run`")->required();
  add_limit_options(*check_app, "gpu", check.gpu);
  add_limit_options(*check_app, "host", check.host);
  add_suppress_option(*check_app, check.suppressions);
  check_app->add_flag("--allow-blind", check.allow_blind, "Pass even if part of the run was not seen");
  check_app->footer("Example: vramwhy check app.vramwhy --max-gpu 6G --max-host 2G");

  CLI::App* diff_app = app.add_subcommand("diff", "Compare two runs, or two moments of one");
  diff_app->add_option("FILE", report.files, "Two traces, each as FILE or FILE@MOMENT")
      ->required()
      ->expected(2);
  add_layout_options(*diff_app, report);
  diff_app->footer("Example: vramwhy diff app.vramwhy@warm-up app.vramwhy@end");

  TuneOptions tune;
  const CLI::App* tune_app = add_tune(app, report, tune);
  InspectFlags inspect;
  const CLI::App* inspect_app = add_inspect(app, report, inspect);
  CLI::App* doctor_app = app.add_subcommand("doctor", "Say what can be seen on this machine, and why not");

  const CLI::Option* self_test =
      doctor_app->add_flag("--self-test")
          ->description("Also record a small CUDA program, and check what the ledger says");
  const CLI::Option* test_program = doctor_app->add_flag(kSelfTestProgram)->group("");

  const bool is_run = !words.empty() && words.front() == "run";
  if (is_run) run.command = take_command(words);
  if (!words.empty() && words.front() == "tune") tune.command = take_command(words);
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : is_run ? kRunFailed : kBadUsage;
  }
  if (run_app->parsed()) return run_command(run);
  if (report_app->parsed()) return report_command(report);
  if (check_app->parsed()) return check_command(check);
  if (diff_app->parsed()) return diff_command(report);
  if (tune_app->parsed()) return tune_command(tune, report);
  if (inspect_app->parsed()) return inspect_command(report, inspect);
  if (*test_program) return self_test_program();
  if (doctor_app->parsed()) return doctor_command() != 0 ? 1 : *self_test ? self_test_command() : 0;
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
