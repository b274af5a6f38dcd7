// Contexts that do no work, and several on one GPU where one would do.
#include <fmt/core.h>

#include "analysis/rows/labels.hpp"
#include "analysis/workers.hpp"
#include "diagnose/rules.hpp"

namespace vramwhy::rules {
namespace {

bool is_context_cost(const Row& row) { return row.is_context_cost(); }

// With the site of the call that made it.
Row context_cost(const Breakdown& peak) {
  Row cost = Evidence::sum_of(peak.rows, RowKind::Context);
  cost.bytes = Evidence::sum_of(peak.rows, is_context_cost).bytes;
  return cost;
}

// Whether the process ever launched a kernel or kept data there.
bool works_on(const Evidence& evidence, uint64_t gpu) {
  constexpr std::array kData{ObjectKind::Buffer,        ObjectKind::AsyncBuffer,  ObjectKind::PhysicalMemory,
                             ObjectKind::ManagedBuffer, ObjectKind::Array,        ObjectKind::ImportedMemory,
                             ObjectKind::AcquiredFrame, ObjectKind::Registration, ObjectKind::GraphBuffer,
                             ObjectKind::VideoDecoder,  ObjectKind::VideoEncoder, ObjectKind::OpenClBuffer,
                             ObjectKind::VulkanMemory};
  return evidence.process.gpus().all().at(gpu).launched || std::ranges::any_of(kData, [&](ObjectKind kind) {
           return evidence.process.most_alive(gpu, kind) != 0;
         });
}

Finding idle_context(const Evidence& evidence, uint64_t gpu, const Breakdown& peak) {
  Finding finding = evidence.finding(Rule::IdleContext, Verdict::Idle, gpu, context_cost(peak));
  const auto& gpus = evidence.process.gpus().all();
  const bool works_elsewhere = std::any_of(
      gpus.begin(), gpus.end(), [&](const auto& other) { return works_on(evidence, other.first); });
  finding.summary = fmt::format("this call made a context on {}, but nothing was launched or allocated there",
                                space_text(finding.space));
  finding.fix = works_elsewhere ? "Select the process's own GPU before this line (cudaSetDevice, "
                                  "torch.cuda.set_device), or hide the others with CUDA_VISIBLE_DEVICES."
                                : "Avoid this call in a process that does not use the GPU. Pinning memory "
                                  "and asking for free memory both make a context.";
  return finding;
}

Finding several_contexts(const Evidence& evidence, uint64_t gpu, const Breakdown& peak, uint64_t count) {
  Row extra = Evidence::sum_of(peak.rows, [](const Row& row) {
    return row.kind == RowKind::Context && row.call.starts_with("cuCtxCreate");
  });
  const int64_t each = Evidence::sum_of(peak.rows, is_context_cost).bytes / static_cast<int64_t>(count);
  extra.bytes = each * static_cast<int64_t>(count - 1);
  Finding finding = evidence.finding(Rule::ExtraContext, Verdict::OneTime, gpu, extra);
  finding.element.clear();
  finding.summary =
      fmt::format("{} contexts on {} cost {} each", count, space_text(finding.space), size_text(each));
  finding.fix =
      "Share one: call cuDevicePrimaryCtxRetain in place of cuCtxCreate. It is the context that the CUDA "
      "runtime and PyTorch use.";
  return finding;
}

bool parent_uses(const Evidence& evidence, uint64_t gpu) {
  const Replay& processes = evidence.index.at_end();
  for (ImageId image = 0; image < evidence.image; ++image) {
    if (processes[image].facts().pid == evidence.process.facts().parent_pid &&
        processes[image].most_alive(gpu, ObjectKind::PrimaryContext) != 0)
      return true;
  }
  return false;
}

// A helper that pays more for its context than for all that it keeps there.
void helpers_context(const Evidence& evidence, uint64_t gpu, const Breakdown& peak, Findings& findings) {
  const Row cost = context_cost(peak);
  const int64_t rest = static_cast<int64_t>(peak.total_bytes) - cost.bytes;
  if (rest > cost.bytes || !parent_uses(evidence, gpu)) return;
  const std::string_view worker = worker_name_of(evidence.index, evidence.image);
  if (worker.empty()) return;
  Finding& finding = findings.emplace_back(evidence.finding(Rule::ExtraContext, Verdict::OneTime, gpu, cost));
  finding.summary = fmt::format("this line gave a {} a context of its own, for only {} of other memory",
                                worker, size_text(rest));
  finding.fix = "Keep workers off the GPU: return data on the host, and move it in the main process.";
}

}  // namespace

void extra_contexts(const Evidence& evidence, Findings& findings) {
  for (const auto& [gpu, peak] : evidence.at_peak) {
    const uint64_t count = Evidence::sum_of(peak.rows, RowKind::Context).count;
    if (count == 0 || (count > 1 && find_rule(findings, Rule::CodePerContext) != nullptr)) continue;
    if (count == 1 && works_on(evidence, gpu)) {
      helpers_context(evidence, gpu, peak, findings);
      continue;
    }
    Finding finding =
        count > 1 ? several_contexts(evidence, gpu, peak, count) : idle_context(evidence, gpu, peak);
    if (!leaks_at(findings, finding.site)) findings.push_back(std::move(finding));
  }
}

}  // namespace vramwhy::rules
