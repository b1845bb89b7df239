#include "engine/cluster/share.h"

#include <algorithm>
#include <utility>

#include "engine/cluster/moves.h"
#include "engine/cluster/sums.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/layout.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/views.h"

namespace tensorhold {
namespace {

void clear_all(Machine& machine, std::span<const DeviceArray> arrays) {
  Schedule schedule(machine);
  for (const DeviceArray& array : arrays) fill_with_zeros(schedule, ArrayView::of(array));
  schedule.run();
}

}  // namespace

CollectiveShare::CollectiveShare(Machine& machine, const Store& store, const Council& council,
                                 const Collective& collective)
    : machine_(machine), council_(council), collective_(collective), transaction_(store) {
  Roster own;
  const std::string theirs = council.hear(collective.source, [&] {
    machine.watchdog().check();
    if (has_inputs()) own = open_inputs();
    return is_source() ? encode_roster(own) : std::string();
  });
  council.agree([&] {
    roster_ = is_source() ? own : decode_roster(theirs);
    // The source compares too, which checks the axis of a concat.
    if (!own.empty()) check_alike(collective, own, roster_, council.name_of(collective.source));
  });
  if (collective.kind == Collective::Kind::kConcat) extents_ = poll_extents();
}

/// A server that has no weight in a sum need have no arrays.
bool CollectiveShare::has_inputs() {
  if (is_source()) return true;
  return !is_broadcast() && (collective_.weights[council_.seat().rank] != 0 ||
                             !transaction_.expand(collective_.input).empty());
}

Roster CollectiveShare::open_inputs() {
  Roster roster;
  for (const std::string& name : transaction_.expand_existing(collective_.input)) {
    const DeviceArray& input = inputs_.emplace_back(transaction_.read(name).array);
    roster.push_back({name.substr(collective_.input.size()), input.type});
  }
  return roster;
}

std::vector<std::int64_t> CollectiveShare::poll_extents() const {
  std::vector<std::int64_t> own;
  for (const DeviceArray& input : inputs_) {
    const Shape& shape = input.type.shape();
    own.push_back(shape[check_axis(collective_.axis, shape.size())]);
  }
  return council_.poll(std::span<const std::int64_t>(own));
}

DeviceId CollectiveShare::home() const {
  if (inputs_.empty()) return roomiest_device(machine_);
  std::vector<std::size_t> held(machine_.device_count());
  for (const DeviceArray& input : inputs_)
    held[input.buffer->home()] += std::max<std::size_t>(input.type.size_bytes(), 1);
  return home_of(held);
}

void CollectiveShare::prepare(DeviceId device, std::size_t bucket_bytes) {
  council_.agree([&] {
    exchange_ = std::make_unique<Exchange>(machine_, device, plan({council_.seat(), bucket_bytes}));
    if (!results_.empty()) bind_results();
    changes_ = std::make_unique<Store::Changes>(transaction_.take_changes());
  });
}

/// It goes where this server has that input, if it does.
DeviceArray CollectiveShare::new_result(const std::string& member, const ArrayType& type) {
  check_array_name(collective_.output + member);
  Placement placement;
  if (const StoredArray* input = transaction_.find(collective_.input + member)) {
    const DeviceId home = input->array.buffer->home();
    placement = {home, home == kHostId};
  }
  return results_.emplace_back(allocate(machine_, type, placement));
}

std::vector<Round> CollectiveShare::plan(Cutting cutting) {
  if (collective_.kind == Collective::Kind::kConcat) return plan_joints(cutting);
  if (!is_broadcast() || !is_source() || !collective_.is_in_place()) {
    for (const ArraySpec& member : roster_) new_result(member.name, member.type);
  }
  if (is_broadcast()) return plan_broadcast(cutting, collective_.source, inputs_, results_);
  if (inputs_.empty()) {
    // Each round reads its elements before it writes them.
    clear_all(machine_, results_);
    inputs_ = results_;
  }
  return plan_sums(collective_, cutting, inputs_, results_);
}

std::vector<Round> CollectiveShare::plan_joints(Cutting cutting) {
  std::vector<Joint> joints;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Shape shape = inputs_[i].type.shape();
    const std::size_t axis = check_axis(collective_.axis, shape.size());
    std::vector<std::int64_t> extents;
    shape[axis] = 0;
    for (std::size_t at = i; at < extents_.size(); at += inputs_.size()) {
      if (__builtin_add_overflow(shape[axis], extents.emplace_back(extents_[at]), &shape[axis]))
        reject("the result has more elements than 64 bits can count");
    }
    DeviceArray result = new_result(roster_[i].name, {inputs_[i].type.dtype(), shape});
    joints.push_back({inputs_[i], std::move(result), axis, std::move(extents)});
  }
  return plan_concat(machine_, cutting, joints);
}

/// The output is replaced whole, but an array that changes in place keeps its lifetime.
void CollectiveShare::bind_results() {
  const std::string& output = collective_.output;
  for (const std::string& name : transaction_.expand(output)) {
    const bool stays =
        std::ranges::binary_search(roster_, name.substr(output.size()), {}, &ArraySpec::name);
    if (!stays || !collective_.is_in_place()) transaction_.erase(name);
  }
  for (std::size_t i = 0; i < results_.size(); ++i)
    transaction_.slot(output + roster_[i].name).replace(results_[i]);
}

Store::Changes CollectiveShare::run(Communicator& communicator) {
  exchange_->run(communicator, council_.patience());
  council_.agree([this] { machine_.watchdog().check(); });
  return std::move(*changes_);
}

}  // namespace tensorhold
