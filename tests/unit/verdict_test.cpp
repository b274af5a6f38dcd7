// What the verdict says of each way in which memory can grow, without marks.
#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "diagnose/leak/trend.hpp"
#include "synthetic_run.hpp"

namespace vramwhy {
namespace {

class Verdicts : public testing::Test {
 protected:
  static constexpr uint64_t kKeeper = 42;

  uint64_t make(StackId stack, uint64_t bytes = 3'000'000, uint64_t interval = 0) {
    run.time_ns += 1000;
    run.add(
        event::Create{kind, ++handles, bytes, kind == ObjectKind::HeapBlock ? kNoGpu : kGpu, 0, 0, interval},
        stack, kind == ObjectKind::PoolBlock ? "PyTorch" : "malloc");
    return handles;
  }
  void keep(uint64_t bytes = 3'000'000) { kept.push_back(make(run.line(kKeeper), bytes)); }
  void drop_oldest() {
    run.add(event::Release{kind, kept.front()});
    kept.pop_front();
  }
  void churn(uint64_t line) { run.add(event::Release{kind, make(run.line(line))}); }

  template <class Body>
  void loop(int iterations, Body body) {
    for (int i = 0; i < iterations; ++i) {
      for (int temporary = 0; temporary < 3; ++temporary) churn(10);
      churn(11);
      body(i);
    }
  }

  Finding only_finding() {
    const std::vector<Finding> findings = run.findings();
    EXPECT_EQ(findings.size(), 1);
    return findings.at(0);
  }

  SyntheticRun run;
  ObjectKind kind = ObjectKind::HeapBlock;
  std::deque<uint64_t> kept;
  uint64_t handles = 0;
};

TEST_F(Verdicts, TwentyUnmarkedIterationsAreEnough) {
  run.add(event::HostInfo{3'000'000'000, 1});
  loop(20, [&](int) { keep(); });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Leak);
  EXPECT_EQ(finding.site.line, kKeeper);
  EXPECT_EQ(finding.loop.value_or(LoopSummary{}).iterations, 20);
  EXPECT_NEAR(finding.bytes_per_iteration.value_or(Rate{}).value, 3'000'000, 1);
  EXPECT_NEAR(finding.iterations_until_full.value_or(0), 1000, 1);
}

TEST_F(Verdicts, AServerThatIdlesOnItsTimersStillLeaks) {
  loop(100, [&](int) {
    keep();
    run.add(event::Release{kind, make(run.line(5), 64)});
  });
  for (int tick = 0; tick < 1000; ++tick) run.add(event::Release{kind, make(run.line(5), 64)});
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, WhatLaterWorkUsesWasLoaded) {
  loop(100, [&](int) { keep(); });
  for (int i = 0; i < 1000; ++i) churn(20);
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Verdicts, WhatWasTakenForLoadingIsNamedAllTheSame) {
  loop(100, [&](int) { keep(); });
  for (int i = 0; i < 1000; ++i) churn(20);
  const Finding loaded = diagnose_trace(run.finish()).front().loaded.value_or(Finding{});
  EXPECT_EQ(loaded.site.line, kKeeper);
  EXPECT_NEAR(loaded.bytes, 300'000'000, 6'000'000);
}

TEST_F(Verdicts, PiecesThatAreJoinedIntoOneBlockAreAResult) {
  loop(100, [&](int) { keep(); });
  make(run.line(20), 300'000'000);
  EXPECT_TRUE(std::ranges::none_of(run.findings(),
                                   [](const Finding& found) { return found.verdict == Verdict::Leak; }));
}

TEST_F(Verdicts, ALastBlockOfAnotherSizeIsNotMadeOfThem) {
  loop(100, [&](int) { keep(); });
  make(run.line(20), 200'000'000);
  make(run.line(21), 400'000'000);
  EXPECT_EQ(run.findings().at(0).verdict, Verdict::Leak);
}

TEST_F(Verdicts, AnImportAfterALoopDoesNotUseWhatItKept) {
  loop(100, [&](int) { keep(); });
  const StackId importing = run.stack({{"", "<module>", "/usr/lib/python3/dist-packages/plots.py", 1},
                                       {"", "_find_and_load", "<frozen importlib._bootstrap>", 1},
                                       {"", "<module>", "/home/app.py", 9}});
  for (int i = 0; i < 1000; ++i) run.add(event::Release{kind, make(importing)});
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, WorkThatAllocatesNothingCountsToo) {
  loop(100, [&](int) { keep(); });
  run.add(event::CpuTime{200'000'000});
  churn(20);
  run.add(event::CpuTime{5'000'000'000});
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Verdicts, AResultThatIsUsedBrieflyAndFreedIsNoLeak) {
  uint64_t cpu_ns = 0;
  const auto compute = [&] { run.add(event::CpuTime{cpu_ns += 1'000'000}); };
  for (int i = 0; i < 100; ++i) {
    compute();
    keep();
  }
  for (int i = 0; i < 40; ++i) compute();
  while (!kept.empty()) drop_oldest();
  EXPECT_EQ(only_finding().verdict, Verdict::Inconclusive);
}

TEST_F(Verdicts, TheTimeThatFreeingTakesIsNoUse) {
  uint64_t cpu_ns = 0;
  const auto compute = [&] { run.add(event::CpuTime{cpu_ns += 400'000}); };
  for (int i = 0; i < 100; ++i) {
    compute();
    keep();
  }
  for (; !kept.empty(); compute()) drop_oldest();
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, WhatIsWrittenOutInTheEndIsAResult) {
  loop(100, [&](int) { keep(); });
  run.add(event::Written{290'000'000});
  while (!kept.empty()) drop_oldest();
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Inconclusive);
  EXPECT_EQ(finding.fix, "Write each part as it is made, and then drop it.");
}

TEST_F(Verdicts, ALoopThatOnlyGathersMayCompressItsResult) {
  for (int i = 0; i < 100; ++i) {
    keep();
    for (int part = 0; part < 3; ++part) kept.push_back(make(run.line(10), 500'000));
  }
  run.add(event::Written{50'000'000});
  while (!kept.empty()) drop_oldest();
  EXPECT_EQ(run.findings().at(0).verdict, Verdict::Inconclusive);
}

TEST_F(Verdicts, ACheckpointAfterALoopOfWorkIsNotWhatItKept) {
  loop(100, [&](int) { keep(); });
  run.add(event::Written{50'000'000});
  while (!kept.empty()) drop_oldest();
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, WhatIsWrittenAsTheLoopGoesNeedNotBeKept) {
  loop(100, [&](int i) {
    keep();
    run.add(event::Written{6'000'000 * static_cast<uint64_t>(i)});
  });
  run.add(event::Written{900'000'000});
  while (!kept.empty()) drop_oldest();
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, MappingsForEverOtherCallersAreAnAllocatorsChunks) {
  const auto map = [&](uint64_t caller) {
    const StackId stack =
        run.stack({{"/app", "grow_heap", "heap.cpp", 7}, {"/app", "work", "app.cpp", caller}});
    run.add(event::HostMap{++handles << 30, 8 << 20, -1}, stack, "mmap");
  };
  loop(40, [&](int i) { map(100 + i % 10); });
  EXPECT_EQ(only_finding().verdict, Verdict::Inconclusive);
}

TEST_F(Verdicts, MappingsThatComeOneWayAreALeak) {
  loop(40, [&](int) { run.add(event::HostMap{++handles << 30, 8 << 20, -1}, run.line(kKeeper), "mmap"); });
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, ATensorThatIsEverLargerLeaksOnlyIfItIsJoinedFromTheLast) {
  kind = ObjectKind::PoolBlock;
  std::map<std::string, uint64_t> latest;
  loop(100, [&](uint64_t i) {
    for (const std::string call : {"cat", "randn"}) {
      const StackId stack = run.stack({{"/x/libtorch_cpu.so", "at::_ops::" + call + "::call"},
                                       {"", "<module>", "/home/app.py", call.size()}});
      if (const uint64_t last = std::exchange(latest[call], make(stack, (i + 1) << 20)); last != 0)
        run.add(event::Release{kind, last});
    }
  });
  std::map<std::string, Verdict> verdicts;
  for (const Finding& finding : run.findings()) verdicts[finding.call] = finding.verdict;
  EXPECT_EQ(verdicts, (decltype(verdicts){{"cat", Verdict::Leak}, {"randn", Verdict::Inconclusive}}));
}

TEST_F(Verdicts, AModelsCallsCountItsIterationsThoughMostStacksAreOfItsLayers) {
  kind = ObjectKind::PoolBlock;
  for (uint64_t step = 1; step <= 30; ++step) {
    const TrainingStamp stamp{.rounds = step & TrainingStamp::kCountMask};
    run.add(event::Create{kind, ++handles, 512, kGpu, 0, stamp.word()}, run.line(1), "PyTorch");
    run.add(event::Release{kind, handles});
    for (int layer = 0; layer < 4; ++layer)
      for (uint64_t line = 10; line < 40; ++line) churn(line);
  }
  EXPECT_EQ(diagnose_trace(run.finish()).front().loop.iterations, 30);
}

TEST_F(Verdicts, WhatLevelledOffButHasNoPointerIsNotCalledACache) {
  loop(200, [&](int i) {
    if (i < 50) keep();
  });
  run.add(event::Holder{kind, HolderKind::NoPointer}, run.line(kKeeper));
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Plateau);
  EXPECT_TRUE(finding.fix.starts_with("A cache would point to them"));
}

TEST_F(Verdicts, AFullCacheEvicts) {
  loop(300, [&](int) {
    keep();
    if (kept.size() > 100) drop_oldest();
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Plateau);
  EXPECT_NE(finding.summary.find("frees old ones"), std::string::npos);
}

TEST_F(Verdicts, AQueueThatIsEmptiedTooSlowlyIsABacklog) {
  loop(300, [&](int i) {
    keep();
    if (i % 2 == 1) drop_oldest();
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.rule, Rule::QueueBacklog);
  EXPECT_EQ(finding.verdict, Verdict::Inconclusive);
}

TEST_F(Verdicts, AProgramWhoseStacksKeepChangingBuildsAResult) {
  for (uint64_t pass = 0; pass < 100; ++pass) {
    for (int i = 0; i < 5; ++i) churn(100 + pass);
    keep();
  }
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Verdicts, AStackThatFreesMostOfItsBlocksIsALoopAmongChangingOnes) {
  for (uint64_t pass = 0; pass < 100; ++pass) {
    for (int i = 0; i < 20; ++i) churn(100 + pass);
    for (int i = 0; i < 5; ++i) churn(kKeeper);
    keep();
  }
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, OneBufferThatGrowsWithALoopIsALeakThoughItIsFreed) {
  loop(60, [&](int i) {
    keep((i + 1) << 20);
    if (i > 0) drop_oldest();
  });
  drop_oldest();
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, AFewSamplesOfSmallBlocksDoNotHideALoopOfLargeOnes) {
  for (uint64_t pass = 0; pass < 100; ++pass) {
    if (pass > 60 && pass % 8 == 0) run.add(event::Release{kind, make(run.line(100 + pass), 96, 64 << 10)});
    keep();
  }
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, AFewSamplesAfterALoopDoNotMakeItLoading) {
  for (uint64_t pass = 0; pass < 100; ++pass) keep();
  for (uint64_t sample = 0; sample < 8; ++sample)
    run.add(event::Release{kind, make(run.line(100 + sample), 96, 64 << 10)});
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(Verdicts, AScriptsLinesRecurThoughTheStacksBeneathThemChange) {
  const auto line = [&](uint64_t number) { return run.stack({{"", "main", "/home/app.py", number}}); };
  for (uint64_t pass = 0; pass < 100; ++pass) {
    const StackId rare = run.stack({{"/usr/lib/libdecoder.so", "step" + std::to_string(pass)}}, line(10));
    for (int i = 0; i < 5; ++i) run.add(event::Release{kind, make(rare)});
    make(line(kKeeper));
  }
  EXPECT_EQ(only_finding().site.line, kKeeper);
}

class TwoRoutesToAHandler : public Verdicts {
 protected:
  void handle(uint64_t route) {
    make(run.stack({{"", "handle", "/home/app.py", kKeeper},
                    {"", "dispatch", "/usr/lib/python3/dist-packages/server.py", route},
                    {"", "<module>", "/home/app.py", 90}}));
  }
  uint64_t iterations() { return only_finding().loop.value_or(LoopSummary{}).iterations; }
};

TEST_F(TwoRoutesToAHandler, ShareTheIterations) {
  for (int i = 0; i < 100; ++i) handle(i % 5 < 2 ? 1 : 2);
  EXPECT_EQ(iterations(), 100);
}

TEST_F(TwoRoutesToAHandler, MayBothBeTakenInEach) {
  for (int i = 0; i < 200; ++i) handle(1 + i % 2);
  EXPECT_EQ(iterations(), 100);
}

class LostInCpp : public Verdicts {
 protected:
  std::string fix_for(const std::vector<TestFrame>& frames) {
    loop(40, [&](int) { make(run.stack(frames, run.line(kKeeper))); });
    return only_finding().fix;
  }
};

TEST_F(LostInCpp, WhatLooksLikeMallocMayBeForDelete) {
  EXPECT_TRUE(fix_for({}).starts_with("Call free or delete"));
}

TEST_F(LostInCpp, AContainerGoesWithItsOwner) {
  const TestFrame allocator{"/app", "std::__new_allocator::allocate", "/usr/include/c++/12/new_allocator.h",
                            1};
  EXPECT_TRUE(fix_for({allocator}).starts_with("The object that owns"));
}

class OneLineOfAScript : public Verdicts {
 protected:
  // Each pass goes through two places in a library, with other native code beneath them each time.
  void call(const TestFrame& first, const TestFrame& second) {
    const StackId script = run.stack({{"", "main", "/home/app.py", kKeeper}});
    for (uint64_t pass = 0; pass < 100; ++pass) {
      const StackId rare = run.stack({{"/usr/lib/libdraw.so", "step" + std::to_string(pass)}, first}, script);
      for (int i = 0; i < 5; ++i) run.add(event::Release{kind, make(rare)});
      run.add(event::Release{kind, make(run.stack({first}, script))});
      make(run.stack({second}, script));
    }
  }
};

TEST_F(OneLineOfAScript, IsALoopIfLinesOfALibraryRecurUnderIt) {
  const std::string library = "/usr/lib/python3/dist-packages/plots.py";
  call({"", "draw", library, 1}, {"", "figure", library, 2});
  EXPECT_EQ(only_finding().verdict, Verdict::Leak);
}

TEST_F(OneLineOfAScript, IsNoLoopIfItIsOneCallIntoC) {
  call({"/usr/lib/libparser.so", "token"}, {"/usr/lib/libparser.so", "node"});
  EXPECT_TRUE(run.findings().empty());
}

TEST(Trend, AFewLateSamplesDoNotShowThatItStopped) {
  std::vector<Rise> rises;
  for (uint64_t i = 0; i < 44; ++i) rises.push_back({{i * 135}, {150'000, 500, 25}});
  for (uint64_t i = 0; i < 5; ++i) rises.push_back({{6500 + i * 650}, {300'000, 1000, 1}});
  EXPECT_TRUE(Trend(rises, false).has_stopped(0.64));
  EXPECT_FALSE(Trend(rises, true).has_stopped(0.64));
  EXPECT_TRUE(Trend(rises, true).has_stopped(2));
}

class TreeWalks : public Verdicts {
 protected:
  TreeWalks() {
    StackId walk = run.line(1);
    for (int step = 0; step < 104; ++step) {
      walk = run.stack({{"/app", "walk", "app.cpp", 5}}, walk);
      if (step < 4) continue;
      const StackId temporary = run.stack({{"/app", "visit", "app.cpp", 10}}, walk);
      for (int i = 0; i < 5; ++i) run.add(event::Release{kind, make(temporary)});
      const StackId keeper = run.stack({{"/app", "visit", "app.cpp", kKeeper}}, walk);
      kept.insert(kept.end(), {make(keeper), make(keeper)});
    }
  }
};

TEST_F(TreeWalks, RecurThoughTheirDepthChanges) {
  const Finding finding = only_finding();
  EXPECT_EQ(std::pair(finding.verdict, finding.site.line), std::pair(Verdict::Leak, kKeeper));
}

TEST_F(TreeWalks, MayHaveBuiltWhatIsFreedInTheEnd) {
  while (!kept.empty()) drop_oldest();
  EXPECT_EQ(only_finding().verdict, Verdict::Inconclusive);
}

TEST_F(Verdicts, OneLaunchThatLoadsItsKernelsIsNoLoop) {
  const StackId in_driver = run.stack({{"/usr/lib/libcuda.so.1", "cuLaunchKernel"}}, run.line(kKeeper));
  const auto seldom_sampled = [&] { run.add(event::Release{kind, make(run.line(10), 64, 512 << 10)}); };
  seldom_sampled();
  for (int i = 0; i < 60; ++i) {
    make(in_driver, 400'000);
    if (i % 20 == 10) seldom_sampled();
  }
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Verdicts, TheCallerIsTheOneWhoseBlocksSurvive) {
  const auto called_from = [&](uint64_t line) {
    return run.stack({{"/app", "work", "app.cpp", kKeeper}, {"/app", "main", "app.cpp", line}});
  };
  for (int i = 0; i < 400; ++i) kept.push_back(make(called_from(1)));
  while (!kept.empty()) drop_oldest();
  for (int i = 0; i < 300; ++i) make(called_from(2));
  const Finding finding = only_finding();
  EXPECT_EQ(finding.callers.at(0).line, 2);
  EXPECT_EQ(finding.count, 300);
}

TEST_F(Verdicts, TensorsThatAreDroppedAtEachEpochPileUp) {
  kind = ObjectKind::PoolBlock;
  loop(300, [&](int i) {
    keep();
    while (i % 100 == 99 && !kept.empty()) drop_oldest();
  });
  const Finding finding = only_finding();
  EXPECT_EQ(finding.rule, Rule::EpochPile);
  EXPECT_EQ(finding.bytes, 300'000'000);
}

TEST_F(Verdicts, WhatEachCollectionPromotesIsNoLeak) {
  kind = ObjectKind::PoolBlock;
  loop(600, [&](int i) {
    keep();
    if (i % 20 != 19) return;
    kept.pop_back();
    for (; !kept.empty(); kept.pop_front()) run.add(event::Release{kind, kept.front(), 0, 0, 1});
  });
  EXPECT_EQ(only_finding().rule, Rule::ReferenceCycle);
}

TEST_F(Verdicts, KeptLossesAreNoAlarm) {
  kind = ObjectKind::PoolBlock;
  loop(500, [&](int) { keep(512); });
  EXPECT_TRUE(run.findings().empty());
}

TEST_F(Verdicts, ARowWithNoSiteIsJudged) {
  for (uint64_t i = 1; i <= 40; ++i) {
    run.time_ns += 1'000'000;
    run.add(event::CpuTime{i * 10'000'000});
    run.add(event::HostReading{i * 8 * kMiB});
  }
  const Finding finding = only_finding();
  EXPECT_EQ(finding.verdict, Verdict::Inconclusive);
  EXPECT_NE(finding.summary.find("unexplained"), std::string::npos);
}

TEST_F(Verdicts, ARowHasNotStoppedJustBecauseItWasNotReadAgain) {
  for (uint64_t i = 1; i <= 12; ++i) {
    run.time_ns += 1'000'000;
    run.add(event::CpuTime{i * 5'000'000});
    run.add(event::HostReading{i * 8 * kMiB});
  }
  run.add(event::CpuTime{80'000'000});
  EXPECT_EQ(only_finding().verdict, Verdict::Inconclusive);
}

TEST_F(Verdicts, OnlyTheGpuDriversDescriptorsAreExcused) {
  for (uint64_t i = 1; i <= 40; ++i) {
    run.time_ns += 1'000'000;
    run.add(event::CpuTime{i * 10'000'000});
    for (const char* device : {"/dev/nvidiactl", "/dev/nvme0n1"})
      run.add(event::Resident{ResidentKind::Descriptor, 0, 0, 4 * i}, 0, device);
    run.add(event::HostReading{8 * kMiB});
  }
  EXPECT_EQ(only_finding().call, "/dev/nvme0n1");
}

// Of 1 KiB blocks, sampled as coarsely as the recorder ever does.
TEST(Sensitivity, ALeakOfTwiceWhatNoLeakNamesIsFound) {
  constexpr uint64_t kInterval = 512 << 10, kIterations = 400;
  const auto record = [&](SyntheticRun& run, uint64_t seed, double leaked_bytes) {
    std::mt19937_64 random(seed);
    std::poisson_distribution<int> samples(leaked_bytes / kInterval / kIterations + 1e-12);
    for (uint64_t i = 0, handle = 1; i < kIterations; ++i) {
      run.time_ns += 1000;
      run.add(event::Create{ObjectKind::HeapBlock, 0, 1024, kNoGpu, 0, 0, kInterval}, run.line(1), "malloc");
      run.add(event::Release{ObjectKind::HeapBlock, 0});
      for (int left = samples(random); left > 0; --left)
        run.add(event::Create{ObjectKind::HeapBlock, ++handle, 1024, kNoGpu, 0, 0, kInterval}, run.line(2),
                "malloc");
    }
  };
  SyntheticRun healthy;
  record(healthy, 0, 0);
  const double named = diagnose_trace(healthy.finish()).front().sensitivity.host_bytes;
  int found = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SyntheticRun leaky;
    record(leaky, seed, 2 * named);
    const std::vector<Finding> findings = leaky.findings();
    found += !findings.empty() && findings.front().verdict == Verdict::Leak ? 1 : 0;
  }
  EXPECT_GE(found, 196);
}

auto growth_verdicts(const std::string& path) {
  std::set<std::tuple<Rule, Verdict, Site, uint64_t>> verdicts;
  for (const ProcessDiagnosis& process : diagnose_trace(path)) {
    for (const Finding& found : process.findings) {
      if (found.verdict == Verdict::Leak || found.verdict == Verdict::Plateau ||
          found.verdict == Verdict::Inconclusive)
        verdicts.emplace(found.rule, found.verdict, found.site, found.bytes);
    }
  }
  return verdicts;
}

TEST(Time, StretchingItOrAddingIdleTimeChangesNoVerdict) {
  size_t verdicts = 0;
  for (const std::string name : {"demo", "resnet-healthy", "resnet-leaky", "cupy-leaky", "loop-library-leak",
                                 "loop-forgotten-destroy"}) {
    const std::string path = RECORDINGS "/" + name + ".vramwhy";
    const auto expected = growth_verdicts(path);
    verdicts += expected.size();
    TraceReader trace(path);
    trace.read_new([](ImageId, const Event&) {});
    for (int round = 0; round < 4; ++round) {
      std::mt19937_64 random(round);
      const double stretch = std::pow(10, 2 * round - 3);
      std::map<uint64_t, uint64_t> pauses;
      for (int i = 0; i < 20; ++i)
        pauses[random() % (uint64_t{1} << (28 + i % 8))] = random() % 3600'000'000'000;
      const Descriptor file(memfd_create("trace", 0));
      TraceWriter writer(file.get(), trace.symbols());
      trace.read_again([&](ImageId image, Event event) {
        const uint64_t was_ns = event.time_ns;
        event.time_ns = static_cast<uint64_t>(static_cast<double>(was_ns) * stretch);
        for (const auto& [at_ns, pause_ns] : pauses) event.time_ns += was_ns > at_ns ? pause_ns : 0;
        writer.add(image, event);
      });
      writer.flush();
      EXPECT_TRUE(growth_verdicts("/proc/self/fd/" + std::to_string(file.get())) == expected)
          << name << ", round " << round;
    }
  }
  EXPECT_GE(verdicts, 4);
}

}  // namespace
}  // namespace vramwhy
