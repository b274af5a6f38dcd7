#include "ledger/backing.hpp"

#include <utility>

namespace vramwhy {

BackingTable::Node& BackingTable::insert(Key key, uint64_t parent) {
  if (nodes_.contains(key)) free(0, key.first, key.second);  // its free was lost
  Node& node = nodes_[key] = {parent};
  if (const auto above = nodes_.find({key.first, parent}); above != nodes_.end() && parent != key.second) {
    above->second.children.insert(key.second);
    node.gpu = above->second.gpu;
  }
  return node;
}

Block* BackingTable::create(const event::BackingCreate& made, StackId stack) {
  if (made.kind == BackingKind::NvmapHandle) {
    if (descriptor_of_client_.try_emplace(made.client, made.detail).second)
      insert({made.client, made.client}, made.client).gpu = kIntegratedGpu;
    insert({made.client, made.handle}, made.parent).reserved_bytes = made.bytes;
    uses_nvmap_ = true;
    return nullptr;
  }
  Node& node = insert({made.client, made.handle}, made.parent);
  if (made.kind == BackingKind::Client) descriptor_of_client_[made.client] = made.detail;
  if (made.kind == BackingKind::Device) {
    // A GPU whose address was never asked for still needs a name of its own.
    node.gpu =
        gpu_of_instance_.try_emplace(made.detail, gpu_address(0xffff, 0xff, made.detail)).first->second;
  }
  if (made.kind != BackingKind::VideoMemory) return nullptr;
  if (node.gpu == kNoGpu)
    node.gpu = gpu_of_instance_.try_emplace(0, gpu_address(0xffff, 0xff, 0)).first->second;
  return add_block(node, made.bytes, stack);
}

Block* BackingTable::add_block(Node& node, uint64_t bytes, StackId stack) {
  node.block = next_block_++;
  node.is_counted_handle = true;
  totals_[node.gpu] += bytes;
  return &(blocks_[node.block] = {node.block, bytes, node.gpu, stack});
}

Block* BackingTable::commit(const event::BackingCommit& commit, StackId stack) {
  const auto node = nodes_.find({commit.client, commit.handle});
  if (node == nodes_.end() || node->second.block != 0) return nullptr;
  Block* block = add_block(node->second, node->second.reserved_bytes, stack);
  block->tag = commit.tag;
  return block;
}

void BackingTable::count_handle(Block& block, int sign) {
  block.handles += sign;
  if (block.counted == (block.handles != 0)) return;
  block.counted = !block.counted;
  totals_[block.gpu] += sign * block.bytes;
}

std::vector<Block> BackingTable::free(uint32_t thread, uint64_t client, uint64_t handle) {
  std::vector<Freed>& freed = last_freed_[thread] = {};
  std::vector<Block> uncounted;
  for (std::vector<uint64_t> pending{handle}; !pending.empty();) {
    auto entry = nodes_.extract({client, pending.back()});
    pending.pop_back();
    if (entry.empty()) continue;
    Node& node = entry.mapped();
    pending.insert(pending.end(), node.children.begin(), node.children.end());
    if (const auto above = nodes_.find({client, node.parent}); above != nodes_.end())
      above->second.children.erase(entry.key().second);
    Block* block = find(node.block);
    freed.push_back({entry.key(), node, block != nullptr ? *block : Block{}});
    if (block == nullptr) continue;
    if (node.is_counted_handle) count_handle(*block, -1);
    if (node.is_counted_handle && !block->counted) uncounted.push_back(*block);
    drop_holder(node.block);
  }
  return uncounted;
}

void BackingTable::undo_free(uint32_t thread) {
  for (const Freed& freed : std::exchange(last_freed_[thread], {})) {
    insert(freed.key, freed.node.parent) = freed.node;
    if (freed.block.id == 0) continue;
    const auto [entry, restored] = blocks_.try_emplace(freed.block.id, freed.block);
    entry->second.holders = restored ? 1 : entry->second.holders + 1;
    if (restored) {
      entry->second.handles = 0;
      entry->second.counted = false;
      listener_(entry->second, +1);
    }
    if (freed.node.is_counted_handle) count_handle(entry->second, +1);
  }
}

void BackingTable::add_holder(Key key, uint64_t parent, uint64_t block) {
  Node& node = insert(key, parent);
  if (Block* held = find(block)) {
    node.block = block;
    ++held->holders;
    node.is_counted_handle = uses_nvmap_ && held->gpu == kIntegratedGpu && key.first > UINT32_MAX;
    if (node.is_counted_handle) count_handle(*held, +1);
  }
}

void BackingTable::drop_holder(uint64_t block) {
  Block* held = find(block);
  if (held == nullptr || --held->holders != 0) return;
  listener_(*held, -1);
  blocks_.erase(block);
}

void BackingTable::duplicate(const event::BackingDuplicate& copy) {
  const auto source = nodes_.find({copy.source_client, copy.source_handle});
  const Node original = source == nodes_.end() ? Node{} : source->second;
  add_holder({copy.client, copy.handle}, copy.parent, original.block);
  if (original.gpu != kNoGpu) nodes_[{copy.client, copy.handle}].gpu = original.gpu;
}

void BackingTable::export_to(const event::BackingExport& exported, StackId stack) {
  const auto source = nodes_.find({exported.client, exported.handle});
  Block* block = source == nodes_.end() ? nullptr : find(source->second.block);
  if (block != nullptr) {
    ++block->holders;
    block->export_stack = stack;
  }
  drop_holder(
      std::exchange(exports_[{exported.descriptor, exported.slot}], block == nullptr ? 0 : block->id));
}

void BackingTable::import_from(const event::BackingImport& imported) {
  const auto source = exports_.find({imported.descriptor, imported.slot});
  uint64_t block = source == exports_.end() ? 0 : source->second;
  // On L4T R32 a handle is a descriptor itself.
  if (const auto handle = nodes_.find({imported.client, imported.descriptor});
      block == 0 && uses_nvmap_ && handle != nodes_.end())
    block = handle->second.block;
  add_holder({imported.client, imported.handle}, imported.parent, block);
}

void BackingTable::map(uint64_t descriptor, uint64_t address) {
  const auto source = exports_.find({descriptor, 0});
  Block* block = source == exports_.end() ? nullptr : find(source->second);
  if (block != nullptr && mapped_blocks_.emplace(address, block->id).second) ++block->holders;
}

void BackingTable::unmap(uint64_t address) {
  if (const auto mapping = mapped_blocks_.extract(address); !mapping.empty()) drop_holder(mapping.mapped());
}

void BackingTable::close(uint32_t thread, uint64_t descriptor) {
  for (auto slot = exports_.lower_bound({descriptor, 0});
       slot != exports_.end() && slot->first.first == descriptor;) {
    drop_holder(slot->second);
    slot = exports_.erase(slot);
  }
  std::erase_if(descriptor_of_client_, [&](const auto& entry) {
    if (entry.second == descriptor) free(thread, entry.first, entry.first);
    return entry.second == descriptor;
  });
}

Block* BackingTable::find(uint64_t id) {
  const auto found = blocks_.find(id);
  return found == blocks_.end() ? nullptr : &found->second;
}

}  // namespace vramwhy
