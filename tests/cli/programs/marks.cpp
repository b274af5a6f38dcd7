#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include "loops.hpp"

namespace {

Handle handle = 0;

__attribute__((noinline)) void print_memory() {
  size_t free = 0;
  size_t total = 0;
  cuMemGetInfo_v2(&free, &total);
}

void queries() {
  start_cuda();
  print_memory();  // site: after-context
  cuMemAlloc_v2(&handle, 40 * kMebibyte);
  touch(std::malloc(16 * kMebibyte), 16 * kMebibyte);
  print_memory();  // site: after-buffers
}

// The periodic readings see all but the last of the buffer.
void pauses() {
  start_cuda();
  print_memory();
  constexpr size_t kLast = kMebibyte / 2, kFirst = 16 * kMebibyte - kLast;
  auto* buffer = static_cast<char*>(touch(std::malloc(kFirst + kLast), kFirst));
  usleep(400'000);
  touch(buffer + kFirst, kLast);
  print_memory();  // site: after-pause
}

void nested() {
  for (int i = 0; i < 12; ++i) vramwhy::mark("load layer");
  for (int epoch = 0; epoch < 10; ++epoch) {
    const vramwhy::Region region("epoch " + std::to_string(epoch));
    for (int step = 0; step < 500; ++step) vramwhy::mark("step");
    touch(std::malloc(kMebibyte), kMebibyte);
    usleep(20'000);
  }
}

void many() {
  for (int i = 0; i < 200'000; ++i) {
    touch(std::malloc(64), 64);
    std::free(touch(std::malloc(200'000), 1));
    vramwhy::mark("step");
  }
}

void nvtx() {
#ifdef NVTX_VERSION
  nvtxDomainHandle_t domain = nvtxDomainCreateA("app");
  nvtxEventAttributes_t attributes{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "load");
  nvtxDomainRangePushEx(domain, &attributes);
  touch(std::malloc(16 * kMebibyte), 16 * kMebibyte);
  nvtxDomainRangePop(domain);
  nvtxMarkW(L"loaded");
  for (int i = 0; i < 20; ++i) {
    std::printf("%d", nvtxRangePushA("frame"));
    touch(std::malloc(kMebibyte), kMebibyte);
    nvtxRangePop();
  }
#endif
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {{"queries", queries}, {"pauses", pauses}, {"nested", nested}, {"many", many}, {"nvtx", nvtx}});
}
