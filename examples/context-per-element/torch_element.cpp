// torchpassthru does nothing. Its plugin links libtorch, as one that ran a model would.
#include "common/video_element.hpp"

namespace {

struct Passthrough {
  static constexpr auto kDescription = "Passes video through, and links libtorch";
  static constexpr auto kSinkCaps = "video/x-raw", kSourceCaps = "video/x-raw";

  static void configure(GstBaseTransformClass* type) { type->passthrough_on_same_caps = TRUE; }
};

gboolean start_plugin(GstPlugin* plugin) {
  return VideoElement<Passthrough>::add_to(plugin, "torchpassthru", "TorchPassthru");
}

}  // namespace

EXAMPLE_PLUGIN(torchpassthru, start_plugin)
