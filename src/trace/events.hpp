#pragma once

// The events of a ring and of a trace. The recorder includes this file, so it needs libc alone.
// Fields are stored in traces: append, never reorder. A missing field reads as zero.

#include <array>
#include <variant>

#include "trace/kinds.hpp"
#include "trace/training.hpp"

namespace vramwhy {
namespace event {

// A program can write anything into its ring, so the collector takes from it only what a recorder may say.
enum class Source { Recorder, Collector, RingOnly };

// Processes. One process image is the life of a process between two execs.

struct ProcessStart {
  static constexpr auto kSource = Source::Collector;
  uint64_t pid, parent_pid;
  uint64_t fork_token;  // the parent's Fork, or 0 after an exec
};
struct ProcessEnd {
  static constexpr auto kSource = Source::Collector;
  EndReason reason;
};
struct ExitStatus {
  static constexpr auto kSource = Source::Recorder;
  uint64_t pid;  // 0 for the process itself
  uint64_t code, signal;
};
struct Fork {
  static constexpr auto kSource = Source::Recorder;
  uint64_t token;
};
struct ForkEnd {  // no process will start from that Fork: the child was brief, or executed another program
  static constexpr auto kSource = Source::Collector;
  uint64_t token;
};
struct Shutdown {  // the program has finished its work and begins to exit
  static constexpr auto kSource = Source::Recorder;
};
struct Fact {  // name: the text
  static constexpr auto kSource = Source::Recorder;
  FactKind kind;
};
struct Lost {
  static constexpr auto kSource = Source::Recorder;
  uint64_t count;
};
struct RunEnd {  // missing from a trace that was cut or is still growing
  static constexpr auto kSource = Source::Collector;
};
struct LibraryLoad {  // name: the path
  static constexpr auto kSource = Source::Recorder;
  uint64_t bias, start, end;
  std::array<uint8_t, 24> build_id;  // zero-padded
};
struct LibraryUnload {
  static constexpr auto kSource = Source::Recorder;
  uint64_t start;
};

// The kernel driver's objects, keyed by (client, handle).

struct DriverCreate {
  static constexpr auto kSource = Source::Recorder;
  DriverObjectKind kind;
  uint64_t client, parent, handle;
  uint64_t bytes;
  uint64_t detail;  // a client's descriptor, a device's instance number or, after an attach, memory's GPU
};
struct DriverCommit {
  static constexpr auto kSource = Source::Recorder;
  uint64_t client, handle;
  uint64_t tag;           // names the component that asked
  uint64_t of_own_pages;  // 1 if it only pins pages that the process has already
  uint64_t one_client;    // 1 if all of the process's opens of nvmap share their handles, as from L4T R36
};
struct DriverFree {  // written before the call; frees all descendants too
  static constexpr auto kSource = Source::Recorder;
  uint64_t client, handle;
};
struct DriverFreeFailed {  // takes back the thread's last DriverFree
  static constexpr auto kSource = Source::Recorder;
};
struct DriverDuplicate {
  static constexpr auto kSource = Source::Recorder;
  uint64_t client, parent, handle, source_client, source_handle;
};
struct DriverExport {
  static constexpr auto kSource = Source::Recorder;
  uint64_t client, handle, descriptor, slot;
};
struct DriverImport {
  static constexpr auto kSource = Source::Recorder;
  uint64_t client, parent, handle, descriptor, slot;
};
struct DescriptorClose {
  static constexpr auto kSource = Source::Recorder;
  uint64_t descriptor;
};
struct DescriptorCopy {  // name: the function. Whatever `copy` was before is closed.
  static constexpr auto kSource = Source::Recorder;
  uint64_t descriptor, copy;
};
struct IntegratedGpu {  // it has no memory of its own, and uses the host's
  static constexpr auto kSource = Source::Recorder;
  uint64_t gpu;
};
struct GpuIdentity {
  static constexpr auto kSource = Source::Recorder;
  uint64_t instance, gpu;
};

// Objects: CUDA and its libraries.

struct CudaDevice {
  static constexpr auto kSource = Source::Recorder;
  uint64_t ordinal, gpu, resident_threads;
  uint64_t capability;  // 90 for sm_90
};
struct CallBegin {  // name: the function. Written only for a call with an event inside it.
  static constexpr auto kSource = Source::Recorder;
  CallRole role;
  uint64_t subject;  // the kernel, module or limit that the call is about
  uint64_t value;    // a limit's new value
};
struct CallEnd {
  static constexpr auto kSource = Source::Recorder;
  uint64_t context;
};
struct Allocator {  // a pool whose blocks will follow; name: the pool's, which those blocks repeat
  static constexpr auto kSource = Source::Recorder;
  ObjectKind draws_from;
};
struct PoolLimit {  // the program has capped what a pool may reserve; name: the pool's
  static constexpr auto kSource = Source::Recorder;
  uint64_t gpu, millionths;  // of the GPU's memory
};
struct Create {  // name: the function
  static constexpr auto kSource = Source::Recorder;
  ObjectKind kind;
  uint64_t handle, bytes, gpu, context;
  // What it is made from: a primary context's device, a mapping's physical memory, a module's image, or the
  // resource behind a registration or a surface object. For a heap block, 1 if it lies in Python's arenas.
  // For a tensor, see trace/training.hpp.
  uint64_t source;
  uint64_t sample_interval;  // of a heap block; 0 if blocks of its size are all recorded
};
struct HostMap {  // name: the function
  static constexpr auto kSource = Source::Recorder;
  uint64_t address, bytes;
  int64_t descriptor;      // -1 for none
  uint64_t reserved_only;  // 1 if it is address space that cannot be touched yet
};
struct KernelName {  // name: its symbol
  static constexpr auto kSource = Source::Recorder;
  uint64_t handle;
  uint64_t source;       // the module, library or other kernel that it was got from
  uint64_t frame_bytes;  // of its stack
};
struct Release {  // name: the function. Written before the call.
  static constexpr auto kSource = Source::Recorder;
  ObjectKind kind;
  uint64_t handle;
  uint64_t bytes;               // the range of an unmap, or of all the blocks that a pool takes back
  uint64_t reset;               // 1 if it ignores reference counts
  uint64_t by_cycle_collector;  // 1 if Python's was running
  uint64_t stamp;               // a tensor's TrainingStamp
};
struct Failure {  // name: the function
  static constexpr auto kSource = Source::Recorder;
  ObjectKind kind;
  uint64_t status, bytes, gpu;
  uint64_t of_release;  // 1 takes back the thread's last Release
  uint64_t out_of_memory;
};
struct FirstLaunch {
  static constexpr auto kSource = Source::Recorder;
  uint64_t kernel, context, gpu;
};

struct Use {  // of a frame or graphics resource, or of a view of one; name: the function
  static constexpr auto kSource = Source::Recorder;
  uint64_t handle;
  uint64_t
      view;  // an array or pointer that the call gave for it; such an event follows the one before the call
};

// GStreamer.

struct Element {  // name: its own, a NUL, and its factory's. It comes again if the element is renamed.
  static constexpr auto kSource = Source::Recorder;
  uint64_t id;  // as in the offset of an Element frame
};
struct Backlog {  // what a queue holds
  static constexpr auto kSource = Source::Recorder;
  uint64_t element, buffers, bytes;
};

// Marks and meters.

struct Mark {  // name: the label
  static constexpr auto kSource = Source::Recorder;
  MarkSource source;
  MarkPhase phase;
  uint64_t skipped;  // how many like it were thinned out since the last
};
struct GpuInfo {  // name: the model
  static constexpr auto kSource = Source::Collector;
  uint64_t gpu, index, total_bytes;
};
struct GpuReading {  // NVML's figure for the process, read while no driver call was in progress
  static constexpr auto kSource = Source::Collector;
  uint64_t gpu, bytes;
  uint64_t others_bytes;  // of the other processes that it lists
};

struct HostInfo {
  static constexpr auto kSource = Source::Collector;
  uint64_t limit_bytes;
  uint64_t from_cgroup;  // else it is the machine's memory
};
struct Resident {  // a row of the host, by kind, stack and name, if it has changed; name: a file or function
  static constexpr auto kSource = Source::Collector;
  ResidentKind kind;
  uint64_t bytes, allocated_bytes, count, estimated;
  [[nodiscard]] bool is_empty() const {
    return kind == ResidentKind::Descriptor ? count == 0 : bytes == 0 && allocated_bytes == 0;
  }
  bool operator==(const Resident&) const = default;
};
struct HostReading {
  static constexpr auto kSource = Source::Collector;
  uint64_t resident_bytes, proportional_bytes, high_water_bytes;
  uint64_t heap_walked;      // 1 if trimmable_bytes is known
  uint64_t trimmable_bytes;  // what malloc_trim would return
  uint64_t copied_bytes;     // inherited through fork, and since written to
};
struct HostCounts {  // before a HostReading, if they have changed
  static constexpr auto kSource = Source::Collector;
  uint64_t running_threads, descriptor_limit;
  bool operator==(const HostCounts&) const = default;
};
struct CpuTime {  // of all threads, since the process started
  static constexpr auto kSource = Source::Collector;
  uint64_t total_ns;
};
struct Written {  // to files, pipes and sockets, since the process started
  static constexpr auto kSource = Source::Collector;
  uint64_t total_bytes;
};
struct Launches {  // of kernels and graphs, since the last such event
  static constexpr auto kSource = Source::Recorder;
  uint64_t count;
};
struct OomKill {  // the kernel killed something in the command's cgroup during the run
  static constexpr auto kSource = Source::Collector;
};
struct Folded {  // a stack's short-lived objects, with the time and work of the last; name: the function
  static constexpr auto kSource = Source::Collector;
  ObjectKind kind;
  uint64_t count, bytes, gpu;
  uint64_t by_destructor;  // 1 if a library's destroy function released them
  uint64_t samples;        // how many were recorded, if `count` is an estimate from those
  uint64_t of_whole_site;  // 1 if it has those of its site's other stacks too
};

struct Overlap {  // before a Create: its stack then held a block that may since have been folded
  static constexpr auto kSource = Source::Collector;
  uint64_t bytes;
};

// Kernel code.

struct Code {  // a module is being loaded; name: the file that holds it, a NUL, and its architectures
  static constexpr auto kSource = Source::Collector;
  uint64_t handle;  // 0 if the driver refused it
  uint64_t capability;
  CodeFit fit;
  uint64_t bytes, kernels, frame_bytes;  // of the image that fits; the frame is the largest
};
struct Compilation {  // it has just ended
  static constexpr auto kSource = Source::Collector;
  Compiler compiler;
  uint64_t subject;  // a module or one of its kernels, or 0
  uint64_t duration_ns, peak_bytes;
  CacheMiss miss;
};

// Who keeps the survivors of one kind that the stack made. The name has up to four texts, with a NUL between
// each: see the ledger's Holder.
struct Holder {
  static constexpr auto kSource = Source::Collector;
  ObjectKind kind;
  HolderKind holder;
  uint64_t bytes;   // of all the stack's survivors; it decides between the stacks of one site
  uint64_t length;  // of the container, or 0
  HolderLink link;
  uint64_t item_bytes;  // of the tensor or view that the link starts from
  uint64_t capacity;    // the most items that the container takes, or 0
};

// The inspector's census of a model. A module is its address in a ring, and a number in a trace.

struct ModelPart {  // a module; name: its attribute in its parent or, without a parent, its class
  static constexpr auto kSource = Source::Recorder;
  uint64_t id, parent;
};
struct BlockUse {  // a pool's block holds one of a module's tensors
  static constexpr auto kSource = Source::Recorder;
  uint64_t handle;
  TensorRole role;
  uint64_t module;
  uint64_t bytes, element_bytes;  // of the tensor, or 0
  uint64_t rows;                  // if it is a matrix
  uint64_t is_trained;
};
struct TrainingSetting {  // name: "Class.attribute", "optimizer." and its class, "input.rows" or
                          // "parameters.bytes"
  static constexpr auto kSource = Source::Recorder;
  uint64_t value;
};

// What one holder still has of the memory from before an attach. The name is the holder, if it has one.
struct BaselinePart {
  static constexpr auto kSource = Source::Collector;
  uint64_t space;  // a GPU or kHost
  TensorRole role;
  uint64_t bytes, count;
  uint64_t is_first;  // 1 if it has just been found
};

// The inspector: see ring/inspection.hpp.

struct AwaitRequest {  // the program waits for the collector's question, after a failure or as it exits
  static constexpr auto kSource = Source::RingOnly;
  uint64_t ticket, at_exit;
};
struct HolderPath {  // to one survivor; the payload is its steps
  static constexpr auto kSource = Source::RingOnly;
  ObjectKind kind;
  uint64_t handle, site;  // as they were asked
  HolderKind holder;      // NoPointer if it was not found
  HolderLink link;
  uint64_t item_bytes;
};
struct InventoryGroup {  // the payload is the steps to its holder
  static constexpr auto kSource = Source::RingOnly;
  uint64_t space;
  TensorRole role;
};
struct InventoryItems {  // of the last group, in the payload
  static constexpr auto kSource = Source::RingOnly;
};
struct Inspected {  // it follows the answers to a request
  static constexpr auto kSource = Source::RingOnly;
  uint64_t cpu_ns;
};

// Definitions

struct DefineName {  // the payload is the text
  static constexpr auto kSource = Source::RingOnly;
};
struct DefineStack {  // the payload is return addresses, then Python frames, each from the innermost outwards
  static constexpr auto kSource = Source::RingOnly;
  static constexpr uint64_t kPython = uint64_t{1} << 63;
  static constexpr uint64_t kEntry = 1;  // native code called this Python frame
  uint64_t starter;                      // the stack that started the thread, or 0
  uint64_t element, next_element;        // the one that the thread works for, and the next to be made
};
struct DefinePythonFrame {  // name: its id; the payload is the function and the file, each ended by a NUL
  static constexpr auto kSource = Source::RingOnly;
  uint64_t line;
};

struct DefineCode {  // becomes a Code; the payload is the path, if it was loaded by one
  static constexpr auto kSource = Source::RingOnly;
  uint64_t handle, capability, address;
  CodeFit fit;  // this and the count serve if no file has an image that fits
  uint64_t kernels;
};

// A type's place here is its number in traces: append, never reorder.
using Body =
    std::variant<ProcessStart, ProcessEnd, ExitStatus, Fork, Shutdown, Fact, Lost, RunEnd, LibraryLoad,
                 LibraryUnload, DriverCreate, DriverFree, DriverFreeFailed, DriverDuplicate, DriverExport,
                 DriverImport, DescriptorClose, GpuIdentity, CudaDevice, CallBegin, CallEnd, Create, Release,
                 Failure, FirstLaunch, Mark, GpuInfo, GpuReading, HostInfo, Resident, HostReading, OomKill,
                 Folded, Code, Compilation, DriverCommit, Use, Element, Backlog, ForkEnd, DefineName,
                 DefineStack, DefinePythonFrame, DefineCode, HostMap, KernelName, Allocator, CpuTime,
                 Launches, Holder, PoolLimit, HostCounts, AwaitRequest, HolderPath, Inspected, ModelPart,
                 BlockUse, TrainingSetting, BaselinePart, InventoryGroup, InventoryItems, DescriptorCopy,
                 IntegratedGpu, Overlap, Written>;

}  // namespace event

struct Event {
  event::Body body;
  uint64_t stack = 0;  // 0 for none; a hash in a ring, a StackId in a trace
  uint64_t name = 0;   // 0 for none; a hash in a ring, a StringId in a trace
  uint32_t thread = 0;
  uint64_t time_ns = 0;  // CLOCK_MONOTONIC in a ring; since the start of the run in a trace
  uint64_t work = 0;     // its process's own clock: see WorkClock

  template <class... Bodies>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<Bodies>(body) || ...);
  }
  // Null if it is of another type.
  template <class Body>
  [[nodiscard]] const Body* get() const {
    return std::get_if<Body>(&body);
  }
  template <class Body>
  Body* get() {
    return std::get_if<Body>(&body);
  }
  [[nodiscard]] event::Source source() const {
    return std::visit([](const auto& fields) { return fields.kSource; }, body);
  }
};

}  // namespace vramwhy
