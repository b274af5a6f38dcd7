// Reaches the fake driver in the ways that CUDA runtimes and plugins do.
#include <dlfcn.h>

#include "fake_api.hpp"
#include "scenarios.hpp"

namespace {

void* from_driver(const char* symbol) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol); }

void allocate_through(void* init, void* create_context, void* allocate) {
  Handle handle = 0;
  reinterpret_cast<decltype(&cuInit)>(init)(0);
  reinterpret_cast<decltype(&cuCtxCreate_v2)>(create_context)(&handle, 0, 0);
  reinterpret_cast<decltype(&cuMemAlloc_v2)>(allocate)(&handle, 12 * kMebibyte);  // site: looked-up
}

void cuda_10() {
  allocate_through(from_driver("cuInit"), from_driver("cuCtxCreate_v2"), from_driver("cuMemAlloc_v2"));
}

void cuda_11() {
  const auto find = [](const char* name, int version) {
    void* function = nullptr;
    reinterpret_cast<decltype(&cuGetProcAddress)>(from_driver("cuGetProcAddress"))(name, &function, version,
                                                                                   0);
    return function;
  };
  // The form with 32-bit pointers has another layout, and must be left alone.
  EXPECT(find("cuMemAlloc", 2000) == from_driver("cuMemAlloc"));
  allocate_through(find("cuInit", 2000), find("cuCtxCreate", 3020), find("cuMemAlloc", 3020));
}

void cuda_13() {
  void* look_up = from_driver("cuGetProcAddress_v2");
  const auto find = [&](const char* name, int version) {
    void* function = nullptr;
    int status = -1;
    reinterpret_cast<decltype(&cuGetProcAddress_v2)>(look_up)(name, &function, version, 0, &status);
    EXPECT(status == (function == nullptr ? 1 : 0));
    return function;
  };
  EXPECT(find("", 0) == nullptr && find("cuMemAllocAsync", 11020) == nullptr);
  look_up = find("cuGetProcAddress", 12000);
  allocate_through(find("cuInit", 2000), find("cuCtxCreate", 3020), find("cuMemAlloc", 3020));
}

void plugins() {
  const bool unload = scenario_arguments.back() == "unload";
  if (unload) scenario_arguments.pop_back();
  dlopen("libcuda.so.1", RTLD_NOW);
  for (const std::string& path : scenario_arguments) {
    void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin != nullptr);
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_start"))();  // site: calls-plugin
    if (unload) dlclose(plugin);
  }
}

void probe() {
  EXPECT(dlsym(RTLD_DEFAULT, "cuInit") == nullptr && dlerror() != nullptr);
  EXPECT(dlsym(dlopen(nullptr, RTLD_NOW), "cublasCreate_v2") == nullptr);
  dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
  allocate_through(dlsym(RTLD_DEFAULT, "cuInit"), dlsym(RTLD_DEFAULT, "cuCtxCreate_v2"),
                   dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"cuda-10", cuda_10},
                       {"cuda-11", cuda_11},
                       {"cuda-13", cuda_13},
                       {"plugins", plugins},
                       {"probe", probe}});
}
