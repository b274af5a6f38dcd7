#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace vramwhy {

// Each has a page in docs/rules.
enum class Rule : uint8_t {
  Cache,
  CodePerContext,
  CompilerHeap,
  EagerLoading,
  EpochPile,
  ExtraContext,
  ForkCopies,
  Growth,
  IdleContext,
  IdlePool,
  JitCacheUnusable,
  KeptTensors,
  LibraryLeak,
  LibraryStartup,
  LocalMemory,
  ManagedMemory,
  MissingRelease,
  NoNativeCode,
  OomKill,
  OpenDescriptors,
  OutOfMemory,
  OutOfOrder,
  OutstandingFrames,
  PinnedRounding,
  Preallocation,
  QueueBacklog,
  Recompilation,
  ReferenceCycle,
  RetainedHeap,
  Rounding,
  Spike,
  SurvivingProcess,
  TeardownSpike,
  UnclosedExport,
  UnneededTensors,
  UnreleasedFrames,
  UnusedKernelCode
};

constexpr std::string_view name_of(Rule rule) {
  constexpr std::array kNames{"cache",
                              "code-per-context",
                              "compiler-heap",
                              "eager-loading",
                              "epoch-pile",
                              "extra-context",
                              "fork-copies",
                              "growth",
                              "idle-context",
                              "idle-pool",
                              "jit-cache-unusable",
                              "kept-tensors",
                              "library-leak",
                              "library-startup",
                              "local-memory",
                              "managed-memory",
                              "missing-release",
                              "no-native-code",
                              "oom-kill",
                              "open-descriptors",
                              "out-of-memory",
                              "out-of-order",
                              "outstanding-frames",
                              "pinned-rounding",
                              "preallocation",
                              "queue-backlog",
                              "recompilation",
                              "reference-cycle",
                              "retained-heap",
                              "rounding",
                              "spike",
                              "surviving-process",
                              "teardown-spike",
                              "unclosed-export",
                              "unneeded-tensors",
                              "unreleased-frames",
                              "unused-kernel-code"};
  return kNames[static_cast<size_t>(rule)];
}

}  // namespace vramwhy
