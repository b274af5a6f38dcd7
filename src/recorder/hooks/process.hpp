#pragma once

#include "recorder/recording.hpp"

namespace vramwhy::recorder {

// The program has finished its work. The first call has the meters read, before it tears everything down.
void note_shutdown(const Recording& recording);

}  // namespace vramwhy::recorder
