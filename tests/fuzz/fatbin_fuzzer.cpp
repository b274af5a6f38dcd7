#include "binaries/cuda/compatibility.hpp"
#include "binaries/cuda/fatbin.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace vramwhy;
  const Bytes file({data, size});
  std::vector<std::string> problems;
  std::string buffer;
  if (!may_hold_code(file)) return 0;
  try {
    for (const Fatbin& module : find_modules(file, problems)) {
      image_for(module, 87);
      is_link_stub(module, buffer);
      for (const CodeImage& image : module.images) contents_of(image, buffer);
    }
  } catch (const Damaged&) {
    return 0;
  }
  return 0;
}
