#include "engine/runtime/group_sweep.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

namespace tensorhold {
namespace {

/// About what a GPU moves while the host plans one array of an operand.
constexpr std::size_t kBytesWhilePlanning = 384 * kKiB;

/// Fewer arrays are planned in less time than a launch takes.
constexpr std::size_t kMinArraysForHeadStart = 256;

}  // namespace

GroupSweep::GroupSweep(Workspace& workspace, const Call& call, const Members& members,
                       Combiner& combiner)
    : workspace_(workspace),
      call_(call),
      members_(members),
      combiner_(combiner),
      batchers_(workspace.machine().device_count()),
      held_(batchers_.size()) {}

std::vector<std::size_t> GroupSweep::plan() {
  std::vector<bool> is_planned(members_.size());
  const bool is_suited = suits();
  if (const auto head = is_suited ? choose_head_start() : std::vector<std::size_t>();
      !head.empty()) {
    // The op may yet be refused, so these get new buffers. The first few go ahead of the others.
    const bool overwrites = std::exchange(workspace_.policy().overwrites, false);
    for (std::size_t i = 0; i < head.size(); ++i) {
      is_planned[head[i]] = try_add(head[i]);
      if (i != head.size() / 4 && i + 1 != head.size()) continue;
      flush();
      workspace_.schedule().start();
    }
    workspace_.policy().overwrites = overwrites;
  }
  members_.check_names();
  for (std::size_t member = 0; is_suited && member < members_.size(); ++member) {
    is_planned[member] = is_planned[member] || try_add(member);
  }
  flush();
  std::vector<std::size_t> left;
  for (std::size_t member = 0; member < members_.size(); ++member) {
    if (!is_planned[member]) left.push_back(member);
  }
  return left;
}

bool GroupSweep::suits() const {
  const auto is_whole = [](const Operand& operand) { return operand.view().empty(); };
  if (!workspace_.policy().uses_gpus || !std::ranges::all_of(call_.inputs, is_whole) ||
      !std::ranges::all_of(call_.outputs, is_whole)) {
    return false;
  }
  if (!combiner_.propagates()) return true;
  std::set<std::string_view> written;
  const auto is_new = [&](const Operand& operand) {
    return written.insert(*operand.name()).second;
  };
  return std::ranges::all_of(call_.inputs, is_new) && std::ranges::all_of(call_.outputs, is_new);
}

/// A few large members, which keep a GPU busy while the others are planned.
std::vector<std::size_t> GroupSweep::choose_head_start() const {
  const DeviceId gpu = members_.array(0, 0)->array.device();
  if (gpu == kHostId || combiner_.propagates() || !workspace_.schedule().can_start() ||
      members_.size() * (call_.inputs.size() + 1) < kMinArraysForHeadStart) {
    return {};
  }
  for (std::size_t input = 1; input < call_.inputs.size(); ++input) {
    if (members_.array(input, 0)->array.device() != gpu) return {};
  }
  const auto size_of_member = [&](std::size_t member) {
    return members_.array(0, member)->array.type.size_bytes();
  };
  std::size_t total = 0;
  for (std::size_t member = 0; member < members_.size(); ++member) total += size_of_member(member);
  // A sum can be 8 times as wide as its inputs.
  const MemoryPool& memory = workspace_.machine().memory(gpu);
  if (total > memory.room() / 8) return {};

  const std::size_t wanted = std::min(total / 2, members_.size() * kBytesWhilePlanning);
  std::vector<std::size_t> head;
  for (std::size_t member = 0, taken = 0; member < members_.size() && taken < wanted; ++member) {
    if (size_of_member(member) / 2 < total / members_.size()) continue;
    head.push_back(member);
    taken += size_of_member(member);
  }
  return head;
}

bool GroupSweep::try_add(std::size_t member) {
  const ArrayType& type = members_.array(0, member)->array.type;
  if (type.element_count() == 0) return false;
  sources_.clear();
  results_.clear();
  std::ranges::fill(held_, 0);
  for (std::size_t input = 0; input < call_.inputs.size(); ++input) {
    const DeviceArray& array = members_.array(input, member)->array;
    if (array.type != type || !add_source(array)) return false;
  }

  const auto slot_in = [&](const Operand& group) -> Transaction::Slot& {
    return workspace_.transaction().slot(*member_of(group, members_.name(member)).name());
  };
  Transaction::Slot* output = call_.outputs.empty() ? nullptr : &slot_in(call_.outputs.front());
  const DeviceArray* base = combiner_.accumulates() && output != nullptr && output->stored
                                ? &output->stored->array
                                : nullptr;
  if (base != nullptr && (base->type.shape() != type.shape() || !add_source(*base))) return false;

  const std::optional<DeviceId> named = call_.placement.device;
  if ((named && held_[*named] == 0) || !are_linked()) return false;
  const SumFormula* formula = nullptr;
  members_.attempt(member, [&] {
    formula = &combiner_.formula(
        type.dtype(), base != nullptr ? std::optional(base->type.dtype()) : std::nullopt);
  });

  // Binding a result may replace the array that `type` belongs to.
  const ArrayType result(formula->rule.output, type.shape());
  const DeviceId home = named.value_or(home_of(held_));
  for (std::size_t input = 0; combiner_.propagates() && input < call_.inputs.size(); ++input) {
    add_result(slot_in(call_.inputs[input]), result, sources_[input].device);
  }
  if (output != nullptr) add_result(*output, result, base != nullptr ? base->device() : home);

  add_shares(*formula, result.element_count(), home);
  return true;
}

void GroupSweep::add_shares(const SumFormula& formula, std::size_t count, DeviceId home) {
  if (call_.placement.device || std::cmp_equal(std::ranges::count(held_, 0), held_.size() - 1)) {
    return add_share(formula, {home, 0, count});
  }
  const std::size_t least = workspace_.machine().options().min_share_elements;
  for (const Share& share : divide_among_gpus(count, held_, home, least)) add_share(formula, share);
}

bool GroupSweep::add_source(const DeviceArray& array) {
  sources_.push_back({array.device(), array.data(), size_of(array.type.dtype())});
  held_[array.device()] += sources_.back().element_size;
  return !array.buffer->damaged;
}

bool GroupSweep::are_linked() const {
  const Topology& topology = workspace_.machine().topology();
  for (DeviceId worker = 0; worker < held_.size(); ++worker) {
    for (DeviceId holder = 0; held_[worker] > 0 && holder < held_.size(); ++holder) {
      if (held_[holder] > 0 && topology.path(worker, holder) == Path::kStaged) return false;
    }
  }
  return true;
}

void GroupSweep::add_result(Transaction::Slot& slot, const ArrayType& type, DeviceId device) {
  const ArrayView result = workspace_.output(slot, type, Placement::on(device), Reuse::kIfFree);
  results_.push_back({device, result.data(), size_of(type.dtype())});
}

void GroupSweep::add_share(const SumFormula& formula, const Share& share) {
  const auto locate = [&](const auto& regions, auto& addresses) {
    addresses.clear();
    for (const auto& region : regions) {
      addresses.push_back(region.at(share.begin));
      if (region.device == share.worker) continue;
      call_.log.add(share.worker, Path::kPeer, (share.end - share.begin) * region.element_size);
    }
  };
  locate(sources_, read_);
  locate(results_, written_);
  batchers_[share.worker].add(combiner_.command(formula, share.end - share.begin, read_, written_));
}

void GroupSweep::flush() {
  workspace_.schedule().barrier();
  for (DeviceId worker = 0; worker < batchers_.size(); ++worker) {
    std::vector<Command> commands;
    batchers_[worker].move_to(commands);
    if (!commands.empty()) call_.log.add(worker, Path::kLocal, 0);
    for (Command& command : commands) workspace_.schedule().add({worker}, std::move(command));
  }
}

}  // namespace tensorhold
