#include "commands/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <condition_variable>

namespace vramwhy {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool is_capable_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

document::Terminal terminal_of(int descriptor) {
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  const int columns = std::atoi(variable("COLUMNS").data());
  return {static_cast<size_t>(columns > 0 ? columns : size.ws_col),
          is_capable_terminal(descriptor) && variable("NO_COLOR").empty()};
}

Progress::Progress(std::string activity, size_t steps) {
  if (!is_capable_terminal(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;
  painter_ = std::jthread([this, activity = std::move(activity), steps](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    int ticks = 0;
    while (
        !never.wait_for(lock, stop, std::chrono::milliseconds(500), [&] { return stop.stop_requested(); })) {
      const std::string count = steps > 1 ? fmt::format(" {} of {},", done_.load(), steps) : "";
      std::fputs(fmt::format("\r\x1b[K{}:{} {} s", activity, count, ++ticks / 2).c_str(), stderr);
    }
    if (ticks != 0) std::fputs("\r\x1b[K", stderr);
  });
}

}  // namespace vramwhy
