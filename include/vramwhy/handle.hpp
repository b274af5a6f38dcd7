#pragma once

// Owners for the handles of C libraries. Header-only and C++14, like the headers that build on it.
#include <stdexcept>
#include <string>
#include <utility>

namespace vramwhy {

// A call failed with `status`.
struct CallError : std::runtime_error {
  CallError(const char* call, int code)
      : std::runtime_error(call + (" failed with " + std::to_string(code))), status(code) {}
  int status;
};

// CUDA and its libraries all return 0 for success.
template <class Status>
void check(Status status, const char* call) {
  if (status != Status{}) throw CallError(call, static_cast<int>(status));
}

// Like std::unique_ptr, but also for handles that are numbers. A zero handle is none.
template <class Value, class Release>
class Owner {
 public:
  Owner() = default;
  explicit Owner(Value value, Release release = {}) : value_(value), release_(release) {}
  Owner(Owner&& other) noexcept : value_(other.release()), release_(other.release_) {}
  Owner& operator=(Owner other) noexcept {
    std::swap(value_, other.value_);
    std::swap(release_, other.release_);
    return *this;
  }
  ~Owner() { reset(); }

  Value get() const { return value_; }
  explicit operator bool() const { return value_ != Value{}; }

  // For the call that makes it: `cudnnCreate(handle.put())`. What it held is released first.
  Value* put() {
    reset();
    return &value_;
  }

  void reset() {
    if (*this) release_(release());
  }

  // Gives up ownership.
  Value release() { return std::exchange(value_, Value{}); }

 private:
  Value value_{};
  Release release_{};
};

template <class Function, Function Destroy>
struct Calls {
  template <class Value>
  void operator()(Value value) const {
    Destroy(value);
  }
};

}  // namespace vramwhy

// The owner of a `Value` that is released with `destroy(value)`.
#define VRAMWHY_OWNER(Value, destroy) \
  ::vramwhy::Owner<Value, ::vramwhy::Calls<decltype(&(destroy)), (destroy)>>
