#include "attribution/code_origins.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>

#include "attribution/frameworks.hpp"
#include "base/text.hpp"
#include "trace/symbols.hpp"

namespace vramwhy {
namespace {

using Patterns = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Patterns prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, Patterns parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// cudaMalloc, but not cudapassthru_init.
bool has_api_prefix(std::string_view function, std::string_view prefix) {
  return function.size() > prefix.size() && function.starts_with(prefix) &&
         std::isupper(static_cast<unsigned char>(function[prefix.size()])) != 0;
}

struct Product {
  std::string_view name, library_prefix, function_prefix;
};
constexpr auto kProducts = std::to_array<Product>({
    {"cuBLAS", "libcublas", "cublas"},
    {"cuDNN", "libcudnn", "cudnn"},
    {"cuFFT", "libcufft", "cufft"},
    {"cuSOLVER", "libcusolver", "cusolver"},
    {"cuSPARSE", "libcusparse", "cusparse"},
    {"cuRAND", "libcurand", "curand"},
    {"cuTENSOR", "libcutensor", "cutensor"},
    {"NCCL", "libnccl", "nccl"},
    {"NPP", "libnpp", "nppi"},
    {"NVDEC", "libnvcuvid", "cuvid"},
    {"NVENC", "libnvidia-encode", "nvEnc"},
    {"nvJPEG", "libnvjpeg", "nvjpeg"},
    {"NVRTC", "libnvrtc", "nvrtc"},
    {"nvJitLink", "libnvJitLink", "nvJitLink"},
    {"TensorRT", "libnvinfer", "createInfer"},
});

}  // namespace

bool is_runtime_library(std::string_view path) {
  const std::string_view name = file_name(path);
  if (!product_of_library(path).empty()) return false;
  return is_python_interpreter(path) || is_allocator_library(path) || is_graphics_library(path) ||
         starts_with_any(
             name, {"libc.so",    "libc-2.",    "ld-linux",   "ld-2.",      "libdl.so",    "libdl-2.",
                    "libpthread", "libm.so",    "libstdc++",  "libc++",     "libgcc_s",    "libffi",
                    "_ctypes.",   "linux-vdso", "libcuda.so", "libcudart",  "libcupti",    "libnvidia-",
                    "libnvrm_",   "libnvrm.",   "libnvos.",   "libOpenCL.", "libvramwhy-", "libgstvramwhy"});
}

bool is_nvidia_device(std::string_view path) {
  return starts_with_any(path, {"/dev/nvidia", "/dev/nvmap", "/dev/nvhost", "/dev/nvgpu"});
}

bool is_third_party_library(std::string_view path) {
  return !product_of_library(path).empty() ||
         starts_with_any(path, {"/usr/lib", "/lib/", "/lib64/", "/usr/local/cuda", "/usr/local/nvidia/",
                                "/opt/nvidia/"}) ||
         contains_any(path, {"/site-packages/", "/dist-packages/", "/lib-dynload/"}) ||
         framework_owning(path) != nullptr ||
         starts_with_any(file_name(path), {"libgstreamer-1.0", "libgstbase-1.0", "libglib-2.0",
                                           "libgobject-2.0", "libgmodule-2.0", "libnvbuf"});
}

bool is_third_party_source(std::string_view path) {
  const bool typed_in = starts_with_any(path, {"<stdin>", "<ipython", "<python-input"});
  return (path.starts_with('<') && !typed_in) ||  // Python's frozen modules and generated code
         starts_with_any(
             path, {"/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/", "/usr/local/cuda"}) ||
         contains_any(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/include/c++/",
                             "/include/crt/", "/include/cuda_runtime", "/include/vramwhy/", "/nvtx3/",
                             "/tmpxft_", ".stub.c", "/NvInfer", "/python/vramwhy/"}) ||
         is_framework_source(path);
}

bool is_third_party_function(std::string_view function) {
  return function == "_start" ||
         starts_with_any(function, {"std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "operator new",
                                    "__device_stub_", "__wrapper__device_stub_", "vramwhy::"});
}

bool is_cuda_runtime_function(std::string_view function) {
  return has_api_prefix(function, "cuda") ||
         starts_with_any(function, {"__cuda", "libcudart_static", "cudart::"});
}

std::string_view product_of_library(std::string_view path) {
  const std::string_view name = file_name(path);
  for (const Product& product : kProducts) {
    if (name.starts_with(product.library_prefix)) return product.name;
  }
  return {};
}

std::string_view product_of_function(std::string_view function) {
  for (const Product& product : kProducts) {
    if (has_api_prefix(function, product.function_prefix) && function.find("::") == std::string_view::npos)
      return product.name;
  }
  return {};
}

bool hands_something_over(std::string_view function) {
  const size_t scope = function.rfind("::");
  const std::string_view last = scope == std::string_view::npos ? function : function.substr(scope + 2);
  if (scope != std::string_view::npos && function.substr(0, scope).ends_with(last))
    return true;  // a constructor
  return contains_any(
      lowercase(last),
      {"create", "new",  "alloc", "open", "init", "load",  "make", "build", "plan",    "deserial", "acquire",
       "get",    "read", "clone", "copy", "dup",  "parse", "gen",  "start", "connect", "image",    "data"});
}

bool takes_something_back(std::string_view function) {
  return contains_any(lowercase(function), {"destroy", "free", "close", "release", "delete", "~", "fini",
                                            "dispose", "unref", "clean", "shutdown", "unload", "stop"});
}

bool makes_gstreamer_buffers(std::string_view function) {
  return starts_with_any(function, {"gst_buffer_new", "gst_buffer_pool_", "gst_allocator_alloc"});
}

Compiler compiler_of(std::string_view library, std::string_view function) {
  const std::string_view name = file_name(library);
  if (starts_with_any(name, {"libnvidia-ptxjitcompiler", "libnvidia-nvvm"})) return Compiler::Driver;
  if (name.starts_with("libnvrtc") || function == "nvrtcCompileProgram") return Compiler::Nvrtc;
  return name.starts_with("libnvJitLink") || starts_with_any(function, {"nvJitLink", "__nvJitLink"})
             ? Compiler::NvJitLink
             : Compiler::None;
}

std::string_view component_of_tag(uint64_t tag) {
  constexpr auto kComponents =
      std::to_array<std::pair<uint64_t, std::string_view>>({{0x02, "camera"},
                                                            {0x0f, "video converter"},
                                                            {0x12, "video encoder"},
                                                            {0x14, "video decoder"},
                                                            {0x15, "JPEG codec"}});
  if (tag == 0x1504) return "protected video";
  const auto* found = std::find_if(kComponents.begin(), kComponents.end(),
                                   [&](const auto& entry) { return entry.first == tag >> 8; });
  return found == kComponents.end() ? "" : found->second;
}

bool is_build_tool(std::string_view path) {
  const Patterns tools{"ptxas",   "nvlink", "cicc", "cudafe++", "fatbinary", "cc1",
                       "cc1plus", "lto1",   "as",   "ld",       "clang"};
  const std::string_view name = file_name(path);
  return std::find(tools.begin(), tools.end(), name) != tools.end() || name.ends_with("-as") ||
         name.ends_with("ld.bfd");
}

std::string_view runtime_of_library(std::string_view path) {
  const std::string_view name = file_name(path);
  if (starts_with_any(name, {"libjvm.", "libj9"})) return "the JVM";
  if (name.starts_with("libgc.so")) return "the garbage collector";
  return name == "node" || name == "nodejs" || name.starts_with("libnode.") ? "Node" : "";
}

bool is_python_interpreter(std::string_view path) {
  const std::string_view name = file_name(path);
  return name == "python" || starts_with_any(name, {"python2", "python3", "libpython"});
}

bool is_allocator_library(std::string_view path) {
  return starts_with_any(file_name(path), {"libjemalloc", "libtcmalloc", "libmimalloc", "libasan"});
}

bool is_graphics_library(std::string_view path) {
  return starts_with_any(file_name(path),
                         {"libEGL", "libGL.", "libGLX", "libGLES", "libGLdispatch", "libOpenGL", "libvulkan",
                          "libnvidia-eglcore", "libnvidia-glcore", "libnvidia-glsi"});
}

}  // namespace vramwhy
