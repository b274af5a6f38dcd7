#include "inspector/pytorch.hpp"

namespace vramwhy::inspector {
namespace {

using Name = std::array<char, 64>;

std::string_view read_name(NativeMemory& memory, uint64_t address, Name& name) {
  size_t size = 0;
  while (size < name.size() && (name[size] = memory.letter(address + size)) != 0) ++size;
  return {name.data(), size};
}

}  // namespace

// By the Itanium ABI: a vtable is preceded by its class's type_info, which has its name and then its bases.
PyTorch::Class PyTorch::classify(uint64_t vtable) {
  constexpr int kMostBases = 5;
  uint64_t info = memory_.word(vtable - 16) == 0 ? memory_.word(vtable - 8) : 0;
  for (int i = 0; i < kMostBases && info != 0; ++i) {
    Name buffer;
    const std::string_view name = read_name(memory_, memory_.word(info, 1), buffer);
    if (!name.starts_with('N')) break;
    if (name == "N3c1010TensorImplE") return Class::Tensor;
    if (name == "N3c1011StorageImplE") return Class::Storage;
    if (name == "N5torch8autograd12AutogradMetaE") return Class::AutogradMeta;
    if (name == "N5torch8autograd4NodeE") return Class::Node;
    info = memory_.word(info, 2);
  }
  return Class::Other;
}

PyTorch::Class PyTorch::class_of(uint64_t address) {
  const uint64_t vtable = memory_.word(address);
  KnownVtable& known = known_[vtable % known_.size()];
  if (known.address != vtable) known = {vtable, classify(vtable)};
  return known.kind;
}

uint64_t PyTorch::first_of(uint64_t address, size_t words, Class wanted) {
  for (size_t i = 0; i < words; ++i)
    if (class_of(memory_.word(address, i)) == wanted) return memory_.word(address, i);
  return 0;
}

// It follows the two counts, which are 64 bits each in old releases and 32 in new ones.
uint64_t PyTorch::data_pointer_in(uint64_t storage) {
  constexpr uint64_t kMostReferences = 1 << 16;
  const uint64_t word = memory_.word(storage, 2);
  return word != 0 && word < kMostReferences ? storage + 24 : storage + 16;
}

// The pointer is followed by its deleter and context, its device's type and index, and the size.
PyTorch::Contents PyTorch::contents_of(uint64_t storage) {
  constexpr uint8_t kCpu = 0, kCuda = 1;
  constexpr uint64_t kMostBytes = uint64_t{1} << 44;  // beyond it are symbolic sizes
  const uint64_t at = data_pointer_in(storage), device = memory_.word(at, 3), bytes = memory_.word(at, 4);
  const auto type = static_cast<uint8_t>(device);
  if ((type != kCpu && type != kCuda) || bytes > kMostBytes) return {};
  return {memory_.word(at), bytes, type == kCpu ? -1 : static_cast<uint8_t>(device >> 8)};
}

// After the pointer back to the wrapper come the number of dimensions, five sizes and five strides, the
// offset, the number of elements and their type.
PyTorch::Shape PyTorch::shape_of(uint64_t tensor, Object wrapper) {
  constexpr auto kElementBytes = std::to_array<uint8_t>({1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2});
  constexpr size_t kFarthestWrapper = 12, kInlineDimensions = 5;
  for (size_t at = 0; at < kFarthestWrapper; ++at) {
    if ((memory_.word(tensor, at) & ~uint64_t{1}) != wrapper) continue;
    const uint64_t dimensions = memory_.word(tensor, at + 1), count = memory_.word(tensor, at + 13);
    if (dimensions > kInlineDimensions) return {};
    uint64_t product = 1;
    for (size_t i = 0; i < dimensions; ++i) product *= memory_.word(tensor, at + 2 + i);
    const auto type = static_cast<uint16_t>(memory_.word(tensor, at + 14));
    const uint64_t element_bytes = type < kElementBytes.size() ? kElementBytes[type] : 1;
    if (product != count) return {};
    return {count * element_bytes, element_bytes, dimensions,
            dimensions == 0 ? 0 : memory_.word(tensor, at + 2)};
  }
  return {};
}

// The gradient and the node follow a name: one word in libstdc++'s old ABI, and four in its new one.
PyTorch::Autograd PyTorch::autograd_of(uint64_t tensor) {
  const uint64_t meta = first_of(tensor, kHeadWords, Class::AutogradMeta);
  const uint64_t gradient_at = meta + (memory_.word(meta, 1) == meta + 24 ? 40 : 16);
  return {meta, first_of(gradient_at, 1, Class::Tensor), first_of(gradient_at + 8, 1, Class::Node)};
}

// By glibc's header. Under another malloc, or inside a shared_ptr's block, it ends at the next node at the
// latest.
size_t PyTorch::words_in(uint64_t node) {
  constexpr size_t kFewestWords = 24, kMostWords = 160;
  const uint64_t header = memory_.word(node - 8);
  const size_t chunk_words = header / 16 * 2;
  if (chunk_words >= kFewestWords && chunk_words <= 2 * kMostWords &&
      (memory_.word(node, chunk_words - 1) & 1) != 0)
    return chunk_words - 2;
  size_t words = kFewestWords;
  while (words < kMostWords && class_of(node + 8 * words) == Class::Other) ++words;
  return words;
}

void PyTorch::add_vectors_in(uint64_t address, size_t words, List<uint64_t>& parts) {
  constexpr uint64_t kLargestVector = 1 << 20;
  for (size_t i = 0; i + 2 < words; ++i) {
    const uint64_t begin = memory_.word(address, i), end = memory_.word(address, i + 1),
                   capacity = memory_.word(address, i + 2);
    if (begin == 0 || begin % 16 != 0 || begin >= end || end > capacity ||
        capacity - begin > kLargestVector || capacity - end > end - begin)
      continue;
    const size_t before = parts.size();
    // By count, since these may be any numbers, and an address could wrap around before it reached `end`.
    for (size_t item = 0; item < (end - begin) / 8 && allowance.step(); ++item) {
      const Class kind = class_of(memory_.word(begin, item));
      if (kind == Class::Node || kind == Class::Tensor) parts.add(memory_.word(begin, item));
    }
    if (parts.size() != before) parts.add(begin);
  }
}

// The context of a torch.autograd.Function, such as a compiled graph's.
bool PyTorch::is_custom_function(Object object) {
  constexpr int kMostBases = 4;
  Object type = memory_.word(object, 1);
  for (int i = 0; i < kMostBases && type != 0; ++i, type = memory_.word(type + kBaseAt)) {
    Name buffer;
    if (read_name(memory_, memory_.word(type + kTypeNameAt), buffer) == "torch._C._FunctionBase") return true;
  }
  return false;
}

void PyTorch::add_parts_of(uint64_t node, List<uint64_t>& parts) {
  constexpr size_t kFunctionWords = 48, kLastWords = 3;
  const size_t words = words_in(node);
  add_vectors_in(node, words, parts);
  // Where such a node points at its context differs between releases.
  Name buffer;
  const uint64_t name = memory_.word(memory_.word(memory_.word(node) - 8), 1);
  const bool has_context = read_name(memory_, name, buffer) == "N5torch8autograd6PyNodeE";
  for (size_t i = 1; i < words; ++i) {
    const uint64_t word = memory_.word(node, i);
    const bool is_last = i + kLastWords >= words;
    // A saved tensor is followed by a null forward gradient, and a stale pointer in unused room seldom is.
    if ((is_last || memory_.word(node, i + 1) == 0) && class_of(word) == Class::Tensor) parts.add(word);
    if (has_context && word % 16 == 0 && is_custom_function(word))
      add_vectors_in(word, kFunctionWords, parts);
  }
}

}  // namespace vramwhy::inspector
