// Builds a module at run time: NVRTC makes PTX, which nvJitLink and the driver each compile.
#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <array>
#include <string>

#include "steps.hpp"

namespace {

std::string generate_ptx() {
  std::string source;
  for (int i = 0; i < 100; ++i) {
    const std::string number = std::to_string(i);
    source.append("extern \"C\" __global__ void wave")
        .append(number)
        .append("(double* x) { *x = sin(*x * ")
        .append(number)
        .append("); }\n");
  }
  nvrtcProgram program = nullptr;
  size_t size = 0;
  CHECK(nvrtcCreateProgram(&program, source.c_str(), "waves.cu", 0, nullptr, nullptr));
  CHECK(nvrtcCompileProgram(program, 0, nullptr));  // site: nvrtc
  CHECK(nvrtcGetPTXSize(program, &size));
  std::string ptx(size, '\0');
  CHECK(nvrtcGetPTX(program, ptx.data()));
  CHECK(nvrtcDestroyProgram(&program));
  return ptx;
}

}  // namespace

void compiler_steps() {
  const std::string ptx = generate_ptx();
  step("nvrtc");
  nvJitLinkHandle linker = nullptr;
  std::array options{"-arch=sm_80", "-no-cache"};
  CHECK(nvJitLinkCreate(&linker, options.size(), options.data()));
  CHECK(nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx.data(), ptx.size(), "waves"));
  CHECK(nvJitLinkComplete(linker));
  CHECK(nvJitLinkDestroy(&linker));
  step("nvjitlink");
  CUmodule module = nullptr;
  CHECK(cuModuleLoadData(&module, ptx.c_str()));  // site: driver-jit
  step("driver");
}
