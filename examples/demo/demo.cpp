// A small CUDA program that asks for 196 MiB and is charged far more. It opens the driver itself and
// carries its kernel as PTX, so it builds without the CUDA toolkit.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr size_t kMebibyte = 1 << 20;
constexpr int kNoGpu = 77;

// Each thread keeps a 4 KiB window on its stack. The index is not a constant, so it cannot live in registers.
constexpr const char* kDeblur = R"(
.version 6.5
.target sm_52
.address_size 64
.visible .entry deblur(.param .u64 frame) {
  .local .align 4 .b8 window[4096];
  .reg .b32 %pixel;
  .reg .b64 %frame, %offset, %slot;
  ld.param.u64 %frame, [frame];
  ld.global.u32 %pixel, [%frame];
  cvt.u64.u32 %offset, %pixel;
  and.b64 %offset, %offset, 4092;
  mov.u64 %slot, window;
  add.u64 %slot, %slot, %offset;
  st.local.u32 [%slot], %pixel;
  ld.local.u32 %pixel, [window];
  st.global.u32 [%frame], %pixel;
  ret;
})";

void* const driver = dlopen("libcuda.so.1", RTLD_NOW);

template <class... Arguments>
int try_call(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "demo: CUDA error %d\n", status);
  std::exit(1);
}

// A macro, so that each call is made from the line that the report should name.
#define CUDA(name, ...) \
  check(reinterpret_cast<decltype(signature_of(__VA_ARGS__))>(dlsym(driver, #name))(__VA_ARGS__))
template <class... Arguments>
auto signature_of(Arguments...) -> int (*)(Arguments...);

std::vector<uint64_t> allocate_frames() {
  std::vector<uint64_t> frames(12);
  for (uint64_t& frame : frames) CUDA(cuMemAlloc_v2, &frame, 8 * kMebibyte);
  return frames;
}

uint64_t load_weights() {
  uint64_t weights = 0;
  CUDA(cuMemAlloc_v2, &weights, 100 * kMebibyte);
  return weights;
}

void run_filter(uint64_t frame) {
  void* module = nullptr;
  void* kernel = nullptr;
  std::array<void*, 1> parameters{&frame};
  CUDA(cuModuleLoadData, &module, kDeblur);
  CUDA(cuModuleGetFunction, &kernel, module, "deblur");
  CUDA(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters.data(), nullptr);
  CUDA(cuStreamSynchronize, nullptr);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  if (driver == nullptr || try_call("cuInit", 0) != 0) {
    std::fputs("demo: there is no usable GPU\n", stderr);
    return kNoGpu;
  }
  if (argc > 1) return 0;  // only asked whether there is one

  void* context = nullptr;
  CUDA(cuDevicePrimaryCtxRetain, &context, 0);
  CUDA(cuCtxSetCurrent, context);
  const std::vector<uint64_t> frames = allocate_frames();
  const uint64_t weights = load_weights();
  run_filter(frames.front());

  CUDA(cuMemFree_v2, weights);
  for (const uint64_t frame : frames) CUDA(cuMemFree_v2, frame);
  std::puts("demo: filtered 1 frame");
}
