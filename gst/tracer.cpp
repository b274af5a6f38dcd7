// A GStreamer tracer that tells the recorder which element each thread is working for.
#include <dlfcn.h>
#include <gst/gst.h>
#include <gst/gsttracer.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace {

struct {
  uint64_t (*number_element)();
  void (*name_element)(uint64_t, const char*, size_t);
  uint64_t (*work_for)(uint64_t);
  void (*backlog)(uint64_t, uint64_t, uint64_t);
  void (*mark)(const char*, int);
} recorder;

struct Level {
  std::atomic<uint64_t> buffers{0}, bytes{0};
};

// A queue shows its level itself. A multiqueue shows one on each pad, and their sum counts.
struct ElementState {
  uint64_t id;
  bool is_queue, is_multiqueue;
  Level level{};
  std::atomic<uint64_t> reported_buffers{0};
};
GQuark state_key, level_key;

bool shows_a_level(void* object) {
  GObjectClass* type = G_OBJECT_GET_CLASS(object);
  return g_object_class_find_property(type, "current-level-buffers") != nullptr &&
         g_object_class_find_property(type, "current-level-bytes") != nullptr;
}

ElementState* state_of(void* object) {
  return object == nullptr
             ? nullptr
             : static_cast<ElementState*>(g_object_get_qdata(static_cast<GObject*>(object), state_key));
}

// Hooks come in pairs, about one pad or element. If the second is skipped, the pair around it cleans up.
struct Scope {
  const void* about;
  uint64_t outer_element;
};
thread_local std::array<Scope, 256> scopes;
thread_local size_t depth = 0;

void enter(const void* about, void* element) {
  const ElementState* state = state_of(element);
  if (state != nullptr && depth < scopes.size()) scopes[depth++] = {about, recorder.work_for(state->id)};
}

void leave(GstTracer* /*tracer*/, guint64 /*time*/, const void* about) {
  for (size_t i = depth; i-- > 0;) {
    if (scopes[i].about != about) continue;
    recorder.work_for(scopes[i].outer_element);
    depth = i;
    return;
  }
}

// A pad's peer and its owner, which another thread may be unlinking.
template <class Visitor>
void with_neighbour(GstPad* pad, Visitor visit) {
  GstPad* peer = gst_pad_get_peer(pad);
  if (peer == nullptr) return;
  if (GstObject* owner = gst_object_get_parent(GST_OBJECT_CAST(peer))) {
    visit(owner, peer);
    gst_object_unref(owner);
  }
  gst_object_unref(peer);
}

void announce(GstElement* element) {
  const ElementState* state = state_of(element);
  if (state == nullptr) return;
  GstElementFactory* factory = gst_element_get_factory(element);
  std::array<char, 256> names;
  const int size = g_snprintf(names.data(), names.size(), "%.120s%c%.120s", GST_OBJECT_NAME(element), 0,
                              factory != nullptr ? GST_OBJECT_NAME(factory) : G_OBJECT_TYPE_NAME(element));
  recorder.name_element(state->id, names.data(), size);
}

void on_new_element(GstTracer* /*tracer*/, guint64 /*time*/, GstElement* element) {
  auto* state = new ElementState{recorder.number_element(), shows_a_level(element),
                                 g_strcmp0(G_OBJECT_TYPE_NAME(element), "GstMultiQueue") == 0};
  g_object_set_qdata_full(G_OBJECT(element), state_key, state,
                          [](gpointer old) { delete static_cast<ElementState*>(old); });
  announce(element);
}

void before_state_change(GstTracer* /*tracer*/, guint64 /*time*/, GstElement* element,
                         GstStateChange change) {
  if (change == GST_STATE_CHANGE_NULL_TO_READY) announce(element);  // by now it has its final name
  enter(element, element);
}

void before_call_to_peer(GstTracer* /*tracer*/, guint64 /*time*/, GstPad* pad) {
  with_neighbour(pad, [&](GstObject* owner, GstPad* /*peer*/) { enter(pad, owner); });
}

// Each buffer that enters the pipeline is an iteration.
void count_if_source(void* object) {
  if (state_of(object) != nullptr && GST_ELEMENT_CAST(object)->numsinkpads == 0 && !GST_IS_BIN(object))
    recorder.mark("buffer", 0);
}

void before_push(GstTracer* tracer, guint64 time, GstPad* pad) {
  count_if_source(GST_OBJECT_PARENT(pad));
  before_call_to_peer(tracer, time, pad);
}

void before_pull(GstTracer* /*tracer*/, guint64 /*time*/, GstPad* pad) {
  with_neighbour(pad, [&](GstObject* owner, GstPad* /*peer*/) {
    enter(pad, owner);
    count_if_source(owner);
  });
}

uint64_t level_of(void* queue, const char* property) {
  GValue value = G_VALUE_INIT;
  g_object_get_property(G_OBJECT(queue), property, g_value_init(&value, G_TYPE_UINT64));
  return g_value_get_uint64(&value);
}

// Only the thread that feeds `pad` comes here. Before GStreamer 1.18 a pad shows no level.
void add_level_of_pad(GstPad* pad, Level& sum) {
  auto* last = static_cast<Level*>(g_object_get_qdata(G_OBJECT(pad), level_key));
  if (last == nullptr) {
    if (!shows_a_level(pad)) return;
    last = new Level;
    g_object_set_qdata_full(G_OBJECT(pad), level_key, last,
                            [](gpointer old) { delete static_cast<Level*>(old); });
  }
  const uint64_t buffers = level_of(pad, "current-level-buffers"),
                 bytes = level_of(pad, "current-level-bytes");
  sum.buffers += buffers - last->buffers.exchange(buffers);
  sum.bytes += bytes - last->bytes.exchange(bytes);
}

// Or the levels of a multiqueue's departed streams would add up for ever.
void on_pad_removed(GstTracer* /*tracer*/, guint64 /*time*/, GstElement* element, GstPad* pad) {
  ElementState* state = state_of(element);
  if (state == nullptr || !state->is_multiqueue || pad == nullptr) return;
  auto* last = static_cast<Level*>(g_object_get_qdata(G_OBJECT(pad), level_key));
  if (last == nullptr) return;
  state->level.buffers -= last->buffers.exchange(0);
  state->level.bytes -= last->bytes.exchange(0);
}

bool is_news(const ElementState& state, uint64_t buffers) {
  const uint64_t reported = state.reported_buffers;
  return buffers > reported + reported / 16 || buffers < reported / 2;
}

void report_backlog(ElementState& state, uint64_t buffers, uint64_t bytes) {
  state.reported_buffers = buffers;
  recorder.backlog(state.id, buffers, bytes);
}

void after_push(GstTracer* tracer, guint64 time, GstPad* pad) {
  leave(tracer, time, pad);
  with_neighbour(pad, [](GstObject* owner, GstPad* peer) {
    ElementState* state = state_of(owner);
    if (state == nullptr) return;
    if (state->is_queue) {
      const uint64_t buffers = level_of(owner, "current-level-buffers");
      if (is_news(*state, buffers)) report_backlog(*state, buffers, level_of(owner, "current-level-bytes"));
    } else if (state->is_multiqueue) {
      add_level_of_pad(peer, state->level);
      const uint64_t buffers = state->level.buffers;
      if (is_news(*state, buffers)) report_backlog(*state, buffers, state->level.bytes);
    }
  });
}

void before_pad_query(GstTracer* /*tracer*/, guint64 /*time*/, GstPad* pad) {
  enter(pad, GST_OBJECT_PARENT(pad));
}

// A streaming thread reports to the element that owns it as it starts and stops.
void on_message(GstTracer* /*tracer*/, guint64 /*time*/, GstElement* element, GstMessage* message) {
  if (message == nullptr || GST_MESSAGE_TYPE(message) != GST_MESSAGE_STREAM_STATUS || depth != 0) return;
  GstStreamStatusType type{};
  GstElement* owner = nullptr;
  gst_message_parse_stream_status(message, &type, &owner);
  const ElementState* state = owner == element ? state_of(owner) : nullptr;
  if (state != nullptr && type == GST_STREAM_STATUS_TYPE_ENTER) recorder.work_for(state->id);
  if (state != nullptr && type == GST_STREAM_STATUS_TYPE_LEAVE) recorder.work_for(0);
}

void on_unreference(GstTracer* /*tracer*/, guint64 /*time*/, GstObject* object, gint references_left) {
  if (references_left == 0) enter(object, object);
}

template <class Function>
bool find(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

void start_tracer(GTypeInstance* instance, gpointer /*type*/) {
  if (!find(recorder.number_element, "vramwhy_number_element") ||
      !find(recorder.name_element, "vramwhy_name_element") || !find(recorder.work_for, "vramwhy_work_for") ||
      !find(recorder.backlog, "vramwhy_backlog") || !find(recorder.mark, "vramwhy_mark"))
    return;  // this process is not being recorded
  state_key = g_quark_from_static_string("vramwhy");
  level_key = g_quark_from_static_string("vramwhy-level");
  const auto hook = [&](auto* function, std::initializer_list<const char*> names) {
    for (const char* name : names)
      gst_tracing_register_hook(reinterpret_cast<GstTracer*>(instance), name, G_CALLBACK(function));
  };
  hook(on_new_element, {"element-new"});
  hook(on_pad_removed, {"element-remove-pad"});
  hook(before_state_change, {"element-change-state-pre"});
  hook(before_push, {"pad-push-pre", "pad-push-list-pre"});
  hook(after_push, {"pad-push-post", "pad-push-list-post"});
  hook(before_pull, {"pad-pull-range-pre"});
  hook(before_call_to_peer, {"pad-push-event-pre"});
  hook(before_pad_query, {"pad-query-pre"});
  hook(on_message, {"element-post-message-pre"});
  hook(on_unreference, {"object-unreffed"});
  hook(leave, {"element-change-state-post", "pad-pull-range-post", "pad-push-event-post", "pad-query-post",
               "object-destroyed"});
}

gboolean start_plugin(GstPlugin* plugin) {
  const GType type = g_type_register_static_simple(GST_TYPE_TRACER, "VramwhyTracer", sizeof(GstTracerClass),
                                                   nullptr, sizeof(GstTracer), start_tracer, {});
  return gst_tracer_register(plugin, "vramwhy", type);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const GstPluginDesc* gst_plugin_vramwhy_get_desc() {
  constexpr int kOldestMinorVersion = 14;
  static const GstPluginDesc description{1,
                                         kOldestMinorVersion,
                                         "vramwhy",
                                         "Attributes memory to elements",
                                         start_plugin,
                                         VRAMWHY_VERSION,
                                         GST_LICENSE_UNKNOWN,
                                         "vramwhy",
                                         "vramwhy",
                                         "vramwhy"};
  return &description;
}
