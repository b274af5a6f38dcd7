#pragma once

#include <string_view>

namespace vramwhy::recorder::pools {

// Called when the program looks `symbol` up in `library`. If that is Python importing CuPy, installs the
// adapter.
void watch_for_cupy(void* library, std::string_view symbol);

}  // namespace vramwhy::recorder::pools
