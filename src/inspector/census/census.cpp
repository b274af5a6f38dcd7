// It goes through the cycle collector's lists, since a model and its optimizer need not know each other.
#include "inspector/census/census.hpp"

#include <algorithm>
#include <new>

#include "inspector/pytorch.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): CPython's name
extern "C" long PyLong_AsLongAndOverflow(uint64_t number, int* overflow);

namespace vramwhy::inspector {
namespace {

enum class Interest : uint8_t { None, Module, Optimizer, Tensor, Settings };

struct Attribute {
  std::string_view type, name;
};
constexpr auto kSettings = std::to_array<Attribute>({
    {"TrainingArguments", "per_device_train_batch_size"},
    {"TrainingArguments", "per_device_eval_batch_size"},
    {"TrainingArguments", "gradient_accumulation_steps"},
    {"Trainer", "accumulate_grad_batches"},
    {"BatchSampler", "batch_size"},
});
constexpr std::array<std::string_view, 3> kOptimizerOptions{"fused", "momentum", "amsgrad"};

Interest interest_in(Object type) {
  if (has_ancestor(type, "torch._C.TensorBase") || has_ancestor(type, "torch._C._TensorBase"))
    return Interest::Tensor;
  if (!has_flag(type, kHeapType) || has_flag(type, kIsType)) return Interest::None;
  if (has_ancestor(type, "Module")) return Interest::Module;
  if (has_ancestor(type, "Optimizer")) return Interest::Optimizer;
  return std::ranges::any_of(kSettings, [&](const Attribute& next) { return has_ancestor(type, next.type); })
             ? Interest::Settings
             : Interest::None;
}

// An int, or 1 for a float that is not zero. Otherwise 0.
uint64_t number_in(Object value) {
  if (value != 0 && name_of_type(type_of(value)) == "float") return field<double>(value, 16) != 0 ? 1 : 0;
  int overflow = 0;
  return is_a(value, kIsInt) ? std::max(0L, PyLong_AsLongAndOverflow(value, &overflow)) : 0;
}

class Census {
 public:
  explicit Census(const ring::Inspection& inspection) : inspection_(inspection) {}

  void take(const CollectorPause& collector) {
    for (uint64_t thread = first_thread(); thread != 0; thread = PyThreadState_Next(thread))
      add_running_model(thread);
    collector.for_each_tracked([&](Object object) {
      const Interest interest = interest_of(object);
      if (interest == Interest::Module) add_module(object);
      if (interest == Interest::Optimizer) optimizers_.add(object);
      if (interest == Interest::Settings) report_settings(object);
      return allowance.step();
    });
    has_all_modules_ = !allowance.is_spent;
    // If the time ran out, the models that were found are still reported whole.
    allowance = {allowance.own_bytes, cpu_ns() + inspection_.request.limit_ns};
    // NOLINTNEXTLINE(modernize-loop-convert): it grows, by children that gc.freeze() has hidden
    for (size_t i = 0; i < modules_.size(); ++i) report_module(modules_[i]);
    reply(event::TrainingSetting{parameter_bytes_}, "parameters", "bytes");
    std::ranges::sort(owners_, {}, &Owner::parameter);
    for (const Object optimizer : optimizers_) report_optimizer(optimizer);
  }

 private:
  struct KnownType {
    Object type;
    Interest interest;
  };
  struct Owner {
    Object parameter, module;
  };

  Interest interest_of(Object object) {
    if (object == 0) return Interest::None;
    const Object type = type_of(object);
    KnownType& known = types_[type / 16 % types_.size()];
    if (known.type != type) known = {type, interest_in(type)};
    return known.interest;
  }

  void add_module(Object module) {
    if (interest_of(module) == Interest::Module && seen_.insert(module)) modules_.add(module);
  }

  // The outermost call of a module has the batch among its arguments.
  void add_running_model(uint64_t thread) {
    constexpr size_t kSelf = 0, kArguments = 1, kKeywords = 2;
    Frame call(0);
    for (Frame frame = Frame::innermost_of(thread); frame; frame = frame.caller()) {
      if (frame.code() != 0 && ascii_of(function_name(frame.code())).ends_with("_call_impl") &&
          count_locals(frame.code()) > kKeywords && interest_of(frame.local(kSelf)) == Interest::Module)
        call = frame;
    }
    if (!call) return;
    add_module(call.local(kSelf));
    uint64_t rows = 0;
    const auto look_at = [&](Object /*name*/, Object argument) {
      if (rows == 0 && interest_of(argument) == Interest::Tensor)
        rows = pytorch_.shape_of(tensor_in(argument), argument).rows;
    };
    if (is_a(call.local(kArguments), kIsTuple))
      for (const Object argument : items_of(call.local(kArguments))) look_at(0, argument);
    for_each_entry(call.local(kKeywords), look_at);
    if (rows != 0) reply(event::TrainingSetting{rows}, "input", "rows");
  }

  void report_module(Object module) {
    const Object parameters = attribute_of(module, "_parameters");
    if (parameters == 0) return;  // another library's class of that name
    reply(event::ModelPart{module}, name_of_type(type_of(module)));
    for_each_entry(attribute_of(module, "_modules"), [&](Object name, Object child) {
      if (interest_of(child) != Interest::Module) return;
      add_module(child);
      std::array<char, kLongestName> text{};
      copy_text(name, text);
      reply(event::ModelPart{child, module}, text.data());
    });
    for_each_entry(parameters, [&](Object /*name*/, Object parameter) {
      if (interest_of(parameter) != Interest::Tensor) return;
      owners_.add({parameter, module});
      if (seen_.insert(parameter)) parameter_bytes_ += pytorch_.bytes_of(tensor_in(parameter), parameter);
      report_tensor(parameter, TensorRole::Parameter, module);
      if (const uint64_t gradient = pytorch_.autograd_of(tensor_in(parameter)).gradient; gradient != 0)
        reply(event::BlockUse{data_of(gradient), TensorRole::Gradient, module});
    });
    for_each_entry(attribute_of(module, "_buffers"), [&](Object /*name*/, Object buffer) {
      report_tensor(buffer, TensorRole::Buffer, module);
    });
  }

  void report_optimizer(Object optimizer) {
    const Object state = attribute_of(optimizer, "state");
    if (state == 0) return;  // a wrapper around the real one
    reply(event::TrainingSetting{1}, "optimizer", name_of_type(type_of(optimizer)));
    for (const std::string_view option : kOptimizerOptions)
      reply(event::TrainingSetting{number_in(entry_of(attribute_of(optimizer, "defaults"), option))},
            "Optimizer", option);
    for_each_entry(state, [&](Object parameter, Object tensors) {
      const Owner* owner = std::ranges::lower_bound(owners_, parameter, {}, &Owner::parameter);
      const Object module = owner != owners_.end() && owner->parameter == parameter ? owner->module : 0;
      if (module == 0 && !has_all_modules_) return;  // it would seem to have been deleted
      for_each_entry(tensors, [&](Object /*name*/, Object tensor) {
        report_tensor(tensor, TensorRole::OptimizerState, module);
      });
    });
  }

  void report_settings(Object object) {
    for (const auto& [type, name] : kSettings) {
      const uint64_t value = has_ancestor(type_of(object), type) ? number_in(attribute_of(object, name)) : 0;
      if (value != 0) reply(event::TrainingSetting{value}, type, name);
    }
  }

  void report_tensor(Object wrapper, TensorRole role, Object module) {
    if (interest_of(wrapper) != Interest::Tensor) return;
    const uint64_t tensor = tensor_in(wrapper);
    const bool is_trained =
        role == TensorRole::Parameter && tensor != 0 &&
        (inspection_.requires_gradient == nullptr || inspection_.requires_gradient(tensor));
    const auto report = [&](Object next) {
      if (interest_of(next) != Interest::Tensor || data_of(tensor_in(next)) == 0) return false;
      const PyTorch::Shape shape = pytorch_.shape_of(tensor_in(next), next);
      reply(event::BlockUse{data_of(tensor_in(next)), role, module, shape.bytes, shape.element_bytes,
                            shape.dimensions == 2 ? shape.rows : 0, is_trained ? 1U : 0U});
      return true;
    };
    if (report(wrapper)) return;
    // A sharded or quantised tensor has its data in others, which its slots or its dict hold.
    traverse(wrapper, [&](Object part) {
      report(part);
      for_each_entry(part, [&](Object /*name*/, Object value) { report(value); });
      return true;
    });
  }

  uint64_t tensor_in(Object wrapper) { return pytorch_.inside(wrapper, PyTorch::Class::Tensor); }
  uint64_t data_of(uint64_t tensor) { return pytorch_.data_of(pytorch_.storage_of(tensor)); }

  // The payload is the name, and then a dot and the rest if there is any.
  template <class Body>
  void reply(const Body& body, std::string_view name = {}, std::string_view rest = {}) {
    std::array<char, 2 * kLongestName + 1> text;
    char* end = std::copy_n(name.data(), std::min(name.size(), kLongestName), text.data());
    if (!rest.empty()) *end++ = '.';
    end = std::copy_n(rest.data(), std::min(rest.size(), kLongestName), end);
    inspection_.reply(PackedEvent::of(body), {text.data(), static_cast<size_t>(end - text.data())});
  }

  static constexpr size_t kLongestName = 64;

  const ring::Inspection& inspection_;
  NativeMemory memory_;
  PyTorch pytorch_{memory_};
  List<Object> modules_, optimizers_;
  List<Owner> owners_;
  AddressSet seen_;
  bool has_all_modules_ = false;
  uint64_t parameter_bytes_ = 0;  // wherever they lie
  std::array<KnownType, 8191> types_{};
};

}  // namespace

void take_census(const ring::Inspection& inspection, const CollectorPause& collector) {
  List<std::array<std::byte, sizeof(Census)>> room;  // a thread's stack may be small
  if (!room.resize(1)) return;
  auto* census = new (room.begin()) Census(inspection);
  census->take(collector);
  census->~Census();
}

}  // namespace vramwhy::inspector
