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

Block* largest_of(const std::vector<uint64_t>& ids, BackingTable& backing) {
  Block* largest = nullptr;
  for (const uint64_t id : ids) {
    Block* block = backing.find(id);
    if (block != nullptr && (largest == nullptr || block->bytes > largest->bytes)) largest = block;
  }
  return largest;
}

// A new context gives each resident thread a stack of 1 KiB and a reserve, measured at about 580 bytes.
Block* first_local_memory(const std::vector<uint64_t>& ids, BackingTable& backing, GpuTable& gpus) {
  constexpr double kLeastPerThread = 1024, kUsualPerThread = 1600, kMostPerThread = 2600;
  Block* best = nullptr;
  double best_distance = 0;
  for (const uint64_t id : ids) {
    Block* block = backing.find(id);
    if (block == nullptr || !gpus.at(block->gpu).cuda) continue;
    const double per_thread =
        static_cast<double>(block->bytes) / static_cast<double>(gpus.at(block->gpu).cuda->resident_threads);
    const double distance = std::abs(per_thread - kUsualPerThread);
    if (per_thread < kLeastPerThread || per_thread > kMostPerThread ||
        (best != nullptr && distance >= best_distance))
      continue;
    best = block;
    best_distance = distance;
  }
  return best;
}

}  // namespace

BlockUses::OpenCall* BlockUses::innermost(uint32_t thread) {
  const auto calls = calls_.find(thread);
  return calls == calls_.end() || calls->second.empty() ? nullptr : &calls->second.back();
}

void BlockUses::begin_call(uint32_t thread, const event::CallBegin& call, StringId name,
                           CallSubject subject) {
  calls_[thread].push_back({call, name, subject});
}

void BlockUses::block_made(uint32_t thread, Block& block) {
  OpenCall* call = innermost(thread);
  if (call == nullptr) return;
  call->blocks.push_back(block.id);
  block.use = use_for(call->begin.role);
  block.call = call->name;
  block.kernel = call->subject.kernel;
  block.code_owner = call->subject.code_owner;
}

void BlockUses::block_freed(uint32_t thread, const Block& block) {
  if (OpenCall* call = innermost(thread); call != nullptr && block.use == BlockUse::LocalMemory)
    call->freed_local_memory = true;
}

void BlockUses::object_made(uint32_t thread, const event::Create& object, StringId call_name,
                            BackingTable& backing) {
  OpenCall* call = innermost(thread);
  if (call == nullptr || call->name != call_name || object.kind != ObjectKind::Buffer) return;
  if (Block* block = largest_of(call->blocks, backing)) block->address = object.handle;
}

void BlockUses::end_call(uint32_t thread, uint64_t context, BackingTable& backing, GpuTable& gpus) {
  OpenCall* call = innermost(thread);
  if (call == nullptr) return;
  for (const uint64_t id : call->blocks) {
    if (Block* block = backing.find(id)) block->context = context;
  }
  Block* local = call->freed_local_memory ? largest_of(call->blocks, backing) : nullptr;
  if (call->begin.role == CallRole::Context) local = first_local_memory(call->blocks, backing, gpus);
  if (local != nullptr) local->use = BlockUse::LocalMemory;
  calls_[thread].pop_back();
}

}  // namespace vramwhy
