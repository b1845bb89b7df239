#include "engine/runtime/spiller.h"

#include <algorithm>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "engine/ops/op_table.h"
#include "engine/runtime/sweep.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {
namespace {

/// Finding the coldest arrays means looking at all, so a spill frees at least this part of a GPU.
constexpr std::size_t kLeastPartToFree = 16;

/// The stored arrays and groups whose values a request may compute on with a GPU.
NameSet operands_of(const Request& request, const Machine& machine) {
  const NameSet temporaries(request.temporaries);
  std::vector<std::string> names;
  const auto add = [&](const std::string* name) {
    if (name != nullptr && !temporaries.contains(*name)) names.push_back(*name);
  };
  for (const Op& op : request.ops) {
    const OpDefinition& definition = find_op(op.name);
    if (std::holds_alternative<StoreOp>(definition.kind) || op.device == machine.name(kHostId))
      continue;
    for (const Operand& input : op.inputs) add(input.name());
    for (const Operand& output : op.outputs) {
      if (!output.view().empty() || updates_outputs(definition)) add(output.name());
    }
  }
  return NameSet(std::move(names));
}

}  // namespace

Spiller::Spiller(Machine& machine, Store& store, NameLocks& locks)
    : machine_(machine), store_(store), locks_(locks) {
  for (DeviceId gpu = kFirstGpu; gpu < machine.device_count(); ++gpu) {
    machine.memory(gpu).on_shortage([this, gpu](std::size_t size) { return make_room(gpu, size); });
  }
}

Spiller::~Spiller() {
  for (DeviceId gpu = kFirstGpu; gpu < machine_.device_count(); ++gpu) {
    machine_.memory(gpu).on_shortage(nullptr);
  }
}

bool Spiller::make_room(DeviceId gpu, std::size_t size) {
  const MemoryPool& memory = machine_.memory(gpu);
  const auto missing_for = [&](std::size_t room) { return room - std::min(room, memory.room()); };
  const std::scoped_lock lock(mutex_);
  if (missing_for(size) == 0) return true;
  if (missing_for(size) > machine_.memory(kHostId).room()) return false;

  const std::vector<Store::Resident> coldest = store_.coldest_on(gpu);
  std::size_t movable = 0;
  for (const Store::Resident& resident : coldest) movable += resident.size_bytes;
  const std::size_t wanted = std::max(size, memory.limit() / kLeastPartToFree);
  for (auto next = coldest.begin(); missing_for(size) > 0;) {
    if (missing_for(size) > movable) return false;
    std::vector<std::string> names;
    for (std::size_t taken = 0; next != coldest.end() && taken < missing_for(wanted); ++next) {
      names.push_back(next->name);
      taken += next->size_bytes;
      movable -= next->size_bytes;
    }
    move(locks_.seize(std::move(names))->writes.names(), gpu, Placement::spilled_from(gpu));
  }
  return true;
}

void Spiller::recall(const Request& request, const Claims& claims) {
  if (!machine_.has_spilled_arrays()) return;
  struct Homecoming {
    std::vector<std::string> spilled;
    std::size_t spilled_bytes = 0;
    std::size_t operand_bytes = 0;
  };
  std::map<DeviceId, Homecoming> by_gpu;
  const NameSet operands = operands_of(request, machine_);
  for (const std::string& operand : operands.names()) {
    for (const auto [name, stored] : store_.members(operand)) {
      Homecoming& homecoming = by_gpu[stored->array.buffer->home()];
      homecoming.operand_bytes += stored->array.type.size_bytes();
      if (!stored->array.buffer->spilled_from) continue;
      homecoming.spilled.emplace_back(name);
      homecoming.spilled_bytes += stored->array.type.size_bytes();
    }
  }
  for (auto& [gpu, homecoming] : by_gpu) {
    MemoryPool& memory = machine_.memory(gpu);
    if (homecoming.spilled.empty() || homecoming.operand_bytes > memory.limit()) continue;
    const NameLocks::Lock lock = locks_.seize(std::move(homecoming.spilled), &claims);
    if (!lock->writes.names().empty() && memory.make_room(homecoming.spilled_bytes)) {
      move(lock->writes.names(), kHostId, Placement::on(gpu));
    }
  }
}

void Spiller::move(std::span<const std::string> names, DeviceId from, Placement to) {
  Transaction transaction(store_);
  Schedule schedule(machine_);
  RouteLog unreported;
  std::size_t moved_bytes = 0;
  for (const std::string& name : names) {
    const StoredArray* stored = transaction.find(name);
    if (stored == nullptr || stored->array.device() != from || stored->array.buffer->damaged)
      continue;
    const DeviceArray& array = stored->array;
    try {
      DeviceArray moved = allocate(machine_, array.type, to);
      schedule.retain(moved.buffer);
      schedule_copy(schedule, {from, array.data()}, {moved.device(), moved.data()},
                    array.type.size_bytes(), unreported);
      moved_bytes += array.type.size_bytes();
      transaction.relocate(name, std::move(moved));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kResourceExhausted) throw;
    }
  }
  Store::Changes changes = transaction.take_changes();
  schedule.run();
  store_.commit(std::move(changes));
  machine_.activity().record_spill(from != kHostId, moved_bytes);
}

}  // namespace tensorhold
