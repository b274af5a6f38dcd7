#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "collector/collector.hpp"
#include "collector/command_process.hpp"
#include "collector/trace_file.hpp"
#include "commands/commands.hpp"
#include "commands/metrics_file.hpp"
#include "commands/output.hpp"
#include "report/compose.hpp"

namespace vramwhy {
namespace {

// Nothing that goes wrong here may change the exit status, which is the command's.
void print_report(const RecordedRun& run, const Suppressions& suppressions) {
  std::signal(SIGPIPE, SIG_IGN);
  std::string text = "\n";
  if (!run.write_failure.empty())
    text += fmt::format("vramwhy: could not write all of {}: {}\n\n", run.path, run.write_failure);
  try {
    text += document::as_text(compose(read_report({run.path}, "peak", suppressions), false),
                              terminal_of(STDERR_FILENO));
    text += fmt::format("\nMore: vramwhy report {} --all\n", run.path);
  } catch (const std::exception& error) {
    text += fmt::format("vramwhy: {}\n", error.what());
  }
  std::fputs(text.c_str(), stderr);
}

int die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // our core file would replace the command's
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  return 128 + signal;
}

}  // namespace

int run_command(const RunOptions& options) {
  if (options.command.empty()) throw Error("no command to run; for example: vramwhy run -- ./app");
  const Suppressions suppressions(options.suppressions);
  std::optional<MetricsFile> metrics;
  if (!options.prometheus.empty()) metrics.emplace(expand_file_name(options.prometheus), suppressions);
  try {
    const RecordedRun run =
        record(options.command, options.output, fmt::format("{}", fmt::join(options.remedies, ",")),
               [&](const std::string& path) {
                 if (metrics) metrics->follow(path);
               });
    print_report(run, suppressions);
    if (const std::string failure = metrics ? metrics->finish() : ""; !failure.empty())
      std::fputs(fmt::format("vramwhy: no metrics: {}\n", failure).c_str(), stderr);
    return WIFSIGNALED(run.wait_status) ? die_of(WTERMSIG(run.wait_status)) : WEXITSTATUS(run.wait_status);
  } catch (const StartError& error) {
    fmt::print(stderr, "vramwhy: {}\n", error.what());
    return error.status;
  }
}

}  // namespace vramwhy
