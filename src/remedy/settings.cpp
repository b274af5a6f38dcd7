// Reads which remedies are wanted, and applies the two that are only a matter of CUDA's own variables.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "binaries/cuda/jit_cache.hpp"
#include "remedy/driver.hpp"
#include "remedy/trim.hpp"

namespace vramwhy::remedy {
namespace {

unsigned read_remedies() {
  unsigned chosen = 0;
  const std::string list = variable(kRemedyVariable);
  for (size_t start = 0, end = 0; (start = list.find_first_not_of(", ", end)) != std::string::npos;) {
    end = list.find_first_of(", ", start);
    const std::string name = list.substr(start, end - start);
    const auto* known = std::find(kRemedyNames.begin(), kRemedyNames.end(), name);
    if (known != kRemedyNames.end()) chosen |= 1U << (known - kRemedyNames.begin());
    if (known == kRemedyNames.end())
      std::fprintf(stderr, "vramwhy: %s names no remedy '%s'; it is left out\n", kRemedyVariable,
                   name.c_str());
  }
  return chosen;
}

// Whether it is writable, or can be made.
bool can_write_in(std::string folder) {
  while (access(folder.c_str(), F_OK) != 0 && errno == ENOENT && folder.find('/', 1) != std::string::npos)
    folder.erase(folder.rfind('/'));
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && access(folder.c_str(), W_OK) == 0;
}

void provide_jit_cache() {
  unsetenv("CUDA_CACHE_DISABLE");
  setenv("CUDA_CACHE_MAXSIZE", "4294967296", 1);
  const std::string chosen = variable("CUDA_CACHE_PATH"), home = variable("HOME");
  if (!chosen.empty() && can_write_in(chosen.starts_with('/') ? chosen : "./" + chosen)) return;
  unsetenv("CUDA_CACHE_PATH");
  if (!home.empty() && can_write_in(jit_cache::folder_for("", home))) return;
  // The driver runs what it finds there, so nobody else may be able to write to it.
  const std::string fallback = "/var/tmp/vramwhy-jit-cache-" + std::to_string(geteuid());
  mkdir(fallback.c_str(), S_IRWXU);
  struct stat status {};
  if (lstat(fallback.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
      (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
    setenv("CUDA_CACHE_PATH", fallback.c_str(), 1);
  } else {
    std::fputs("vramwhy: jit-cache found no folder that it can use; set CUDA_CACHE_PATH\n", stderr);
  }
}

__attribute__((constructor)) void start() {
  const int saved_errno = errno;
  if (is_on(Remedy::Lazy)) {
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    unsetenv("CUDA_MODULE_DATA_LOADING");
  }
  if (is_on(Remedy::JitCache)) provide_jit_cache();
  if (is_on(Remedy::Trim)) trim::start();
  errno = saved_errno;
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_on(Remedy remedy) {
  static const unsigned chosen = read_remedies();
  return (chosen >> static_cast<unsigned>(remedy) & 1) != 0;
}

}  // namespace vramwhy::remedy
