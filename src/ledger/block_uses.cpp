#include "ledger/block_uses.hpp"

#include <cmath>

namespace vramwhy {
namespace {

BlockUse use_for(CallRole role) {
  switch (role) {
    case CallRole::Context:
    case CallRole::Limit:
      return BlockUse::Context;
    case CallRole::Launch:
    case CallRole::Code:
      return BlockUse::Code;
    case CallRole::Buffer:
      return BlockUse::Buffers;
    case CallRole::Physical:
      return BlockUse::Physical;
    case CallRole::Pool:
      return BlockUse::Pool;
    case CallRole::Array:
      return BlockUse::Arrays;
    case CallRole::Stream:
      return BlockUse::Streams;
    case CallRole::Event:
      return BlockUse::Events;
    case CallRole::Graph:
      return BlockUse::Graphs;
    case CallRole::Library:
      return BlockUse::Library;
    default:
      return BlockUse::Unknown;
  }
}

}  // namespace

BlockUses::OpenCall* BlockUses::innermost(uint32_t thread) {
  const auto calls = calls_.find(thread);
  return calls == calls_.end() || calls->second.empty() ? nullptr : &calls->second.back();
}

Block* BlockUses::largest_of(const std::vector<uint64_t>& blocks) {
  Block* largest = nullptr;
  for (const uint64_t id : blocks) {
    Block* block = backing_.find(id);
    if (block != nullptr && (largest == nullptr || block->bytes > largest->bytes)) largest = block;
  }
  return largest;
}

// A new context gives each resident thread a stack of 1 KiB and a reserve, measured at about 580 bytes. The
// block that comes nearest to that is its local memory; on a small GPU it is not the largest.
void BlockUses::give_to_new_context(const std::vector<uint64_t>& blocks, uint64_t context) {
  constexpr double kLeastPerThread = 1024, kUsualPerThread = 1600;
  Block* local = nullptr;
  double nearest = 0;
  for (const uint64_t id : blocks) {
    Block* block = backing_.find(id);
    if (block == nullptr) continue;
    block->use = BlockUse::Context;
    block->context = context;
    const auto& device = gpus_.at(block->gpu).cuda;
    const double per_thread =
        !device || device->resident_threads == 0
            ? 0
            : static_cast<double>(block->bytes) / static_cast<double>(device->resident_threads);
    if (per_thread < kLeastPerThread ||
        (local != nullptr && std::abs(per_thread - kUsualPerThread) >= nearest))
      continue;
    local = block;
    nearest = std::abs(per_thread - kUsualPerThread);
  }
  if (local != nullptr) local->use = BlockUse::LocalMemory;
}

void BlockUses::begin_call(uint32_t thread, const event::CallBegin& call, StringId name,
                           CallSubject subject) {
  constexpr uint64_t kHeapLimit = 2;  // CU_LIMIT_MALLOC_HEAP_SIZE
  if (call.role == CallRole::Limit && call.subject == kHeapLimit) device_heap_bytes_ = call.value;
  calls_[thread].push_back({call, name, subject});
}

void BlockUses::block_made(uint32_t thread, Block& block) {
  constexpr uint64_t kHeapHeaderBytes = 2 << 20;
  OpenCall* call = innermost(thread);
  if (call == nullptr) return outside_[thread].push_back(block.id);
  call->blocks.push_back(block.id);
  const bool may_be_heap = call->begin.role == CallRole::Launch || call->begin.role == CallRole::Limit;
  const bool is_heap = may_be_heap && block.bytes >= device_heap_bytes_ &&
                       block.bytes <= device_heap_bytes_ + kHeapHeaderBytes;
  block.use = is_heap ? BlockUse::DeviceHeap : use_for(call->begin.role);
  block.call = call->name;
  block.kernel = call->subject.kernel;
  block.code_owner = call->subject.code_owner;
}

void BlockUses::block_freed(uint32_t thread, const Block& block) {
  if (OpenCall* call = innermost(thread); call != nullptr && block.use == BlockUse::LocalMemory)
    call->freed_local_memory = true;
}

void BlockUses::object_made(uint32_t thread, const event::Create& object, StringId call_name) {
  const bool is_context = object.kind == ObjectKind::Context || object.kind == ObjectKind::PrimaryContext;
  OpenCall* call = innermost(thread);
  if (call != nullptr && call->name == call_name) {
    if (is_context) call->made_context = object.handle;
    Block* block = object.kind == ObjectKind::Buffer ? largest_of(call->blocks) : nullptr;
    if (block != nullptr) block->address = object.handle;
  }
  if (is_context && call != nullptr && !call->blocks.empty()) contexts_.insert(object.handle);
  saw_context(thread, is_context ? object.handle : object.context);
}

void BlockUses::saw_context(uint32_t thread, uint64_t context) {
  if (context == 0) return;
  const auto outside = outside_.extract(thread);
  if (contexts_.insert(context).second && !outside.empty()) give_to_new_context(outside.mapped(), context);
}

void BlockUses::end_call(uint32_t thread, uint64_t context) {
  OpenCall* call = innermost(thread);
  if (call == nullptr) return;
  if (call->begin.role == CallRole::Context) {
    give_to_new_context(call->blocks, call->made_context != 0 ? call->made_context : context);
  } else if (Block* replacement = call->freed_local_memory ? largest_of(call->blocks) : nullptr) {
    replacement->use = BlockUse::LocalMemory;
  }
  saw_context(thread, context);
  calls_[thread].pop_back();
}

}  // namespace vramwhy
