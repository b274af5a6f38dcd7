#include "recorder/rm/version.hpp"

#include "recorder/kernel.hpp"
#include "recorder/stack/libraries.hpp"

namespace vramwhy::recorder::rm {
namespace {

// The first three or more digits that a dot follows, and what continues them.
std::string_view version_in(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  for (size_t start = text.find_first_of(kDigits); start != std::string_view::npos;
       start = text.find_first_of(kDigits, start)) {
    const size_t end = std::min(text.find_first_not_of(kDigits, start), text.size());
    if (end - start >= 3 && end < text.size() && text[end] == '.') {
      return {text.data() + start,
              std::min(text.find_first_not_of(".0123456789", start), text.size()) - start};
    }
    start = end;
  }
  return {};
}

// libcuda.so.1 is a link to a file that is named after its version.
std::string_view from_library_name(VersionBuffer& buffer) {
  long length = 0;
  for_each_library([&](const dl_phdr_info& library) {
    if (std::strstr(library.dlpi_name, "/libcuda.so") == nullptr) return false;
    length = kernel::call(SYS_readlinkat, AT_FDCWD, library.dlpi_name, buffer.data(), buffer.size());
    return true;
  });
  std::string_view target(buffer.data(), length > 0 ? length : 0);
  target.remove_prefix(target.rfind('/') + 1);
  return version_in(target);
}

}  // namespace

std::string_view find_version(VersionBuffer& buffer) {
  std::string_view version = from_library_name(buffer);
  for (const char* path : {"/sys/module/nvidia/version", "/proc/driver/nvidia/version"}) {
    if (version.empty())
      version = version_in({buffer.data(), kernel::read_file(path, buffer.data(), buffer.size())});
  }
  return version;
}

}  // namespace vramwhy::recorder::rm
