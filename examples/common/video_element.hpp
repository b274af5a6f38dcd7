#pragma once

#include <gst/base/gstbasetransform.h>

// The boilerplate of a GStreamer filter, so that each example holds only what it is about. `Filter` is made
// with each element, and has `configure(GstBaseTransformClass*)` to fill in the class.
template <class Filter>
struct VideoElement {
  GstBaseTransform base;
  Filter* filter;

  static inline GstBaseTransformClass* parent = nullptr;

  static Filter& of(void* element) { return *static_cast<VideoElement*>(element)->filter; }

  static gboolean add_to(GstPlugin* plugin, const char* name, const char* type_name) {
    const GType type = g_type_register_static_simple(
        GST_TYPE_BASE_TRANSFORM, type_name, sizeof(GstBaseTransformClass), set_up_class, sizeof(VideoElement),
        [](GTypeInstance* element, gpointer) {
          reinterpret_cast<VideoElement*>(element)->filter = new Filter;
        },
        {});
    return gst_element_register(plugin, name, GST_RANK_NONE, type);
  }

 private:
  static void set_up_class(gpointer type, gpointer /*data*/) {
    parent = static_cast<GstBaseTransformClass*>(g_type_class_peek_parent(type));
    GstElementClass* element = GST_ELEMENT_CLASS(type);
    gst_element_class_set_static_metadata(element, Filter::kDescription, "Filter/Video", Filter::kDescription,
                                          "vramwhy");
    gst_element_class_add_pad_template(
        element,
        gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, gst_caps_from_string(Filter::kSinkCaps)));
    gst_element_class_add_pad_template(
        element,
        gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gst_caps_from_string(Filter::kSourceCaps)));
    G_OBJECT_CLASS(type)->finalize = [](GObject* object) {
      delete &of(object);
      G_OBJECT_CLASS(parent)->finalize(object);
    };
    Filter::configure(GST_BASE_TRANSFORM_CLASS(type));
  }
};

// A buffer's bytes, for as long as this lives.
class MappedBuffer {
 public:
  MappedBuffer(GstBuffer* buffer, GstMapFlags flags) : buffer_(buffer) {
    gst_buffer_map(buffer, &map_, flags);
  }
  ~MappedBuffer() { gst_buffer_unmap(buffer_, &map_); }
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;

  [[nodiscard]] guint8* data() const { return map_.data; }
  [[nodiscard]] gsize size() const { return map_.size; }

 private:
  GstBuffer* buffer_;
  GstMapInfo map_{};
};

#define PACKAGE "vramwhy"
#define EXAMPLE_PLUGIN(name, start)                                                                  \
  GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, name, "An example", start, "1", "unknown", \
                    PACKAGE, "Unknown")
