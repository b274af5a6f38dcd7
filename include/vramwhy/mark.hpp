#pragma once

// Names moments of a program for vramwhy's reports. Header-only and C++11; link with -ldl on glibc
// before 2.34. When the program is not being recorded, a mark does nothing.
#include <dlfcn.h>

#include <atomic>
#include <string>
#include <utility>

namespace vramwhy {
namespace detail {

enum Phase { kInstant, kBegin, kEnd };

using Receiver = void (*)(const char*, int);

inline void ignore_mark(const char* /*name*/, int /*phase*/) {}

inline void send_mark(const char* name, Phase phase) {
  // Not initialised from dlsym: a fork while another thread held that guard would hang the child.
  static std::atomic<Receiver> known{nullptr};
  Receiver receiver = known.load(std::memory_order_relaxed);
  if (receiver == nullptr) {
    void* found = dlsym(RTLD_DEFAULT, "vramwhy_mark");
    receiver = found != nullptr ? reinterpret_cast<Receiver>(found) : ignore_mark;
    known.store(receiver, std::memory_order_relaxed);
  }
  receiver(name, phase);
}

}  // namespace detail

// Ends a stage: the report shows what was added since the mark before. A mark that is reached at least
// eight times counts iterations.
inline void mark(const char* name) { detail::send_mark(name, detail::kInstant); }
inline void mark(const std::string& name) { mark(name.c_str()); }

// A stage that lasts as long as this object.
class Region {
 public:
  explicit Region(std::string name) : name_(std::move(name)) {
    detail::send_mark(name_.c_str(), detail::kBegin);
  }
  ~Region() { detail::send_mark(name_.c_str(), detail::kEnd); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

 private:
  std::string name_;
};

}  // namespace vramwhy
