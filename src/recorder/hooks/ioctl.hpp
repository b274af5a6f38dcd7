#pragma once

namespace vramwhy::recorder {

// Whether the driver's own allocations are being recorded.
bool backing_is_decoded();

}  // namespace vramwhy::recorder
