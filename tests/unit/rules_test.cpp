// The rules whose causes the command-line tests cannot bring about.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "diagnose/diagnosis.hpp"
#include "synthetic_run.hpp"
#include "system/memory_limit.hpp"

namespace vramwhy {
namespace {

class Rules : public testing::Test {
 protected:
  Rules() {
    run.add(event::GpuIdentity{0, kGpu});
    run.add(event::GpuInfo{kGpu, 0, 8192 * kMiB});
  }

  void block(CallRole role, uint64_t handle, int64_t mebibytes, StackId stack) {
    run.add(event::CallBegin{role});
    run.add(event::DriverCreate{DriverObjectKind::VideoMemory, 1, 2, handle,
                                static_cast<uint64_t>(mebibytes * kMiB)},
            stack);
    run.add(event::CallEnd{});
  }

  template <class Body>
  void iterate(Body body) {
    for (uint64_t i = 1; i <= 20; ++i) {
      body(i);
      run.time_ns += 1'000'000;
      run.add(event::Mark{}, run.line(99), "iteration");
    }
  }

  void pool_block(uint64_t address, int64_t mebibytes) {
    run.add(event::Create{ObjectKind::PoolBlock, address, static_cast<uint64_t>(mebibytes * kMiB), kGpu},
            run.line(7), "Own");
  }

  Finding only_finding() {
    const std::vector<Finding> findings = run.findings();
    EXPECT_EQ(findings.size(), 1);
    return findings.at(0);
  }

  StackId through(const std::string& library, const std::string& function) {
    return run.stack({{library, function}, {"/app", "work", "app.cpp", 7}});
  }

  SyntheticRun run;
};

TEST_F(Rules, ExportsWithoutClosesAreALeak) {
  iterate([&](uint64_t i) {
    block(CallRole::Physical, 100 + i, 2, run.line(7));
    run.add(event::DriverExport{1, 100 + i, i}, run.line(8));
    run.add(event::DriverFree{1, 100 + i});
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.rule, Rule::UnclosedExport);
  EXPECT_EQ(finding.verdict, Verdict::Leak);
}

TEST_F(Rules, AKnownCacheThatIsStillFillingIsNamedAndNoLeak) {
  iterate([&](uint64_t i) {
    run.add(event::Create{ObjectKind::Plan, i, 0, kGpu},
            through("/x/libtorch_cuda.so", "at::native::_exec_fft"), "cufftCreate");
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Inconclusive);
  EXPECT_NE(finding.fix.find("cufft_plan_cache.max_size"), std::string::npos);
}

TEST_F(Rules, AShortQueueExplainsItsBuffersButNoOtherCache) {
  using namespace std::string_literals;
  run.add(event::Element{1}, 0, "queue0\0queue"s);
  run.add(event::Backlog{1, 4, 16 * kMiB});
  const StackId element = run.symbols.stack(0, run.symbols.frame({FrameKind::Element, 0, 1}));
  const auto in_element = [&](const std::string& function, uint64_t number) {
    return run.stack({{"/usr/lib/libx.so", function, "", 0}, {"/app", "work", "app.cpp", number}}, element);
  };
  iterate([&](uint64_t i) {
    if (i > 10) return;
    run.add(event::Create{ObjectKind::Buffer, i, 4 * kMiB, kGpu},
            in_element("gst_buffer_pool_acquire_buffer", 7), "cuMemAlloc_v2");
    run.add(event::Create{ObjectKind::Buffer, 100 + i, 3 * kMiB, kGpu}, in_element("make_table", 8),
            "cuMemAlloc_v2");
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.rule, Rule::Cache);
  EXPECT_EQ(finding.call, "make_table");
}

TEST_F(Rules, ALeakInsideTensorRtIsTheLibrarysWithItsVersion) {
  using namespace std::string_literals;
  run.add(event::Fact{FactKind::LibraryFile}, 0, "/x/libnvinfer.so.10\0libnvinfer.so.10.3.0"s);
  iterate([&](uint64_t i) {
    run.add(event::Create{ObjectKind::Buffer, i, kMiB, kGpu}, through("/x/libnvinfer.so.10", ""),
            "cuMemAlloc_v2");
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.owner, "libnvinfer.so.10");
  EXPECT_NE(finding.fix.find("libnvinfer.so.10.3.0"), std::string::npos);
}

TEST_F(Rules, AnIdleDriverPoolIsNamed) {
  block(CallRole::Pool, 10, 224, run.line(7));
  EXPECT_EQ(only_finding().rule, Rule::IdlePool);
}

TEST_F(Rules, ADriverPoolThatIsEmptiedOnlyToExitIsNotIdle) {
  block(CallRole::Pool, 10, 224, run.line(7));
  run.add(event::Create{ObjectKind::AsyncBuffer, 1, 200 * kMiB, kGpu}, run.line(7));
  run.add(event::Release{ObjectKind::AsyncBuffer, 1});
  run.add(event::Shutdown{});
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Rules, ALibraryThatIsOnlyMappedCostsNothing) {
  run.add(event::Resident{ResidentKind::File, 200 * kMiB}, 0, "/x/libcublas.so.13");
  run.add(event::HostReading{200 * kMiB});
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Rules, AHeapThatIsFreedOnlyToExitIsNotRetained) {
  run.add(event::Resident{ResidentKind::Heap, 200 * kMiB}, run.line(7));
  run.add(event::HostReading{200 * kMiB});
  run.time_ns += 1'000'000'000;
  run.add(event::Shutdown{});
  run.add(event::Resident{ResidentKind::Heap}, run.line(7));
  run.add(event::Resident{ResidentKind::FreeHeap, 200 * kMiB});
  run.add(event::HostReading{200 * kMiB, 0, 0, 1, 200 * kMiB});
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Rules, AHostLeakHasRoomUpToTheCgroupsLimit) {
  run.add(event::HostInfo{512 * kMiB, 1});
  iterate([&](uint64_t i) { run.add(event::Create{ObjectKind::HeapBlock, i, kMiB}, run.line(7), "malloc"); });
  run.add(event::HostReading{112 * kMiB});
  EXPECT_NEAR(only_finding().iterations_until_full.value_or(0), 400, 1);
}

TEST_F(Rules, AutotuningIsASpikeThoughThePoolKeepsItsWorkspace) {
  constexpr uint64_t kSegment = uint64_t{1} << 40;
  block(CallRole::Buffer, 4, 2048, run.line(7));
  run.add(event::Create{ObjectKind::Buffer, kSegment, 2048 * kMiB, kGpu}, run.line(7), "cuMemAlloc");
  run.add(event::Allocator{ObjectKind::Buffer}, 0, "PyTorch");
  run.add(event::Create{ObjectKind::PoolBlock, kSegment, 2048 * kMiB, kGpu},
          through("/x/libtorch_cuda.so", "at::native::generate_and_filter_plans"), "PyTorch");
  run.add(event::Release{ObjectKind::PoolBlock, kSegment});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.bytes, 2048 * kMiB);
  EXPECT_TRUE(finding.summary.starts_with("cudnn.benchmark"));
}

TEST_F(Rules, WorkspacesForEachStreamAreACache) {
  run.add(event::Allocator{ObjectKind::Buffer}, 0, "PyTorch");
  iterate([&](uint64_t i) {
    run.add(event::Create{ObjectKind::PoolBlock, i << 32, 32 * kMiB, kGpu},
            through("/x/libtorch_cuda.so", "at::cuda::setWorkspaceForHandle"), "PyTorch");
  });
  EXPECT_NE(only_finding().summary.find("cuBLAS's workspaces"), std::string::npos);
}

TEST_F(Rules, PreallocationNamesItsSetting) {
  block(CallRole::Physical, 10, 6144, through("/x/site-packages/jax_plugins/xla_cuda_plugin.so", ""));
  const Finding finding = only_finding();
  EXPECT_NE(finding.summary.find("75% of the GPU"), std::string::npos);
  EXPECT_NE(finding.fix.find("XLA_PYTHON_CLIENT_PREALLOCATE"), std::string::npos);
}

TEST_F(Rules, PyTorchsPinnedCacheIsNamed) {
  run.add(event::Resident{ResidentKind::Pinned, 256 * kMiB, 256 * kMiB, 2},
          through("/x/libtorch_cuda.so", ""));
  run.add(event::HostReading{300 * kMiB});
  EXPECT_EQ(only_finding().rule, Rule::PinnedRounding);
}

TEST_F(Rules, PinnedBuffersOfEverLargerSizesAreThatCache) {
  iterate([&](uint64_t i) {
    run.add(event::Create{ObjectKind::PinnedBuffer, i << 32, uint64_t{1} << (10 + i), kGpu},
            through("/x/libtorch_cuda.so", ""), "cuMemHostAlloc");
  });
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Rules, PinnedBuffersOfOneSizeAreKeptByTheProgram) {
  iterate([&](uint64_t i) {
    run.add(event::Create{ObjectKind::PinnedBuffer, i << 32, 8 * kMiB, kGpu},
            through("/x/libtorch_cuda.so", ""), "cuMemHostAlloc");
  });
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Rules, AProfilerThatIsLeftRunningIsNamed) {
  iterate([&](uint64_t i) {
    run.add(event::Create{ObjectKind::HeapBlock, i << 32, kMiB},
            through("/x/libtorch_cpu.so", "torch::profiler::impl::ThreadLocalSubqueue::begin_op"), "malloc");
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Leak);
  EXPECT_TRUE(finding.fix.starts_with("The profiler keeps every event"));
}

TEST_F(Rules, TheRangesOfCubAreNotTheProgramsIterations) {
  for (int i = 0; i < 20; ++i)
    run.add(event::Mark{MarkSource::Nvtx}, through("/x/libtorch_cuda.so", ""), "cub::DeviceRadixSort");
  for (int i = 0; i < 30; ++i) run.add(event::Mark{MarkSource::Nvtx}, run.line(8), "step");
  EXPECT_EQ(diagnose_trace(run.finish()).front().loop.iterations, 30);
}

TEST_F(Rules, AnOomKillGivesTheCgroupsLimit) {
  run.add(event::HostInfo{512 * kMiB, 1});
  run.add(event::Resident{ResidentKind::Heap, 490 * kMiB}, run.line(7));
  run.add(event::HostReading{500 * kMiB});
  run.add(event::ExitStatus{0, 0, 9});
  run.add(event::OomKill{});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.site.line, 7);
  EXPECT_NE(finding.summary.find("cgroup's limit of 512 MiB"), std::string::npos);
}

TEST(MemoryLimit, IsTheLowestOfTheCgroupsAncestors) {
  const std::filesystem::path root = testing::TempDir() + "vramwhy-" + std::to_string(getpid());
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("proc/meminfo", "MemTotal:  8000000 kB\n");
  write("proc/self/cgroup", "0::/jobs/one\n");
  write("sys/fs/cgroup/jobs/memory.max", "1000000\n");
  write("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  write("sys/fs/cgroup/jobs/one/memory.events", "oom 5\noom_kill 2\n");
  const MemoryLimit limit = MemoryLimit::read(root);
  std::filesystem::remove_all(root);
  EXPECT_EQ(limit.bytes, 1'000'000);
  EXPECT_TRUE(limit.from_cgroup);
  EXPECT_EQ(limit.oom_kills, 2);
}

TEST_F(Rules, APoolWithNoDescriptionHasItsIdleMemoryAndAContextThatHoldsItIsInUse) {
  constexpr uint64_t kSegment = uint64_t{1} << 40;
  block(CallRole::Context, 3, 300, run.line(1));
  block(CallRole::Buffer, 4, 800, run.line(2));
  run.add(event::Create{ObjectKind::Buffer, kSegment, 800 * kMiB, kGpu}, run.line(2), "cuMemAlloc");
  run.add(event::Allocator{ObjectKind::Buffer}, 0, "Own");
  pool_block(kSegment + kMiB, 100);
  const Finding finding = only_finding();
  EXPECT_EQ(finding.rule, Rule::IdlePool);
  EXPECT_EQ(finding.bytes, 700 * kMiB);
}

}  // namespace
}  // namespace vramwhy
