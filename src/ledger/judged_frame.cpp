#include "ledger/judged_frame.hpp"

#include "ledger/code_origins.hpp"

namespace vramwhy {
namespace {

// Of a framework's many frames, only a public Python function or an operator's name means anything to its
// user.
std::string_view name_for_python(FrameKind kind, std::string_view function) {
  if (kind == FrameKind::Python) {
    const bool is_plumbing = function.starts_with('_') || function.starts_with('<') ||
                             function.starts_with("wrap") || function.starts_with("decorate") ||
                             function == "inner";
    return is_plumbing ? "" : function;
  }
  constexpr std::string_view kOperators = "at::_ops::";
  if (!function.starts_with(kOperators)) return "";
  const std::string_view name = function.substr(kOperators.size());
  return name.substr(0, name.find(':'));
}

}  // namespace

const FrameJudge::Library& FrameJudge::library_of(const Frame& frame) {
  const auto [entry, added] = libraries_.try_emplace(frame.library);
  if (!added) return entry->second;
  const std::string_view path = symbols_.text(frame.library), name = file_name(path);
  return entry->second = {.product = product_of_library(path),
                          .is_runtime = is_runtime_library(path),
                          .is_third_party = is_third_party_library(path),
                          .is_launcher = name.starts_with("gst-launch-") || name == "gst-plugin-scanner",
                          .is_driver = name.starts_with("libcuda.so"),
                          .is_graphics = is_graphics_library(path),
                          .is_loader = name.starts_with("ld-linux")};
}

Standing FrameJudge::standing_of(const Frame& frame, const Library& library, StringId executable) const {
  const std::string_view file = symbols_.text(frame.file);
  if (library.is_runtime) return Standing::Runtime;
  if (library.is_launcher) return Standing::ThirdParty;
  if (file == "<string>") return Standing::UsersLibrary;  // `python -c`, but also generated code
  if ((frame.library != executable && library.is_third_party) || is_third_party_source(file) ||
      is_third_party_function(symbols_.text(frame.function))) {
    return Standing::ThirdParty;
  }
  if (!file.empty()) return Standing::UsersLine;
  return frame.library == executable ? Standing::UsersExecutable : Standing::UsersLibrary;
}

const JudgedFrame& FrameJudge::judge_anew(FrameId id, StringId executable) {
  known_.resize(symbols_.frames.size());
  Known& known = known_[id];
  known = {executable, known.judged != nullptr ? known.judged : &judged_.emplace_back()};

  const Frame& frame = symbols_.frames[id];
  const Library& library = library_of(frame);
  const std::string_view path = symbols_.text(frame.library), function = symbols_.text(frame.function);
  const bool is_loader = library.is_loader || function == "dlopen";
  return *known.judged = {.kind = frame.kind,
                          .standing = standing_of(frame, library, executable),
                          .has_file = frame.file != 0,
                          .is_cuda_runtime = is_cuda_runtime_function(function),
                          .is_driver = library.is_driver,
                          .is_graphics = library.is_graphics,
                          .is_backward = function.starts_with("torch::autograd::Engine::evaluate_function"),
                          .is_loader = is_loader,
                          .loads = is_loader || function == "_gst_plugin_loader_client_run" ||
                                   function == "gst_update_registry" ||
                                   symbols_.text(frame.file).starts_with("<frozen importlib"),
                          .compiler = compiler_of(path, function),
                          .framework = framework_of_function(function),
                          .function_product = product_of_function(function),
                          .name_for_python = name_for_python(frame.kind, function),
                          .library = path,
                          .function = function,
                          .library_product = library.product,
                          .frame = &frame};
}

}  // namespace vramwhy
