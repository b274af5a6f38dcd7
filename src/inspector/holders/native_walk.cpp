#include "inspector/holders/native_walk.hpp"

#include <numeric>

namespace vramwhy::inspector {

// A pool's own tables point at all its blocks.
void NativeWalk::choose_targets() {
  for (Target& target : targets_.all()) {
    const auto of_its_site = std::ranges::count(targets_.all(), target.site, &Target::site);
    if (!target.is_found && target.kind != ObjectKind::PoolBlock && of_its_site > 2) wanted_.add(&target);
  }
  std::ranges::sort(wanted_, {}, &Target::handle);
  missing_ = wanted_.size();
}

void NativeWalk::search() {
  constexpr size_t kNearBlocks = 64;
  choose_targets();
  // It may well find nothing, and later looks need time too.
  allowance.deadline_ns = std::midpoint(cpu_ns(), allowance.deadline_ns);
  for (ObjectWalk::Index index = 0; index < objects_.size() && missing_ != 0 && allowance.step(); ++index) {
    const Object object = objects_.object_at(index);
    if (objects_.family_of(object) == Family::Extension)
      explore(
          {object + kObjectHeadBytes, field<size_t>(type_of(object), kBasicSizeAt) - kObjectHeadBytes, index},
          kNearBlocks);
  }
  // What was made together lies together.
  if (!allowance.is_spent) std::ranges::sort(postponed_, {}, &Block::distance);
  for (size_t i = 0; i < postponed_.size() && missing_ != 0 && allowance.step(); ++i)
    explore(postponed_[i], SIZE_MAX);
}

void NativeWalk::explore(const Block& first, size_t most_blocks) {
  if (!queue_.resize(0) || !queue_.add(first)) return;
  for (size_t next = 0; next < queue_.size() && missing_ != 0 && allowance.step(); ++next) {
    if (next < most_blocks) {
      scan(queue_[next]);
    } else {
      postpone(queue_[next]);
    }
  }
}

void NativeWalk::postpone(Block block) {
  block.distance = UINT64_MAX;
  for (const Target* target : wanted_)
    block.distance = std::min(block.distance,
                              std::max(target->handle, block.start) - std::min(target->handle, block.start));
  postponed_.add(block);
}

void NativeWalk::scan(Block block) {
  constexpr size_t kPlainWordsOfData = 256;  // after so many in a row, the rest is taken for pixels or text
  for (size_t i = 0, plain = 0; i < block.bytes / 8 && plain < kPlainWordsOfData && allowance.step(); ++i) {
    const uint64_t word = memory_.word(block.start, i);
    plain = word % 8 == 0 && NativeMemory::may_be_address(word) ? 0 : plain + 1;
    if (plain != 0 || word - block.start < block.bytes || objects_.has_reached(word)) continue;
    claim_at(word, block.owner);
    // An allocator's own header, or make_shared's counts, may come before what is pointed at.
    for (const uint64_t start : {word - word % 16, word - word % 16 - 16}) {
      const uint64_t bytes = memory_.bytes_in_use_at(start);
      if (bytes != 0 && seen_.insert(start)) queue_.add({start, bytes, block.owner});
      if (bytes != 0) break;
    }
  }
}

void NativeWalk::claim_at(uint64_t address, ObjectWalk::Index owner) {
  Target* const* after = std::ranges::upper_bound(wanted_, address, {}, &Target::handle);
  if (after == wanted_.begin()) return;
  Target* target = after[-1];
  const auto is_its_too = [&](const Target* other) {
    return other->is_found && other->owner == owner && other->site == target->site;
  };
  if (target->is_found || address - target->handle >= target->bytes ||
      std::ranges::any_of(wanted_, is_its_too))
    return;
  targets_.claim(target, owner);
  --missing_;
}

}  // namespace vramwhy::inspector
