// Words each cause of growth: whose leak it is, or which cache.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/rows/labels.hpp"
#include "attribution/code_origins.hpp"
#include "diagnose/known_caches.hpp"
#include "diagnose/leak/causes.hpp"
#include "diagnose/leak/counting.hpp"
#include "diagnose/leak/release_calls.hpp"
#include "diagnose/leak/thresholds.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {
namespace {

// The space that matters most is the GPU, if the cause has anything there.
uint64_t main_space(const Cause& cause) {
  for (const Growth& part : cause.parts) {
    if (part.main().space != kHost) return part.main().space;
  }
  return kHost;
}

Growth total_in(const Cause& cause, uint64_t space) {
  Growth total{};
  for (const Growth& part : cause.parts) {
    if (part.main().space != space) continue;
    for (const auto rate : {&Growth::bytes_per_second, &Growth::bytes_per_iteration}) {
      const auto [value, low, high] = part.*rate;
      total.*rate = {(total.*rate).value + value, (total.*rate).low + low, (total.*rate).high + high};
    }
    total.bytes += part.bytes;
  }
  return total;
}

std::string tally(const SiteHistory& site, const Evidence& evidence) {
  const bool are_python_objects = evidence.text(site.main->call) == kPythonObjectCall;
  if (site.main->kind == ObjectKind::Thread)
    return count_text(std::llround(site.now.count), "thread") + " never joined or detached";
  std::string_view thing = are_python_objects ? "Python object" : name_of(site.main->kind);
  if (site.main->kind == ObjectKind::PoolBlock) {
    thing = describe_pool(site.pool).blocks;
    thing.remove_suffix(1);  // its plural's s
  }
  const std::string made =
      (site.main->is_sampled() ? "about " : "") + count_text(std::llround(site.made.count), thing);
  const bool until_shutdown = site.was_kept_until_shutdown();
  const int64_t kept = std::llround(std::min((until_shutdown ? site.most : site.now).count, site.made.count));
  const std::string_view fate = until_shutdown
                                    ? (kept == 1 ? "was kept until shutdown" : "were kept until shutdown")
                                    : (kept == 1 ? "is still alive" : "are still alive");
  if (kept == std::llround(site.made.count))
    return fmt::format("{} {}, which is all that it made", made, fate);
  return fmt::format("of {}, {} {}", made, grouped(kept), fate);
}

// How many of its blocks the library's own destroy function released.
double destroyed_of(const History& history, const Evidence& evidence) {
  double count = history.destroyed;
  for (const auto& [stack, released] : history.releasers)
    count += is_released_by_destructor(evidence.attribute(history.stack), evidence.attribute(stack))
                 ? released
                 : 0;
  return count;
}

std::string library_text(const Attribution& attribution, const ProcessFacts& facts) {
  const auto versioned = facts.library_files.find(std::string(attribution.owner));
  return versioned != facts.library_files.end() ? versioned->second
                                                : std::string(file_name(attribution.owner));
}

// Whether the program did its part: what the library hands over, it gets back.
bool calls_balance(const SiteHistory& leaking, const Attribution& attribution, const Evidence& evidence) {
  if (attribution.is_direct() || attribution.python || attribution.entry == evidence.text(leaking.main->call))
    return false;
  if (destroyed_of(*leaking.main, evidence) > 0 || leaking.was_kept_until_shutdown()) return false;
  if (!hands_something_over(attribution.entry))
    return !attribution.product.empty() || leaking.now.count > leaking.made.count / 2;
  return std::ranges::any_of(evidence.history.stacks, [&](const History& other) {
    if (other.made.count < 4 || destroyed_of(other, evidence) < 0.8 * other.made.count) return false;
    const Attribution& sibling = evidence.attribute(other.stack);
    return sibling.site == attribution.site && sibling.owner == attribution.owner;
  });
}

// Whether the objects that this call makes are destroyed, and yet the driver keeps memory for each.
bool outlives_its_objects(const History& lead, const Attribution& attribution, const Evidence& evidence) {
  if (lead.kind != ObjectKind::HeapBlock && lead.kind != ObjectKind::DriverMemory) return false;
  return std::ranges::any_of(evidence.history.stacks, [&](const History& objects) {
    return objects.kind != lead.kind && objects.made.count >= 4 &&
           objects.most.count < objects.made.count / 2 && !attribution.driver_call.empty() &&
           evidence.text(objects.call) == attribution.driver_call && !is_plain_host_memory(objects.kind) &&
           objects.kind != ObjectKind::DriverMemory &&
           evidence.attribute(objects.stack).site == attribution.site;
  });
}

bool is_of_standard_container(const History& lead, const Symbols& symbols) {
  const std::vector<const Frame*> frames = symbols.frames_of(lead.stack);
  if (lead.kind != ObjectKind::HeapBlock || frames.empty()) return false;
  const std::string_view function = symbols.text(frames.front()->function);
  return function.starts_with("std::") || function.starts_with("__gnu_cxx::");
}

void word_leak(Finding& finding, const Cause& cause, const Attribution& attribution,
               const Evidence& evidence) {
  const SiteHistory& site = *cause.lead.site;
  const History& lead = *site.main;
  const std::string release = release_for(finding.call);
  const std::string library = library_text(attribution, evidence.process.facts());
  finding.rule = Rule::MissingRelease;
  if (lead.kind == ObjectKind::DriverMemory && lead.use == DriverUse::Physical) {
    finding.rule = Rule::UnclosedExport;
    finding.summary += "; their handles are gone, but exported descriptors keep the memory";
    finding.fix = "Close each descriptor from cuMemExportToShareableHandle once it has been sent.";
  } else if (outlives_its_objects(lead, attribution, evidence)) {
    finding.rule = Rule::LibraryLeak;
    finding.fix = "You destroy each one, but the driver keeps this memory. Make one and reuse it.";
  } else if (lead.kind == ObjectKind::DriverMemory && lead.use == DriverUse::Context) {
    finding.fix =
        "The driver takes this memory during that call, and never gets it back. If a graph allocates with "
        "cudaMallocAsync, add the cudaFreeAsync to it, or free the pointer after each launch.";
  } else if (lead.kind == ObjectKind::GraphBuffer) {
    finding.fix =
        "What a graph allocates outlives the graph. Add the cudaFreeAsync to the graph, or free the pointer "
        "after each launch.";
  } else if (lead.kind == ObjectKind::Thread) {
    finding.fix =
        "Call pthread_join or pthread_detach for each: until then, a thread that has ended keeps its stack.";
  } else if (lead.kind == ObjectKind::DmaBuffer || lead.kind == ObjectKind::MemoryFile) {
    finding.fix = "Close each descriptor: it keeps its memory alive.";
  } else if ((is_interop(lead.kind) || is_of_other_api(lead.kind)) && !release.empty()) {
    finding.fix = fmt::format("Call {} for each.", release);
  } else if (!site.pool.empty()) {
    finding.rule = Rule::KeptTensors;
    finding.fix = describe_pool(site.pool).kept_advice;
  } else if (calls_balance(site, attribution, evidence)) {
    finding.rule = Rule::LibraryLeak;
    finding.summary += fmt::format(", inside {}", library);
    finding.fix = fmt::format(
        "Your calls balance, so the leak is in {}. Upgrade it or report this; until then, {}run that work in "
        "a process that you restart.",
        library, hands_something_over(attribution.entry) ? "make the object once and reuse it, or " : "");
  } else if (attribution.python || site.was_kept_until_shutdown()) {
    finding.fix =
        "Something keeps what this line makes, such as a growing list, queue or cache. Release or drop old "
        "entries, or "
        "bound it.";
  } else if (attribution.is_direct() && is_of_standard_container(lead, evidence.attributor.symbols())) {
    finding.fix =
        "The object that owns this memory is never destroyed. Look for a missing delete, a cycle of "
        "shared_ptrs, or a base class whose destructor is not virtual.";
  } else if (!release.empty() && (attribution.is_direct() || !attribution.product.empty())) {
    finding.fix = fmt::format("Call {} for each, or make one and reuse it.", release);
  } else {
    finding.fix = fmt::format(
        "Release what {} gives you, or stop keeping it. If there is nothing to release, the leak is in {}.",
        finding.call, library);
  }
}

bool is_opaque_pool(const SiteHistory& site) {
  return !site.pool.empty() && site.main->kind != ObjectKind::PoolBlock &&
         site.main->kind != ObjectKind::AsyncBuffer;
}

void word_doubt(Finding& finding, const Growth& lead, const KnownCache* cache) {
  const auto word = [&](Rule rule, const std::string& summary, std::string fix) {
    finding.rule = rule;
    finding.summary += summary;
    finding.fix = std::move(fix);
  };
  if (cache != nullptr) {
    word(Rule::Cache,
         fmt::format(", in {}{}", cache->name,
                     lead.verdict() == Verdict::Plateau ? "" : ", which is still filling"),
         fmt::format("{} it with {}.", cache->holds_blocks ? "Bound" : "Use fewer distinct shapes, or bound",
                     cache->setting));
  } else if (lead.habit == Habit::Evicting) {
    word(Rule::Cache, "; it levelled off, and frees old ones as it makes new",
         "This is no leak, but a full cache or queue. If it is too large, lower its cap.");
  } else if (lead.habit == Habit::Filled) {
    word(Rule::Cache, "; it levelled off",
         "This is no leak. If it is a cache keyed by shape, use fewer shapes or lower its cap.");
  } else if (is_opaque_pool(*lead.site)) {
    word(Rule::Growth,
         fmt::format("; {}'s pool keeps growing, and its contents are unknown", lead.site->pool),
         fmt::format("Look for arrays that are kept across iterations, or bound the pool with {}.",
                     describe_pool(lead.site->pool).setting));
  } else if (lead.habit == Habit::Backlog) {
    word(Rule::QueueBacklog, "; the oldest are freed first, but more slowly than new ones come",
         "Bound the queue, so that the producer waits or drops some; or speed up the consumer.");
  } else if (lead.habit == Habit::Enlarging) {
    word(Rule::Growth, "; each is larger than the last, so the input keeps growing",
         "Bound the input, as by cutting off a history or a context.");
  } else if (lead.habit == Habit::Written) {
    word(Rule::Growth, "; the program wrote its output only afterwards, so this is probably its result",
         "Write each part as it is made, and then drop it.");
  } else {
    word(Rule::Growth, "; it grew unevenly or only in one phase, as a result that is being built does",
         "Record a longer run, or mark each iteration with NVTX or <vramwhy/mark.hpp>.");
  }
}

void add_rates(Finding& finding, const Growth& lead, const Growth& total, uint64_t space,
               const Evidence& evidence) {
  finding.bytes_per_second = total.bytes_per_second;
  finding.objects_per_second = lead.objects_per_second;
  if (lead.objects_per_iteration > 0 || lead.bytes_per_iteration.value > 0) {
    finding.loop = summarize(lead.iterations, evidence);
    finding.bytes_per_iteration = total.bytes_per_iteration;
    finding.objects_per_iteration = lead.objects_per_iteration;
  }
  // A space that has run out has shown its real limit.
  const auto room = static_cast<double>(
      evidence.at_out_of_memory.contains(space) ? 0 : evidence.room_in(space, lead.site->pool));
  if (room == 0 || total.bytes_per_second.value <= 0) return;
  finding.seconds_until_full = room / total.bytes_per_second.value;
  if (total.bytes_per_iteration.value > 0)
    finding.iterations_until_full = room / total.bytes_per_iteration.value;
}

const KnownCache* cache_of(const Growth& growth, const Evidence& evidence) {
  const History& history = growth.main();
  const KnownCache* cache = find_known_cache(history.stack, evidence.attributor.symbols());
  // If a cache of a fixed number of blocks has more and more, whole caches are being kept.
  if (history.kind == ObjectKind::PoolBlock)
    return cache != nullptr && cache->holds_blocks &&
                   (!cache->enlarges_blocks || growth.objects_per_second <= 0)
               ? cache
               : nullptr;
  // Python has no hold on the code and plans that a framework has NVIDIA's libraries build.
  static constexpr KnownCache kPlans{"", "a library's plans and kernels, one for each shape",
                                     "the framework's settings for that library"};
  const Attribution& maker = evidence.attribute(history.stack);
  static constexpr KnownCache kJvm{
      "", "the JVM's own memory, such as its compiled code",
      "-XX:ReservedCodeCacheSize, -XX:MaxMetaspaceSize or -XX:MaxDirectMemorySize", true};
  if (runtime_of_library(maker.owner) == "the JVM") return &kJvm;
  const bool is_plan = history.kind == ObjectKind::HeapBlock || history.kind == ObjectKind::Library ||
                       history.kind == ObjectKind::Module;
  return cache == nullptr && is_plan && maker.python && !maker.product.empty() ? &kPlans : cache;
}

// After an attach, a full cache or queue looks like a leak: its new entries pile up while it frees old ones,
// which belong to no site. What was in use at the moment of attaching goes early, so only the later half
// counts.
bool may_replace_old_memory(const Growth& lead, const Evidence& evidence) {
  constexpr double kLeastShare = 0.25;
  if (!evidence.process.facts().attached) return false;
  const History& history = lead.main();
  if (is_plain_host_memory(history.kind)) {
    const auto old = evidence.history.rows.find(ResidentKind::Baseline);
    if (old == evidence.history.rows.end()) return false;
    const auto& halfway = old->second.stretches[(old->second.stretches.size() - 1) / 2].floor;
    return halfway && halfway->bytes - old->second.now.bytes > kLeastShare * lead.bytes;
  }
  const uint64_t released = evidence.process.baseline().old_releases_since(released_as(history.kind),
                                                                           evidence.history.now.work / 2);
  return released != 0 && static_cast<double>(released) >= kLeastShare * lead.objects;
}

Finding describe(const Cause& cause, const Evidence& evidence) {
  const History& lead = cause.lead.main();
  const Attribution& attribution = evidence.attribute(lead.stack);
  const uint64_t space = main_space(cause);
  const Growth total = total_in(cause, space);
  const std::string_view call = lead.kind == ObjectKind::PoolBlock ? ""
                                : lead.call != 0                   ? evidence.text(lead.call)
                                                                   : attribution.driver_call;
  Finding finding = evidence.finding({}, cause.lead.verdict(), space,
                                     {make_key({}, attribution, call), std::llround(total.bytes)});
  finding.callers = attribution.callers;
  finding.growing = lead.kind;
  if (lead.kind == ObjectKind::Thread) finding.row_kind = RowKind::Stack;
  for (const Growth& part : cause.parts) {
    if (part.main().space != space) continue;
    for (const Rise& rise : part.site->rises) finding.rises.emplace_back(rise.at.time_ns, rise.amount.bytes);
  }
  finding.count = std::llround(cause.lead.objects);
  finding.summary = tally(*cause.lead.site, evidence);
  if (finding.verdict != Verdict::Plateau) add_rates(finding, cause.lead, total, space, evidence);

  const KnownCache* cache = cache_of(cause.lead, evidence);
  if (cache != nullptr && cache->is_unbounded) {
    finding.rule = Rule::MissingRelease;
    finding.summary += fmt::format(", in {}", cache->name);
    finding.fix = cache->setting;
    return finding;
  }
  if (finding.verdict != Verdict::Leak || cache != nullptr || is_opaque_pool(*cause.lead.site)) {
    if (finding.verdict == Verdict::Leak) finding.verdict = Verdict::Inconclusive;
    word_doubt(finding, cause.lead, cache);
    return finding;
  }
  if (may_replace_old_memory(cause.lead, evidence)) {
    finding.verdict = Verdict::Inconclusive;
    finding.rule = Rule::Growth;
    finding.summary += "; but memory from before attaching is freed meanwhile, as in a full cache or queue";
    finding.fix = "Record for longer, until what was there before has been replaced.";
    return finding;
  }
  word_leak(finding, cause, attribution, evidence);
  finding.has_general_fix = finding.rule == Rule::MissingRelease || finding.rule == Rule::KeptTensors;
  if (attribution.started_thread && !attribution.backward)
    finding.details.emplace_back("It is allocated on a thread that this line started.");
  if (const Growth host = total_in(cause, kHost); space != kHost && host.bytes > 0)
    finding.details.push_back(fmt::format("It also holds {} of host memory.", size_text(host.bytes)));
  if (evidence.process.facts().lost_events != 0) {
    finding.verdict = Verdict::Inconclusive;
    finding.summary += "; but events were lost, and releases may be among them";
  }
  return finding;
}

// A short queue fills up, but its buffers, and those on their way to and from it, are no cache.
bool fills_short_queues(StackId stack, uint64_t bytes, const Evidence& evidence) {
  constexpr uint64_t kBuffersPerQueued = 3;
  uint64_t queued = 0;
  for (const auto& [id, element] : evidence.process.pipeline())
    queued += element.was_backed_up() ? 0 : element.most.bytes;
  const Symbols& symbols = evidence.index.trace().symbols();
  return bytes <= kBuffersPerQueued * queued &&
         std::ranges::any_of(symbols.frames_of(stack), [&](const Frame* frame) {
           return makes_gstreamer_buffers(symbols.text(frame->function));
         });
}

std::optional<Finding> largest_loading(const std::vector<Cause>& causes, const Evidence& evidence) {
  Findings loaded;
  for (const Cause& cause : causes) {
    Finding finding = describe(cause, evidence);
    finding.loop = summarize(cause.lead.iterations, evidence);
    if (static_cast<double>(finding.bytes) >= thresholds::kNotableBytes && !finding.site.file.empty())
      loaded.push_back(std::move(finding));
  }
  if (loaded.empty()) return std::nullopt;
  join_holders(evidence, loaded);
  return *std::ranges::max_element(loaded, {}, &Finding::bytes);
}

}  // namespace

std::optional<Finding> growth(const Evidence& evidence, Findings& findings) {
  const std::vector<SiteHistory> sites = find_sites(evidence);
  std::vector<Growth> growing, loading;
  for (const SiteHistory& site : sites) {
    if (std::optional<Growth> judged = judge_growth(site, sites, evidence))
      (judged->habit == Habit::Loading ? loading : growing).push_back(std::move(*judged));
  }
  for (const Cause& cause : find_causes(std::move(growing), sites, evidence)) {
    Finding finding = describe(cause, evidence);
    const bool has_no_size = cause.lead.bytes == 0 && finding.verdict != Verdict::Plateau;
    const bool notable = (static_cast<double>(finding.bytes) >= thresholds::kNotableBytes || has_no_size) &&
                         !fills_short_queues(cause.lead.main().stack, finding.bytes, evidence);
    if (cause.lead.habit <= Habit::Backlog || notable) findings.push_back(std::move(finding));
  }
  return largest_loading(find_causes(std::move(loading), sites, evidence), evidence);
}

}  // namespace vramwhy::rules
