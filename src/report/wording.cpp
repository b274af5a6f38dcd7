#include "report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>

namespace vramwhy {
namespace {

constexpr double kMebibyte = 1 << 20;

std::string ending_text(const ProcessReport& process) {
  if (process.end == EndReason::Replaced) return "executed another program";
  if (!process.exit) return process.end == EndReason::Died ? "ended" : "was still running";
  switch (process.exit->signal) {
    case 0:
      return process.exit->code == 0 ? "exited" : fmt::format("exited with status {}", process.exit->code);
    case SIGABRT:
      return "aborted";
    case SIGSEGV:
      return "crashed (SIGSEGV)";
    case SIGINT:
      return "was interrupted (SIGINT)";
    case SIGTERM:
      return "was terminated (SIGTERM)";
    case SIGKILL:
      return "was killed (SIGKILL)";
    default:
      return fmt::format("was ended by signal {}", process.exit->signal);
  }
}

}  // namespace

std::string grouped(int64_t number) {
  std::string text = std::to_string(number);
  const int first_digit = number < 0 ? 1 : 0;
  for (int at = static_cast<int>(text.size()) - 3; at > first_digit; at -= 3) text.insert(at, ",");
  return text;
}

std::string mebibytes(int64_t bytes) {
  const double value = static_cast<double>(bytes) / kMebibyte;
  if (bytes > 0 && value < 0.05) return "<0.1";
  const bool whole = std::abs(value) >= 9.95 || std::abs(value - std::round(value)) < 0.05;
  return whole ? grouped(std::llround(value)) : fmt::format("{:.1f}", value);
}

std::string size_text(double bytes) {
  if (std::abs(bytes) < 1000) return fmt::format("{:.0f} B", bytes);
  const bool small = std::abs(bytes) < 1000 * 1024;
  const double value = bytes / (small ? 1024 : kMebibyte);
  return fmt::format("{} {}",
                     std::abs(value) < 9.95 ? fmt::format("{:.1f}", value) : grouped(std::llround(value)),
                     small ? "KiB" : "MiB");
}

std::string duration_text(double seconds) {
  if (seconds < 0.1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 48 * 3600) return fmt::format("{:.0f} h", seconds / 3600);
  return fmt::format("{:.0f} days", seconds / 86400);
}

std::string count_text(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(static_cast<int64_t>(count)), noun,
                     count == 1            ? ""
                     : noun.ends_with('s') ? "es"
                                           : "s");
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  return result;
}

std::string command_text(const std::vector<std::string>& command) {
  constexpr size_t kLongest = 60;
  std::string text;
  for (const std::string& word : command) {
    constexpr size_t kLongestPath = 24;
    text.append(text.empty() ? "" : " ")
        .append(word.starts_with('/') && word.size() > kLongestPath ? file_name(word) : word);
  }
  if (text.size() > kLongest) {
    size_t cut = kLongest - 3;
    while (cut > 0 && (text[cut] & 0xc0) == 0x80) --cut;  // not inside a UTF-8 character
    text.replace(cut, std::string::npos, "...");
  }
  return text.empty() ? "(unknown command)" : printable(text);
}

std::string site_text(const Site& site) {
  const bool callable = !site.function.empty() && site.function.find_first_of("+<") == std::string::npos &&
                        !site.function.ends_with(')');
  std::string text = site.function + (callable ? "()" : "");
  if (!site.file.empty())
    return fmt::format("{}{}{}:{}", text, text.empty() ? "" : " ", file_name(site.file), site.line);
  return callable ? fmt::format("{} in {}", text, site.binary) : text;
}

std::string origin_text(std::string_view call, const Site& site) {
  return fmt::format("{}{}{}", call, call.empty() || site.empty() ? "" : " <- ", site_text(site));
}

std::string headline(const ProcessReport& process) {
  return fmt::format("{} (pid {}) {} after {}", command_text(process.command), process.pid,
                     ending_text(process), duration_text(static_cast<double>(process.duration_ns) / 1e9));
}

}  // namespace vramwhy
