#include "collector/trace_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "trace/error.hpp"
#include "trace/symbols.hpp"

namespace vramwhy {

// False if the file exists.
bool TraceFile::create(const std::string& path) {
  path_ = path;
  file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file_ && errno != EEXIST)
    throw Error("cannot write {}: {}; choose another file with -o", path, errno_text());
  remove_ = static_cast<bool>(file_);
  return remove_;
}

TraceFile::TraceFile(const std::string& requested, const std::string& program) {
  if (requested.empty()) {
    const std::string_view stem = file_name(program);
    int number = 1;
    while (
        !create(number == 1 ? fmt::format("{}.vramwhy", stem) : fmt::format("{}-{}.vramwhy", stem, number)))
      ++number;
  } else if (!create(requested)) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) throw Error("cannot write {}: {}", path_, errno_text());
    if (!S_ISREG(status.st_mode))
      throw Error("cannot write {}: the report is read back from it, so it must be a regular file", path_);
  }
}

TraceFile::~TraceFile() {
  if (remove_) unlink(path_.c_str());
}

int TraceFile::begin() {
  remove_ = false;
  // A failure here shows again, and is reported, at the first write.
  [[maybe_unused]] const int status = ftruncate(file_.get(), 0);
  return file_.get();
}

}  // namespace vramwhy
