#include "ledger/judged_frame.hpp"

#include "ledger/code_origins.hpp"

namespace vramwhy {
namespace {

Standing standing_of(const Frame& frame, const Symbols& symbols, StringId executable) {
  const std::string_view library = symbols.text(frame.library);
  const std::string_view file = symbols.text(frame.file);
  if (is_runtime_library(library)) return Standing::Runtime;
  if (file_name(library).starts_with("gst-launch-") || file_name(library) == "gst-plugin-scanner")
    return Standing::ThirdParty;
  if (file == "<string>") return Standing::UsersLibrary;  // `python -c`, but also generated code
  if ((frame.library != executable && is_third_party_library(library)) || is_third_party_source(file) ||
      is_third_party_function(symbols.text(frame.function))) {
    return Standing::ThirdParty;
  }
  if (!file.empty()) return Standing::UsersLine;
  return frame.library == executable ? Standing::UsersExecutable : Standing::UsersLibrary;
}

}  // namespace

JudgedFrame judge(const Frame& frame, const Symbols& symbols, StringId executable) {
  const std::string_view library = symbols.text(frame.library), function = symbols.text(frame.function);
  const bool is_loader = function == "dlopen" || file_name(library).starts_with("ld-linux");
  return {.frame = &frame,
          .library = library,
          .function = function,
          .standing = standing_of(frame, symbols, executable),
          .library_product = product_of_library(library),
          .function_product = product_of_function(function),
          .framework = framework_of_function(function),
          .compiler = compiler_of(library, function),
          .is_cuda_runtime = is_cuda_runtime_function(function),
          .is_driver = file_name(library).starts_with("libcuda.so"),
          .is_graphics = is_graphics_library(library),
          .is_backward = function.starts_with("torch::autograd::Engine::evaluate_function"),
          .is_loader = is_loader,
          .loads = is_loader || function == "_gst_plugin_loader_client_run" ||
                   function == "gst_update_registry" ||
                   symbols.text(frame.file).starts_with("<frozen importlib")};
}

}  // namespace vramwhy
