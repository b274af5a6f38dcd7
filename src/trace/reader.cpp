#include "trace/reader.hpp"

#include <sys/stat.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <cstdio>
#include <memory>

#include "trace/error.hpp"
#include "trace/format.hpp"
#include "trace/writer_lock.hpp"

namespace vramwhy {
namespace {

constexpr uint64_t kMostDecodedEvents = 1 << 18;

struct Malformed {};
struct PastLimit {
  uint64_t limit;
  const char* unit;
};

// The one way in which a chunk's bytes are read.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool at_end() const { return bytes_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size()) throw Malformed{};
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    throw Malformed{};
  }

  uint64_t number_below(uint64_t limit) {
    const uint64_t value = number();
    if (value >= limit) throw Malformed{};
    return value;
  }

 private:
  std::string_view bytes_;
};

class RecordDecoder {
 public:
  RecordDecoder(const Symbols& known, Symbols* tables) : known_(known), tables_(tables) {}

  // Returns true if the record was an event.
  bool next(Cursor& in, ImageId& image, Event& event) {
    const uint64_t tag = in.number_below(UINT32_MAX);
    if (tag < format::kFirstEvent) {
      read_definition(in, tag);
      return false;
    }
    event = {static_cast<EventType>(tag - format::kFirstEvent)};
    if (event.type == EventType::ProcessStart && ++images_ > format::kMaxImages)
      throw PastLimit{format::kMaxImages, "processes"};
    image = static_cast<ImageId>(in.number_below(images_));
    if (event.type == EventType::ProcessStart && image != images_ - 1) throw Malformed{};
    event.thread = static_cast<uint32_t>(in.number());
    event.time_ns = time_ns_ += format::unzigzag(in.number());
    event.stack = in.number_below(known_.stacks.size());
    event.name = in.number_below(known_.strings.size());
    const uint64_t words = in.number_below(event.body.size() + 1);
    for (uint64_t i = 0; i < words; ++i) event.body[i] = in.number();
    return true;
  }

 private:
  bool may_keep(size_t bytes) {
    if ((symbol_bytes_ += bytes) > format::kMaxSymbolBytes)
      throw PastLimit{format::kMaxSymbolBytes >> 20, "MiB of symbols"};
    return tables_ != nullptr;
  }

  void read_definition(Cursor& in, uint64_t tag) {
    const auto string = [&] { return in.number_below(known_.strings.size()); };
    if (tag == format::kString) {
      const std::string_view text = in.take(in.number());
      if (may_keep(sizeof(std::string) + text.size())) tables_->strings.emplace_back(text);
    } else if (tag == format::kFrame) {
      const Frame frame{
          static_cast<FrameKind>(in.number()), string(), in.number(), string(), string(), in.number()};
      if (may_keep(sizeof frame)) tables_->frames.push_back(frame);
    } else if (tag == format::kStack) {
      const uint64_t distance = in.number_below(known_.stacks.size() + 1);
      const FrameId frame = in.number_below(known_.frames.size());
      if (distance == 0) throw Malformed{};
      if (!may_keep(sizeof(StackNode))) return;
      const StackId caller = known_.stacks.size() - distance;
      if (depths_[caller] == format::kMaxStackDepth)
        throw PastLimit{format::kMaxStackDepth, "frames in a stack"};
      depths_.push_back(depths_[caller] + 1);
      tables_->stacks.push_back({caller, frame});
    } else {
      throw Malformed{};
    }
  }

  const Symbols& known_;
  Symbols* tables_;
  uint64_t images_ = 0, time_ns_ = 0, symbol_bytes_ = 0;
  std::vector<uint16_t> depths_{0};  // by stack
};

void check_header(std::string_view bytes, const std::string& name) {
  if (bytes.empty()) throw Error("{} is empty, so it is not a vramwhy trace", name);
  if (!bytes.starts_with(format::kMagic.substr(0, bytes.size()))) {
    throw Error("{} is not a vramwhy trace; record one with `vramwhy run -- COMMAND`", name);
  }
  if (bytes.size() < format::kHeaderBytes)
    throw Error("{} is a trace that was cut off inside its header", name);
  uint32_t version = 0;
  std::memcpy(&version, bytes.data() + format::kMagic.size(), sizeof version);
  if (version > format::kVersion) {
    throw Error(
        "{} is from a newer version of vramwhy (trace format {}; this one reads up to {}): upgrade to open "
        "it",
        name, version, format::kVersion);
  }
}

}  // namespace

Trace Trace::open(const std::string& path) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw Error("cannot open {}: {}", path, errno_text());
  const bool is_live = has_writer(fileno(file.get()));  // asked first, since it may finish meanwhile
  struct stat status {};
  const uint64_t size = fstat(fileno(file.get()), &status) == 0 ? status.st_size : 0;
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
    if (bytes.size() == count) check_header(bytes, path);  // before reading all of some huge other file
    if (std::max<uint64_t>(size, bytes.size()) > format::kMaxFileBytes) {
      throw Error("{} is over the limit of {} GiB; any first part of it, cut with `head -c`, is a trace too",
                  path, format::kMaxFileBytes >> 30);
    }
    bytes.reserve(size);
  }
  if (std::ferror(file.get()) != 0) throw Error("cannot read {}: {}", path, errno_text());
  return {std::move(bytes), path, is_live};
}

Trace::Trace(std::string bytes, const std::string& name, bool has_writer) : bytes_(std::move(bytes)) {
  check_header(bytes_, name);
  uint64_t events = 0;
  bool complete = false;
  damage_ = decode(&symbols_, [&](ImageId image, const Event& event) {
    if (++events <= kMostDecodedEvents) decoded_.emplace_back(image, event);
    complete = complete || event.type == EventType::RunEnd;
  });
  if (events > kMostDecodedEvents) decoded_ = {};
  sound_events_ = events;
  is_live_ = has_writer && !complete && damage_.empty();
  if (damage_.empty() && !complete && !is_live_) damage_ = "the trace is cut short, or still being written";
}

void Trace::replay(const Visitor& visit) const {
  if (decoded_.empty()) decode(nullptr, visit);
  for (const auto& [image, event] : decoded_) visit(image, event);
}

std::string Trace::decode(Symbols* tables, const Visitor& visit) const {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  RecordDecoder decoder(symbols_, tables);
  std::string chunk;
  uint64_t events = 0;
  for (size_t offset = format::kHeaderBytes; offset < bytes_.size();) {
    const std::string_view rest = std::string_view(bytes_).substr(offset);
    const auto damaged = [&] { return fmt::format("the trace is damaged at byte {}", offset); };
    const size_t packed = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
    if (ZSTD_getErrorCode(packed) == ZSTD_error_srcSize_wrong) return "";
    const auto size = ZSTD_getFrameContentSize(rest.data(), rest.size());
    if (ZSTD_isError(packed) != 0 || size > format::kMaxChunkBytes) return damaged();
    chunk.resize(size);
    if (ZSTD_decompressDCtx(context.get(), chunk.data(), chunk.size(), rest.data(), packed) != size)
      return damaged();
    try {
      ImageId image = 0;
      Event event{};
      for (Cursor in(chunk); !in.at_end();) {
        if (!decoder.next(in, image, event)) continue;
        if (events++ == sound_events_) return "";
        visit(image, event);
      }
    } catch (const Malformed&) {
      return damaged();
    } catch (const PastLimit& past) {
      return fmt::format("the trace goes past the limit of {} {}", past.limit, past.unit);
    }
    offset += packed;
  }
  return "";
}

}  // namespace vramwhy
