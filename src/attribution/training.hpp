#pragma once

#include <string_view>
#include <vector>

#include "trace/symbols.hpp"
#include "trace/training.hpp"

namespace vramwhy {

// What a stack can show about a block of a framework that runs models.
enum class Sign : uint8_t {
  None,
  ModuleCall,
  Closure,  // an optimizer's step has called back into the program
  OptimizerStep,
  Backward,
  Transfer,      // from the host
  Cast,          // for mixed precision
  Checkpointed,  // its activations are computed again
  Gathering,     // of an evaluation's predictions
  Loading,       // from a checkpoint's file
  GraphPool,
  Autotuning,
  Scratch,  // a workspace that grows with the batch
};

// What a user may set, in the words of the library that runs the loop. `{}` takes a number.
struct LoopWording {
  std::string_view file;  // part of a path on the stack; empty for a loop of the user's own
  std::string_view batch_setting, eval_batch_setting, accumulation_setting;  // see event::TrainingSetting
  std::string_view batch, eval_batch, accumulation, checkpointing, half_precision, small_optimizer,
      fused_optimizer, gathering;
  bool keeps_gradients = true;  // the last step's may still be there during the forward pass
};

// All that reports know about how a framework trains. Its data is in frameworks/.
struct TrainingDescription {
  // Part of a function's name, or of its file's, or both.
  struct Marker {
    std::string_view function, file;
    Sign sign = Sign::None;
    TensorRole role = TensorRole::None;  // if it settles that
    std::string_view name;               // what such a block is, in a row's note
  };
  struct Optimizer {
    std::string_view name;
    double states;       // for each parameter, of its size
    double temporaries;  // likewise, in a step that is not fused
    bool can_fuse = false;
  };
  using Names = std::vector<std::string_view>;

  std::vector<Marker> markers;
  Names wrappers;            // attributes that wrap a module without adding to its path
  Names half_operators;      // under mixed precision these give half precision,
  Names full_operators;      // these give full precision,
  Names widening_operators;  // and these the widest of their inputs. Any other follows its input.
  std::vector<Optimizer> optimizers;
  std::vector<LoopWording> loops;  // the last has no file
  std::string_view own_folder;     // part of the paths of its Python files
  std::string_view loader_batch_setting, no_gradients, half_weights, release_cache, growing_segments;
  std::string_view shared_advice;  // for tensors that were sent to another process and never came free
};

// Null for a pool whose framework runs no models.
const TrainingDescription* describe_training(std::string_view pool);

// What the markers on one stack say.
struct StackSigns {
  Phase phase = Phase::Between;
  TensorRole role = TensorRole::None;
  std::string_view name;
  std::string_view operation;  // the outermost of the framework's operators
  const LoopWording* loop = nullptr;
  FrameId caller = 0;  // the innermost line of Python outside the framework
  uint32_t signs = 0;

  [[nodiscard]] bool has(Sign sign) const { return (signs >> static_cast<unsigned>(sign) & 1) != 0; }
};

// Reads each frame and each stack once.
class SignReader {
 public:
  explicit SignReader(const Symbols& symbols) : symbols_(symbols) {}

  // The result stays valid as long as this object.
  const StackSigns& read(StackId stack, const TrainingDescription& training);

 private:
  struct FrameSigns {
    const TrainingDescription::Marker* marker = nullptr;
    const LoopWording* loop = nullptr;
    std::string_view operation;
    bool is_caller = false;
  };
  const FrameSigns& read_frame(FrameId id, const TrainingDescription& training);

  const Symbols& symbols_;
  std::unordered_map<FrameId, FrameSigns> frames_;
  std::unordered_map<StackId, StackSigns> stacks_;
};

}  // namespace vramwhy
