// ptxconvert: converts RGB video to AYUV on the GPU, and checks each frame against the CPU.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "common/check.hpp"
#include "common/video_element.hpp"
#include "pixel.hpp"

namespace {

constexpr std::array<std::string_view, kOrders> kFormats{"RGBA", "BGRA", "ARGB", "ABGR"};
constexpr std::array kKernelFor{kernel_for<0>, kernel_for<1>, kernel_for<2>, kernel_for<3>};

class Converter {
 public:
  using Element = VideoElement<Converter>;
  static constexpr auto kDescription = "Converts colours with generated CUDA kernels";
  static constexpr auto kSinkCaps = "video/x-raw, format={RGBA, BGRA, ARGB, ABGR, AYUV}";
  static constexpr auto kSourceCaps = "video/x-raw, format=AYUV";

  static void configure(GstBaseTransformClass* type) {
    type->transform_caps = [](GstBaseTransform*, GstPadDirection direction, GstCaps* caps, GstCaps* filter) {
      GstCaps* any_format = gst_caps_copy(caps);
      for (guint i = 0; i < gst_caps_get_size(any_format); ++i)
        gst_structure_remove_fields(gst_caps_get_structure(any_format, i), "format", "colorimetry", nullptr);
      GstCaps* formats = gst_caps_from_string(direction == GST_PAD_SINK ? kSourceCaps : kSinkCaps);
      return narrow(narrow(any_format, formats, true), filter, false);
    };
    type->set_caps = [](GstBaseTransform* element, GstCaps* in, GstCaps*) -> gboolean {
      const char* format = gst_structure_get_string(gst_caps_get_structure(in, 0), "format");
      Element::of(element).order_ = std::find(kFormats.begin(), kFormats.end(), format) - kFormats.begin();
      return TRUE;
    };
    type->transform_ip = [](GstBaseTransform* element, GstBuffer* buffer) {
      return Element::of(element).convert(MappedBuffer(buffer, GST_MAP_READWRITE)) ? GST_FLOW_OK
                                                                                   : GST_FLOW_ERROR;
    };
  }

  ~Converter() {
    if (frames_ != 0) g_print("converted %u frames, all equal to the CPU's\n", frames_);
    if (pixels_ != nullptr) cudaFree(pixels_);
  }

 private:
  static GstCaps* narrow(GstCaps* caps, GstCaps* by, bool takes_both) {
    if (by == nullptr) return caps;
    GstCaps* result = gst_caps_intersect(caps, by);
    gst_caps_unref(caps);
    if (takes_both) gst_caps_unref(by);
    return result;
  }

  bool convert(const MappedBuffer& frame) {
    if (order_ == kOrders) return true;  // it is AYUV already
    auto* host = reinterpret_cast<uint32_t*>(frame.data());
    unsigned count = frame.size() / sizeof *host;
    if (expected_.size() != count) {
      CHECK(cudaFree(pixels_));
      CHECK(cudaMalloc(&pixels_, frame.size()));
      expected_.resize(count);
    }
    std::transform(host, host + count, expected_.begin(),
                   [&](uint32_t pixel) { return convert_pixel(pixel, order_, 0); });
    constexpr unsigned kThreads = 256;
    std::array<void*, 2> arguments{&pixels_, &count};
    const dim3 blocks(count / (kThreads * kPixelsPerThread) + 1);
    const void* kernel = kKernelFor.at(order_)(0);
    CHECK(cudaMemcpy(pixels_, host, frame.size(), cudaMemcpyHostToDevice));
    CHECK(cudaLaunchKernel(kernel, blocks, kThreads, arguments.data(), 0, nullptr));  // site: convert
    CHECK(cudaMemcpy(host, pixels_, frame.size(), cudaMemcpyDeviceToHost));
    const bool is_right = std::equal(expected_.begin(), expected_.end(), host);
    frames_ += is_right ? 1 : 0;
    return is_right;
  }

  int order_ = 0;
  void* pixels_ = nullptr;
  std::vector<uint32_t> expected_;
  unsigned frames_ = 0;
};

gboolean start_plugin(GstPlugin* plugin) {
  return Converter::Element::add_to(plugin, "ptxconvert", "PtxConvert");
}

}  // namespace

EXAMPLE_PLUGIN(ptxconvert, start_plugin)
