// Preloaded to log the raw RM calls that the decoder's tests replay. It shares no code with the decoder.
//
// One line per call: descriptor, request, result, the arguments before and after, and what their
// parameter pointer leads to afterwards, in hexadecimal. "close N" and "nvml BYTES" lines come between.
#include <dlfcn.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

FILE* log_file() {
  static FILE* const file = std::fopen(std::getenv("IOCTL_CAPTURE"), "we");
  return file;
}

// Through the kernel, because the length is a guess that may run off a mapping.
std::string hex_of(const void* address, size_t length) {
  std::string bytes(length, '\0');
  const iovec local{bytes.data(), length};
  const iovec remote{const_cast<void*>(address), length};
  bytes.resize(std::max<ssize_t>(0, process_vm_readv(getpid(), &local, 1, &remote, 1, 0)));
  std::string hex;
  for (const unsigned char byte : bytes)
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return hex.empty() ? "-" : hex;
}

template <class Value>
Value at(const void* arguments, size_t offset) {
  Value value;
  std::memcpy(&value, static_cast<const char*>(arguments) + offset, sizeof value);
  return value;
}

constexpr unsigned kControl = 0x2a, kAlloc = 0x2b;

// There are thousands of controls; only the root's are of interest.
bool is_wanted(unsigned long request, const void* arguments) {
  if (_IOC_TYPE(request) != 'F' || arguments == nullptr) return false;
  const uint32_t command = _IOC_NR(request) == kControl ? at<uint32_t>(arguments, 8) : 0x202;
  return command == 0x202 || command == 0x205 || command >> 8 == 0x3d;
}

std::string parameters_of(unsigned long request, const void* arguments) {
  const auto pointer = [&] { return reinterpret_cast<const void*>(at<uintptr_t>(arguments, 16)); };
  if (_IOC_NR(request) == kControl) return hex_of(pointer(), at<uint32_t>(arguments, 24));
  if (_IOC_NR(request) != kAlloc) return "-";
  const auto type = at<uint32_t>(arguments, 12);
  return hex_of(pointer(), type == 0x40 || type == 0x3e ? 120 : type == 0x80 ? 4 : 0);
}

// Children would write over the log.
__attribute__((constructor)) void stay_in_this_process() { unsetenv("LD_PRELOAD"); }

}  // namespace

extern "C" int ioctl(int descriptor, unsigned long request, ...) noexcept {
  static const auto real = reinterpret_cast<int (*)(int, unsigned long, void*)>(dlsym(RTLD_NEXT, "ioctl"));
  va_list rest;
  va_start(rest, request);
  void* arguments = va_arg(rest, void*);
  va_end(rest);
  if (!is_wanted(request, arguments)) return real(descriptor, request, arguments);
  const std::string before = hex_of(arguments, _IOC_SIZE(request));
  const int result = real(descriptor, request, arguments);
  std::fprintf(log_file(), "%d %lx %d %s %s %s\n", descriptor, request, result, before.c_str(),
               hex_of(arguments, _IOC_SIZE(request)).c_str(), parameters_of(request, arguments).c_str());
  return result;
}

extern "C" int close(int descriptor) {
  static const auto real = reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, "close"));
  std::fprintf(log_file(), "close %d\n", descriptor);
  return real(descriptor);
}

extern "C" void capture_nvml(uint64_t bytes) { std::fprintf(log_file(), "nvml %lu\n", bytes); }
