// Usage: driver_calls launch|allocate [bare]. Measures the seconds that hooks add to a driver call, or with
// `bare` what the call itself takes. Two processes differ by more than a hook costs, so this one alternates
// between the function that dlsym gives it and the one behind that.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "preload/libc_dlsym.hpp"
#include "turns.hpp"

namespace {

constexpr const char* kKernel =
    ".version 6.5\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }";
constexpr int kBatch = 100, kBatches = 201;

using LookUp = void* (*)(void*, const char*);
void* const driver = dlopen("libcuda.so.1", RTLD_NOW);

template <class... Arguments>
auto find(LookUp look_up, const char* name) {
  return [name,
          function = reinterpret_cast<int (*)(Arguments...)>(look_up(driver, name))](Arguments... arguments) {
    if (function != nullptr && function(arguments...) == 0) return;
    std::fprintf(stderr, "driver_calls: %s failed\n", name);
    std::exit(1);
  };
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  find<Arguments...>(dlsym, name)(arguments...);
}

double launch(LookUp look_up, void* kernel) {
  const auto start =
      find<void*, int, int, int, int, int, int, int, void*, void*, void*>(look_up, "cuLaunchKernel");
  call("cuCtxSynchronize");
  return bench::seconds_of([&] {
    for (int i = 0; i < kBatch; ++i) start(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  });
}

double allocate(LookUp look_up, void* /*kernel*/) {
  const auto take = find<uint64_t*, size_t>(look_up, "cuMemAlloc_v2");
  const auto give = find<uint64_t>(look_up, "cuMemFree_v2");
  return bench::seconds_of([&] {
    for (int i = 0; i < kBatch; ++i) {
      uint64_t buffer = 0;
      take(&buffer, 1024);
      give(buffer);
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  void *context = nullptr, *module = nullptr, *kernel = nullptr;
  uint64_t anchor = 0;  // it keeps the block from which small buffers come
  call("cuInit", 0);
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxSetCurrent", context);
  call("cuModuleLoadData", &module, kKernel);
  call("cuModuleGetFunction", &kernel, module, "idle");
  call("cuMemAlloc_v2", &anchor, size_t{1024});

  const auto work = argc > 1 && std::string_view(argv[1]) == "launch" ? launch : allocate;
  bench::take_turns([&] {
    std::vector<double> seconds;
    for (int i = 0; i < kBatches; ++i) {
      const bool hooked_first = i % 2 == 0;
      const double first = work(hooked_first ? dlsym : vramwhy::libc_dlsym(), kernel);
      const double second = work(hooked_first ? vramwhy::libc_dlsym() : dlsym, kernel);
      seconds.push_back(argc > 2 ? first : hooked_first ? first - second : second - first);
    }
    std::sort(seconds.begin(), seconds.end());
    return seconds[kBatches / 2] / kBatch;
  });
}
