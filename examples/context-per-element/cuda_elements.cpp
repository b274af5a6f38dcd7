// Two elements that pass video through, and sum each buffer on the GPU. cudapassthru makes a context of its
// own. sharedcudapassthru asks the pipeline for one, and failing that offers it the primary context.
#include <array>
#include <numeric>
#include <vramwhy/cuda.hpp>

#include "checksum.hpp"
#include "common/context.hpp"
#include "common/video_element.hpp"

namespace {

class Checksum {
 public:
  static constexpr auto kSinkCaps = "video/x-raw", kSourceCaps = "video/x-raw";

  template <class Filter>
  static void configure_as(GstBaseTransformClass* type) {
    type->transform_ip = [](GstBaseTransform* element, GstBuffer* buffer) {
      return VideoElement<Filter>::of(element).add(MappedBuffer(buffer, GST_MAP_READ)) ? GST_FLOW_OK
                                                                                       : GST_FLOW_ERROR;
    };
    type->stop = [](GstBaseTransform* element) {
      return VideoElement<Filter>::of(element).stop(GST_OBJECT_NAME(element));
    };
  }

 protected:
  CUcontext context_ = nullptr;

 private:
  bool add(const MappedBuffer& frame) {
    const auto current = vramwhy::make_current(context_);
    std::array<uint32_t, kSums> sums{};
    if (frame.size() > capacity_) CHECK(cudaMalloc(memory_.put(), sizeof sums + (capacity_ = frame.size())));
    auto* on_gpu = static_cast<uint32_t*>(memory_.get());
    CHECK(cudaMemcpy(on_gpu + kSums, frame.data(), frame.size(), cudaMemcpyHostToDevice));
    launch_checksum(reinterpret_cast<uint8_t*>(on_gpu + kSums), frame.size(), on_gpu);
    CHECK(cudaMemcpy(sums.data(), on_gpu, sizeof sums, cudaMemcpyDeviceToHost));
    const uint32_t sum = std::accumulate(sums.begin(), sums.end(), 0U);
    total_ += sum;
    return sum == std::accumulate(frame.data(), frame.data() + frame.size(), 0U);
  }

  gboolean stop(const char* name) {
    g_print("%s: checksum %u\n", name, total_);
    const auto current = vramwhy::make_current(context_);
    memory_.reset();
    capacity_ = 0;
    return TRUE;
  }

  vramwhy::DeviceMemory memory_;
  size_t capacity_ = 0;
  uint32_t total_ = 0;
};

class OwnContext : public Checksum {
 public:
  static constexpr auto kDescription = "Sums each buffer in a CUDA context of its own";
  static void configure(GstBaseTransformClass* type) { configure_as<OwnContext>(type); }

  OwnContext() {
    context_ = create_context();
    CHECK(cudaFree(nullptr));  // starts the runtime in it
    CHECK(cuCtxPopCurrent(&context_));
  }
  ~OwnContext() { cuCtxDestroy(context_); }
};

class SharedContext : public Checksum {
 public:
  using Element = VideoElement<SharedContext>;
  static constexpr auto kDescription = "Sums each buffer in the pipeline's CUDA context";

  static void configure(GstBaseTransformClass* type) {
    configure_as<SharedContext>(type);
    type->start = [](GstBaseTransform* element) { return Element::of(element).start(GST_ELEMENT(element)); };
  }

 private:
  static constexpr auto kContextType = "example.cuda.context";

  // A bin answers this message with a context that it knows, and remembers one that it is told of.
  gboolean start(GstElement* element) {
    gst_element_post_message(element, gst_message_new_need_context(GST_OBJECT(element), kContextType));
    primary_ = vramwhy::retain_primary_context();
    context_ = primary_.get();
    if (GstContext* given = gst_element_get_context(element, kContextType)) {
      gst_structure_get(gst_context_get_structure(given), "context", G_TYPE_POINTER, &context_, nullptr);
      gst_context_unref(given);
      return TRUE;
    }
    GstContext* offer = gst_context_new(kContextType, TRUE);
    gst_structure_set(gst_context_writable_structure(offer), "context", G_TYPE_POINTER, context_, nullptr);
    return gst_element_post_message(element, gst_message_new_have_context(GST_OBJECT(element), offer));
  }

  vramwhy::PrimaryContext primary_;
};

gboolean start_plugin(GstPlugin* plugin) {
  return VideoElement<OwnContext>::add_to(plugin, "cudapassthru", "CudaPassthru") &&
         SharedContext::Element::add_to(plugin, "sharedcudapassthru", "SharedCudaPassthru");
}

}  // namespace

EXAMPLE_PLUGIN(cudapassthru, start_plugin)
