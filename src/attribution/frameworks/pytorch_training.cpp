// How PyTorch trains, and what the libraries on top of it call their settings.
#include "attribution/training.hpp"

namespace vramwhy {
namespace {

std::vector<TrainingDescription::Marker> markers() {
  using enum TensorRole;
  constexpr std::string_view kPerStream = "cuBLAS's, one for each stream and thread";
  return {
      {"_call_impl", "/torch/nn/modules/module.py", Sign::ModuleCall},
      {"closure", ".py", Sign::Closure},
      {"wrapper", "/torch/optim/optimizer.py", Sign::OptimizerStep},
      {"torch::optim::", "", Sign::OptimizerStep},
      {"_init_group", "/torch/optim/", Sign::None, OptimizerState},
      {"torch::autograd::Engine::evaluate_function", "", Sign::Backward},
      {"at::autocast::cached_cast", "", Sign::Cast},
      {"THPVariable_to", "", Sign::Transfer},
      {"at::native::_to_copy", "", Sign::Transfer},
      {"", "/torch/utils/checkpoint.py", Sign::Checkpointed},
      {"", "/torch/_inductor/cudagraph_trees.py", Sign::GraphPool},
      {"load", "/torch/serialization.py", Sign::Loading},
      {"load", "/safetensors/torch.py", Sign::Loading},
      {"nested_concat", "/transformers/trainer_pt_utils.py", Sign::Gathering},
      {"generate_and_filter_plans", "", Sign::Autotuning, Workspace, "cudnn.benchmark's trials"},
      {"at::cuda::setWorkspaceForHandle", "", Sign::None, Workspace, kPerStream},
      {"at::cuda::getNewWorkspace", "", Sign::None, Workspace, kPerStream},
      {"at::cuda::getCUDABlasLtWorkspace", "", Sign::None, Workspace, kPerStream},
      {"at::cuda::getCurrentCUDABlasHandle", "", Sign::None, Workspace, kPerStream},
      {"allocate_workspace", "", Sign::Scratch, Workspace, "cuDNN's"},
      {"at::native::run_conv_plan", "", Sign::Scratch, Workspace, "cuDNN's"},
      {"", "/transformers/cache_utils.py", Sign::None, KvCache},
      {"_allocate_kv_cache", "/vllm/", Sign::None, KvCache},
      {"c10d::Reducer::initialize_buckets", "", Sign::None, Gradient, "DDP's buckets"},
      {"foreach_reduce", "/torch/distributed/", Sign::None, Gradient, "reduced by FSDP"},
      {"alloc_storage", "/torch/distributed/", Sign::None, Parameter, "gathered by FSDP"},
      {"init_all_gather_outputs", "/torch/distributed/", Sign::None, Parameter, "gathered by FSDP"},
  };
}

}  // namespace

const TrainingDescription* describe_training(std::string_view pool) {
  constexpr auto lightning_in = [](std::string_view file) {
    return LoopWording{.file = file,
                       .accumulation_setting = "Trainer.accumulate_grad_batches",
                       .batch = "DataLoader(batch_size={})",
                       .eval_batch = "DataLoader(batch_size={})",
                       .accumulation = "Trainer(accumulate_grad_batches={})",
                       .checkpointing = "torch.utils.checkpoint around each layer",
                       .half_precision = "Trainer(precision=\"bf16-mixed\")",
                       .small_optimizer = "torch.optim.Adafactor",
                       .fused_optimizer = "fused=True in the optimizer"};
  };
  static const TrainingDescription pytorch{
      .markers = markers(),
      .wrappers = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"},
      .half_operators = {"linear", "matmul", "mm", "bmm", "addmm", "baddbmm", "einsum", "conv1d", "conv2d",
                         "conv3d", "convolution", "conv_transpose1d", "conv_transpose2d_input",
                         "conv_transpose3d_input", "scaled_dot_product_attention", "lstm_input", "gru_input"},
      .full_operators = {"layer_norm", "group_norm", "rms_norm", "softmax_int", "log_softmax_int",
                         "cross_entropy_loss", "nll_loss_nd", "mse_loss", "pow_Tensor_Scalar", "rsqrt", "exp",
                         "log", "sum", "sum_dim_IntList", "logsumexp", "embedding"},
      .widening_operators = {"add_Tensor"},
      .optimizers = {{"AdamW", 2, 1, true},
                     {"Adam", 2, 1, true},
                     {"NAdam", 2, 1},
                     {"RAdam", 2, 2},
                     {"Adamax", 2, 1},
                     {"Adadelta", 2, 2},
                     {"Adagrad", 1, 2},
                     {"RMSprop", 1, 1},
                     {"Lion", 1, 0},
                     {"Muon", 1, 0},
                     {"SGD", 0, 0},
                     {"Adafactor", 0, 0}},
      .loops =
          {
              {.file = "/transformers/trainer.py",
               .batch_setting = "TrainingArguments.per_device_train_batch_size",
               .eval_batch_setting = "TrainingArguments.per_device_eval_batch_size",
               .accumulation_setting = "TrainingArguments.gradient_accumulation_steps",
               .batch = "per_device_train_batch_size={}",
               .eval_batch = "per_device_eval_batch_size={}",
               .accumulation = "gradient_accumulation_steps={}",
               .checkpointing = "gradient_checkpointing=True",
               .half_precision = "bf16=True",
               .small_optimizer = "optim=\"adafactor\"",
               .fused_optimizer = "optim=\"adamw_torch_fused\"",
               .gathering = "eval_accumulation_steps={}",
               .keeps_gradients = false},
              lightning_in("lightning/pytorch/"),
              lightning_in("/pytorch_lightning/"),
              {.batch = "a batch size of {}",
               .eval_batch = "a batch size of {}",
               .accumulation = "one optimizer.step() for every {} batches",
               .checkpointing = "torch.utils.checkpoint around each layer",
               .half_precision = "torch.autocast(\"cuda\", torch.bfloat16)",
               .small_optimizer = "torch.optim.Adafactor",
               .fused_optimizer = "fused=True in the optimizer"},
          },
      .own_folder = "-packages/torch/",
      .loader_batch_setting = "BatchSampler.batch_size",
      .no_gradients = "torch.no_grad() around the model's call",
      .half_weights = "weights in torch.bfloat16",
      .release_cache = "torch.cuda.empty_cache()",
      .growing_segments = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
      .shared_advice =
          "PyTorch keeps a tensor that was sent to another process until the receiver drops it, and for ever "
          "if "
          "that died or never took it. Have the receiver clone() and del it, or send tensor.cpu()."};
  return pool == "PyTorch" ? &pytorch : nullptr;
}

}  // namespace vramwhy
