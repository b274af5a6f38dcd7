#include "ledger/process_ledger.hpp"

#include "attribution/code_origins.hpp"
#include "base/match.hpp"
#include "trace/work_clock.hpp"

#include <algorithm>
#include <utility>

namespace vramwhy {

std::string_view runtime_behind(StringId call, const Attribution& maker, const ProcessFacts& facts,
                                const Symbols& symbols) {
  if (symbols.text(call) == kPythonArenaCall) return "Python";
  if (!maker.driver_call.empty()) return "";
  return facts.go_binary != 0 && maker.owner == symbols.text(facts.go_binary)
             ? "Go"
             : runtime_of_library(maker.owner);
}

ProcessLedger::ProcessLedger(const Symbols& symbols, const AllocationListener& listener,
                             HeapBlocks heap_blocks)
    : symbols_(symbols),
      listener_(listener),
      heap_blocks_(heap_blocks),
      driver_(listener),
      objects_([this](const Allocation& object, int sign) { count(object, sign); }),
      host_memory_(objects_) {}

void ProcessLedger::inherit(const ProcessLedger& parent, uint64_t fork_token) {
  facts_.inherit(parent.facts_);
  if (!parent.open_forks_.contains(fork_token)) return;
  const uint64_t fork = parent.open_forks_.at(fork_token);
  facts_.inherited_gpu = parent.first_block_serial_ < fork;
  const auto take = [&](Allocation object) {
    if (!is_plain_host_memory(object.kind) || object.serial > fork) return;
    object.inherited = true;
    object.serial = 0;
    host_memory_.create(object);
  };
  for (const auto& [key, object] : parent.host_memory_.all()) take(object);
  // Backwards, so that a mapping that was cut since comes back whole.
  const auto& released = parent.released_since_fork_;
  for (auto next = released.rbegin(); next != released.rend() && next->first > fork; ++next)
    std::for_each(next->second.begin(), next->second.end(), take);
}

void ProcessLedger::end_fork(uint64_t fork_token) {
  const auto fork = open_forks_.extract(fork_token);
  if (fork.empty()) return;
  open_fork_serials_.erase(open_fork_serials_.find(fork.mapped()));
  released_since_fork_.erase(released_since_fork_.begin(),
                             released_since_fork_.lower_bound(
                                 open_fork_serials_.empty() ? UINT64_MAX : *open_fork_serials_.begin()));
}

void ProcessLedger::apply(const Event& event) {
  ++serial_;
  facts_.apply(event, symbols_);
  if (heap_blocks_ == HeapBlocks::Ignored && is_about(ObjectKind::HeapBlock, event)) return;
  frames_.apply(event);
  if (facts_.attached) follow_baseline(event);
  apply_driver(event);
  match(
      event.body, [&](const event::Create& made) { create(made, event); },
      [&](const event::HostMap& mapping) { map(mapping, event); },
      [&](const event::Release& release) { table_of(release.kind).release(event.thread, release); },
      [&](const event::Failure& failure) { fail(failure, event); },
      [&](const event::Allocator& pool) { pools_[symbols_.text(event.name)] = pool; },
      [&](const event::PoolLimit& limit) {
        pool_limits_[{symbols_.text(event.name), gpus_.key_of(limit.gpu)}] = limit.millionths;
      },
      [&](const event::Fork& fork) {
        if (open_forks_.emplace(fork.token, serial_).second) open_fork_serials_.insert(serial_);
      },
      [&](const event::ProcessEnd&) {
        if (open_forks_.empty()) host_memory_.clear();
      },
      [&](const event::CudaDevice& device) { gpus_.describe(device, driver_.totals()); },
      [&](const event::GpuInfo& info) { gpus_.describe(info, event.name); },
      [&](const event::GpuReading& reading) { compare(reading, event.time_ns); },
      [&](const event::Resident&) { next_host_rows_.push_back(event); },
      [&](const event::HostReading& reading) { read_host(reading, event.time_ns); },
      [&](const event::Element& element) { pipeline_.name(element.id, symbols_.text(event.name)); },
      [&](const event::Backlog& backlog) { pipeline_.note(backlog); },
      [&](const event::Holder& holder) {
        holders_[{event.stack, holder.kind}] = read_holder(holder, symbols_.text(event.name));
      },
      [&](const event::Code& code) { code_.load(code, event); },
      [&](const event::KernelName& kernel) { code_.name_kernel(kernel, event.name); },
      [&](const event::Compilation& compilation) { code_.compile(compilation, event); },
      [&](const event::FirstLaunch& launch) {
        code_.launch(launch.kernel, event.stack);
        uses_.saw_context(event.thread, launch.context);
        if (launch.gpu != kNoGpu) gpus_.at(gpus_.key_of(launch.gpu)).launched = true;
      },
      [&](const event::CallBegin& call) { uses_.begin_call(event.thread, call, event.name); },
      [&](const event::CallEnd& call) { uses_.end_call(event.thread, call.context); });
}

void ProcessLedger::follow_baseline(const Event& event) {
  if (const auto* part = event.get<event::BaselinePart>())
    baseline_.set_part(gpus_.key_of(part->space), *part, event.name);
  const auto* freed = event.get<event::DriverFree>();
  bool may_have_shrunk = freed != nullptr && !driver_.knows(freed->client, freed->handle);
  if (const auto* release = event.get<event::Release>();
      release != nullptr && !is_plain_host_memory(release->kind) &&
      table_of(release->kind).find(release->kind, release->handle) == nullptr) {
    baseline_.note_old_release(released_as(release->kind), event.work);
    may_have_shrunk = !decodes_driver() && release->kind != ObjectKind::PoolBlock;
  }
  if (!may_have_shrunk) return;
  for (const auto& [key, gpu] : gpus_.all()) baseline_.unsettle(key, recorded_on(key));
}

void ProcessLedger::apply_driver(const Event& event) {
  match(
      event.body,
      [&](const event::DriverCreate& made) { add_block(event, driver_.create(made, event.stack)); },
      [&](const event::DriverCommit& commit) { add_block(event, driver_.commit(commit, event.stack)); },
      [&](const event::DriverFree& freed) {
        for (const DriverAllocation& block : driver_.free(event.thread, freed.client, freed.handle))
          uses_.block_freed(event.thread, block);
        // nvmap closes a handle that is a descriptor, inside the kernel.
        if (freed.client >= kNvmapClientBase && freed.handle < kFirstNvmapId)
          close(event.thread, freed.handle);
      },
      [&](const event::DriverFreeFailed&) { driver_.undo_free(event.thread); },
      [&](const event::DriverDuplicate& copy) { driver_.duplicate(copy); },
      [&](const event::DriverExport& exported) { driver_.export_to(exported, event.stack); },
      [&](const event::DriverImport& imported) { driver_.import_from(imported); },
      [&](const event::DescriptorClose& closed) { close(event.thread, closed.descriptor); },
      [&](const event::DescriptorCopy& copied) { copy_descriptor(copied, event); },
      [&](const event::IntegratedGpu& integrated) {
        for (DriverAllocation* block : driver_.integrate(integrated.gpu)) add_block(event, block);
      },
      [&](const event::GpuIdentity& identity) { driver_.identify(identity); });
}

void ProcessLedger::close(uint32_t thread, uint64_t descriptor) {
  objects_.release(thread, {ObjectKind::DmaBuffer, descriptor});
  host_memory_.release(thread, {ObjectKind::MemoryFile, descriptor});
  driver_.close(thread, descriptor);
}

void ProcessLedger::copy_descriptor(const event::DescriptorCopy& copied, const Event& event) {
  close(event.thread, copied.copy);
  driver_.copy_descriptor(copied.descriptor, copied.copy);
  for (const ObjectKind kind : {ObjectKind::DmaBuffer, ObjectKind::MemoryFile}) {
    if (table_of(kind).find(kind, copied.descriptor) != nullptr) create({kind, copied.copy}, event);
  }
}

void ProcessLedger::fail(const event::Failure& failure, const Event& event) {
  if (failure.of_release != 0) table_of(failure.kind).undo_release(event.thread);
  if (event.name == 0) return;  // a failed realloc or munmap, which programs expect
  FailedCalls& calls = failures_[{event.name, event.stack, failure.status}];
  calls = {failure, event.name, event.stack, calls.count + 1};
  last_failed_ = failure.of_release == 0 ? &calls : nullptr;
}

void ProcessLedger::add_block(const Event& event, DriverAllocation* block) {
  if (block == nullptr) return;
  gpus_.at(block->gpu);  // from now on it is one of the spaces
  block->work = event.work;
  first_block_serial_ = std::min(first_block_serial_, serial_);
  uses_.block_made(event.thread, *block);
  driver_.announce(*block);
}

void ProcessLedger::map(const event::HostMap& mapping, const Event& event) {
  if (heap_blocks_ == HeapBlocks::Ignored && mapping.descriptor < 0)  // it may still replace a dma-buf's
    return host_memory_.release(event.thread, {ObjectKind::HostMapping, mapping.address, mapping.bytes});
  host_memory_.create({.kind = ObjectKind::HostMapping,
                       .handle = mapping.address,
                       .bytes = mapping.bytes,
                       .gpu = kNoGpu,
                       .stack = event.stack,
                       .call = event.name,
                       .serial = serial_,
                       .work = event.work,
                       .reserved_only = mapping.reserved_only != 0,
                       .of_file = mapping.descriptor >= 0});
  driver_.map(mapping.descriptor, mapping.address);
}

void ProcessLedger::create(const event::Create& made, const Event& event) {
  if (made.kind == ObjectKind::DriverMemory) return;  // only the driver's own events make that
  if (last_failed_ != nullptr && made.kind != ObjectKind::HeapBlock) {
    last_failed_->was_retried = last_failed_->call == event.name;
    last_failed_ = nullptr;
  }
  Allocation object{.kind = made.kind,
                    .handle = made.handle,
                    .bytes = made.bytes,
                    .gpu = gpus_.key_of(made.gpu),
                    .stack = event.stack,
                    .call = event.name,
                    .context = made.context,
                    .source = made.source,
                    .weight = sample_weight(made.bytes, made.sample_interval),
                    .serial = serial_,
                    .work = event.work};
  if (made.kind == ObjectKind::Module || made.kind == ObjectKind::Library) {
    code_.module_made(made);
    object.code_owner = facts_.library_at(made.source);
  }
  if (made.kind == ObjectKind::HeapBlock) object.code_owner = uses_.code_being_loaded(event.thread);
  if (made.kind == ObjectKind::PoolBlock) {
    object.pool = event.name;
    objects_.claim_parent(pools_[symbols_.text(event.name)].draws_from, object);
  }
  // A buffer library needs no CUDA context, and so names no GPU.
  if ((is_interop(made.kind) || is_of_other_api(made.kind)) && made.gpu == kNoGpu &&
      driver_.totals().size() == 1)
    object.gpu = driver_.totals().begin()->first;
  uses_.object_made(event.thread, made, event.name);
  table_of(made.kind).create(object);
}

void ProcessLedger::count(const Allocation& object, int sign) {
  listener_(object, sign);
  if (object.kind == ObjectKind::HostMapping && sign < 0) driver_.unmap(object.handle);
  if (sign < 0 && !open_forks_.empty() && object.serial < *open_fork_serials_.rbegin())
    released_since_fork_[serial_].push_back(object);
  if (object.gpu == kNoGpu) return;
  Gpu& gpu = gpus_.at(object.gpu);
  gpu.object_count += sign;
  if (occupies_the_gpu(object)) gpu.object_bytes += sign * object.bytes;
  if (object.kind == ObjectKind::PoolBlock) gpu.pooled_bytes += sign * object.bytes;
  gpu.most_pooled_bytes = std::max(gpu.most_pooled_bytes, gpu.pooled_bytes);
  if (object.kind == ObjectKind::PoolBlock) return;
  Population& population = populations_[{object.gpu, object.kind}];
  population.now += sign;
  population.most = std::max(population.most, population.now);
}

void ProcessLedger::compare(const event::GpuReading& reading, uint64_t time_ns) {
  const uint64_t key = gpus_.key_of(reading.gpu);
  Gpu& gpu = gpus_.at(key);
  ++gpu.readings;
  gpu.others_bytes = reading.others_bytes;
  gpu.beyond_objects = static_cast<int64_t>(reading.bytes - gpu.object_bytes);
  if (facts_.attached) {
    baseline_.read_meter(key, reading.bytes, recorded_on(key));
    driver_.assume_gpu(baseline_.main_gpu());
  }
  // nvmap's table also has the process's own pages that it pinned.
  const uint64_t bytes =
      reading.bytes - (is_nvmap(key) ? std::min(reading.bytes, driver_.own_page_bytes()) : 0);
  MeterComparison comparison{bytes, recorded_on(key) + baseline_on(key), time_ns};
  if (!facts_.decoded_as.empty() && !facts_.attached && decodes_driver(key) && !is_nvmap(key) &&
      comparison.difference() > MeterComparison::kToleranceBytes) {
    refutation_ = comparison;
    comparison.ledger_bytes = gpu.object_bytes;
    gpu.worst.reset();
  }
  if (!gpu.worst || std::pair(comparison.difference(), comparison.meter_bytes) >
                        std::pair(gpu.worst->difference(), gpu.worst->meter_bytes)) {
    gpu.worst = comparison;
  }
}

void ProcessLedger::read_host(const event::HostReading& reading, uint64_t time_ns) {
  if (!host_) host_.emplace();
  host_->reading = reading;
  host_->time_ns = time_ns;
  for (const Event& changed : std::exchange(next_host_rows_, {})) {
    const event::Resident& row = *changed.get<event::Resident>();
    const auto entry = host_->rows.try_emplace({row.kind, changed.stack, changed.name}).first;
    host_->totals[row.kind] += row.bytes - std::exchange(entry->second, row).bytes;
    if (row.is_empty()) host_->rows.erase(entry);
  }
  code_.read_free_heap(time_ns, host_->bytes_of(ResidentKind::FreeHeap));
}

uint64_t ProcessLedger::recorded_on(uint64_t gpu) const {
  if (decodes_driver(gpu)) return driver_.totals().contains(gpu) ? driver_.totals().at(gpu) : 0;
  return gpus_.all().contains(gpu) ? gpus_.all().at(gpu).object_bytes : 0;
}

uint64_t ProcessLedger::total_on(uint64_t space) const {
  if (space == kHost) return host_ ? host_->reading.resident_bytes : 0;
  if (facts_.attached) {
    const auto bytes = static_cast<int64_t>(recorded_on(space) + baseline_on(space));
    return std::max<int64_t>(bytes + baseline_.unexplained_on(space), 0);
  }
  if (decodes_driver(space)) return recorded_on(space);
  const auto found = gpus_.all().find(space);
  if (found == gpus_.all().end()) return 0;
  return found->second.object_bytes + std::max<int64_t>(found->second.beyond_objects, 0);
}

bool ProcessLedger::decodes_driver() const {
  if (facts_.attached && facts_.undecoded_driver.empty()) return true;
  return std::ranges::any_of(driver_.totals(),
                             [&](const auto& total) { return decodes_driver(total.first); });
}

std::vector<uint64_t> ProcessLedger::integrated_gpus() const {
  std::vector<uint64_t> keys;
  for (const auto& [key, gpu] : gpus_.all()) {
    if (driver_.is_integrated(key)) keys.push_back(key);
  }
  return keys;
}

uint64_t ProcessLedger::unified_total() const {
  const std::vector<uint64_t> gpus = integrated_gpus();
  if (gpus.empty() || !host_) return 0;
  uint64_t bytes = total_on(kHost) - std::min(total_on(kHost), host_->bytes_of(ResidentKind::DmaBuffer));
  for (const uint64_t gpu : gpus) bytes += total_on(gpu);
  return bytes;
}

uint64_t ProcessLedger::capacity_of(uint64_t space) const {
  if (space == kHost || driver_.is_integrated(space)) return facts_.host ? facts_.host->limit_bytes : 0;
  const GpuTable::Model* model = gpus_.model_of(space);
  return model == nullptr ? 0 : model->info.total_bytes;
}

uint64_t ProcessLedger::limit_of(std::string_view pool, uint64_t gpu) const {
  constexpr uint64_t kWhole = 1'000'000;
  const auto limit = pool_limits_.find({pool, gpu});
  return limit == pool_limits_.end() || limit->second >= kWhole ? 0
                                                                : capacity_of(gpu) * limit->second / kWhole;
}

uint64_t ProcessLedger::most_alive(uint64_t gpu, ObjectKind kind) const {
  const auto found = populations_.find({gpu, kind});
  return found == populations_.end() ? 0 : found->second.most;
}

}  // namespace vramwhy
