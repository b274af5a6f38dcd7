#include "collector/environment.hpp"

#include <unistd.h>

#include <filesystem>

#include "ring/handover.hpp"
#include "trace/error.hpp"

namespace vramwhy {
namespace {

constexpr const char* kNvtxVariable = "NVTX_INJECTION64_PATH";

std::string prepended(const char* name, const std::string& value, char separator = ':') {
  const char* existing = std::getenv(name);
  return existing == nullptr || *existing == '\0'
             ? fmt::format("{}={}", name, value)
             : fmt::format("{}={}{}{}", name, value, separator, existing);
}

}  // namespace

std::string find_recorder() {
  std::error_code ignored;
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  std::string path = prefix / "lib/libvramwhy-recorder.so";
  if (access(path.c_str(), R_OK) != 0) throw Error("cannot read the recorder at {}: {}", path, errno_text());
  if (path.find(':') != std::string::npos)
    throw Error("the loader cannot preload {}: move vramwhy to a path without a colon", path);
  return path;
}

std::vector<std::string> recording_variables(const std::string& collector_address) {
  const std::filesystem::path recorder = find_recorder();
  std::vector<std::string> variables{fmt::format("{}={}", ring::kCollectorVariable, collector_address),
                                     // Otherwise a program built with AddressSanitizer refuses any preload.
                                     prepended("ASAN_OPTIONS", "verify_asan_link_order=0")};
  if (recorder.string().find(' ') == std::string::npos) {
    variables.push_back(prepended("LD_PRELOAD", recorder));
  } else {  // a space separates LD_PRELOAD's entries, but not LD_LIBRARY_PATH's
    variables.push_back(prepended("LD_PRELOAD", recorder.filename()));
    variables.push_back(prepended("LD_LIBRARY_PATH", recorder.parent_path()));
  }
  // NVTX admits one tool, and the user's comes first.
  if (std::getenv(kNvtxVariable) == nullptr)
    variables.push_back(fmt::format("{}={}", kNvtxVariable, recorder.string()));
  if (const auto plugins = recorder.parent_path() / "vramwhy-gstreamer"; std::filesystem::exists(plugins)) {
    // GStreamer reads the plain name only if the one with its version is not set.
    variables.push_back(prepended(
        std::getenv("GST_PLUGIN_PATH_1_0") != nullptr ? "GST_PLUGIN_PATH_1_0" : "GST_PLUGIN_PATH", plugins));
    variables.push_back(prepended("GST_TRACERS", "vramwhy", ';'));
  }
  return variables;
}

}  // namespace vramwhy
