// Usage: steps SCENARIO. Does one thing at a time on a real GPU, and prints NVML's figure after each.
#include "steps.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <map>
#include <vector>
#include <vramwhy/mark.hpp>

#include "common/context.hpp"
#include "kernels.hpp"

namespace {

int* device_int() {
  void* value = nullptr;
  CHECK(cudaMalloc(&value, sizeof(int)));
  CHECK(cudaMemset(value, 0, sizeof(int)));
  return static_cast<int*>(value);
}

void finished_step(const char* name) {
  CHECK(cudaDeviceSynchronize());
  step(name);
}

void context_steps() {
  CUcontext extra = create_context();
  step("extra-context");
  CHECK(cuCtxDestroy(extra));
  step("extra-destroyed");
  device_int();
  step("buffer");
  CHECK(cudaDeviceReset());
  step("reset");
  device_int();
  step("after-reset");
}

void kernel_steps() {
  int* value = device_int();
  step("buffer");
  launch_increment(value);
  finished_step("first-launch");
  launch_large_frame(value);
  finished_step("large-frame");
  launch_increment(value);
  finished_step("later-launch");
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 1024));
  step("stack-1k");
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 0));
  step("stack-0");
  launch_increment(value);
  finished_step("relaunch");
  launch_malloc(value);
  finished_step("device-malloc");
  launch_printf(value);
  finished_step("device-printf");
}

void stream_steps() {
  std::vector<cudaStream_t> streams(256);
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));
  step("streams");
  std::vector<cudaEvent_t> events(50'000);
  for (cudaEvent_t& event : events) CHECK(cudaEventCreate(&event));
  step("events");
  for (cudaEvent_t event : events) CHECK(cudaEventDestroy(event));
  for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
  step("destroyed");
}

void graph_steps() {
  int* value = device_int();
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  launch_increment(value, stream);
  finished_step("first-launch");
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 2000; ++i) launch_increment(value, stream);
  CHECK(cudaStreamEndCapture(stream, &graph));
  std::vector<cudaGraphExec_t> executables(10);
  for (cudaGraphExec_t& executable : executables) {
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
  }
  finished_step("graphs");

  void* scratch = nullptr;
  cudaGraphExec_t with_memory = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&scratch, 64 * kMebibyte, stream));
  CHECK(cudaFreeAsync(scratch, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiateWithFlags(&with_memory, graph, 0));
  CHECK(cudaGraphLaunch(with_memory, stream));
  finished_step("graph-memory");
  int result = 0;
  CHECK(cudaMemcpy(&result, value, sizeof result, cudaMemcpyDeviceToHost));
  std::printf("result %d\n", result);
}

void recursion_steps() {
  int* value = device_int();
  step("buffer");
  int number = 15;
  CHECK(cudaMemcpy(value, &number, sizeof number, cudaMemcpyHostToDevice));
  launch_recursion(value);
  CHECK(cudaMemcpy(&number, value, sizeof number, cudaMemcpyDeviceToHost));
  std::printf("result fibonacci %d\n", number);
  step("recursed");
}

void leak_streams() {
  for (int i = 0; i < 20; ++i) {
    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreate(&stream));  // site: leaked-stream
    vramwhy::mark("iteration");
  }
}

void leak_events() {
  for (int i = 0; i < 20; ++i) {
    cudaEvent_t event = nullptr;
    CHECK(cudaEventCreate(&event));  // site: leaked-event
    vramwhy::mark("iteration");
  }
}

void killed_steps() {
  void* held = nullptr;
  CHECK(cudaMalloc(&held, 300 * kMebibyte));  // site: held-at-kill
  std::raise(SIGKILL);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios{
      {"contexts", context_steps},    {"kernels", kernel_steps},
      {"streams", stream_steps},      {"graphs", graph_steps},
      {"killed", killed_steps},       {"buffers", buffer_steps},
      {"pool", pool_steps},           {"virtual", virtual_memory_steps},
      {"sharing", sharing_steps},     {"import", import_steps},
      {"cublas", blas_steps},         {"cudnn", dnn_steps},
      {"nccl", nccl_steps},           {"solvers", solver_steps},
      {"leak-streams", leak_streams}, {"leak-events", leak_events},
      {"compilers", compiler_steps},  {"recursion", recursion_steps}};
  if (argc != 2 || !scenarios.contains(argv[1])) return 2;
  step("start");
  CHECK(cudaFree(nullptr));
  step("context");
  scenarios.at(argv[1])();
}
