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
  node.block = next_block_++;
  node.is_first_handle = true;
  totals_[node.gpu] += made.bytes;
  return &(blocks_[node.block] = {node.block, made.bytes, node.gpu, stack});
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
    if (node.is_first_handle) {
      block->counted = false;
      totals_[block->gpu] -= block->bytes;
      uncounted.push_back(*block);
    }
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
    if (restored) listener_(entry->second, +1);
    if (!freed.node.is_first_handle) continue;
    entry->second.counted = true;
    totals_[freed.block.gpu] += freed.block.bytes;
  }
}

void BackingTable::add_holder(Key key, uint64_t parent, uint64_t block) {
  Node& node = insert(key, parent);
  if (Block* held = find(block)) {
    node.block = block;
    ++held->holders;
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
  add_holder({imported.client, imported.handle}, imported.parent,
             source == exports_.end() ? 0 : source->second);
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
