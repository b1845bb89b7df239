#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/core/request.h"
#include "engine/runtime/array_view.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/route_log.h"
#include "engine/runtime/schedule.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

/// One application of an op: to its own operands, or to one member of each of its groups.
struct Call {
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  const Attributes& attributes;
  /// The device that the op names, if it does.
  Placement placement;
  RouteLog& log;
};

/// The liberties that a plan may take.
struct Policy {
  /// Whether a result may be written over the stored value that it replaces.
  bool overwrites = true;
  /// Whether GPUs may work on ops that name no device.
  bool uses_gpus = true;
  /// Whether the op that is being planned names one.
  bool names_device = false;
};

/// Whether a result may take the buffer that its name has.
enum class Reuse : std::uint8_t { kNever, kIfFree };

/// What the planner of an op works with: it takes operands from the transaction, binds results to
/// names there, and adds the commands that will compute them to the schedule.
class Workspace {
 public:
  Workspace(Machine& machine, const Store& store, NameSet temporaries, Policy policy)
      : transaction_(store, std::move(temporaries)), schedule_(machine), policy_(policy) {}

  Machine& machine() const { return schedule_.machine(); }
  Transaction& transaction() { return transaction_; }
  Schedule& schedule() { return schedule_; }
  Policy& policy() { return policy_; }

  /// Whether work or results went to the host for lack of room on a GPU.
  bool has_fallen_back() const { return has_fallen_back_ || !policy_.uses_gpus; }

  /// The device that an op names, or else the one that holds the most of its bytes. If none holds
  /// any, it is where the first output is, or else the roomiest.
  DeviceId choose_worker(const Call& call, std::span<const std::size_t> held_by_device);

  /// A new array, kept alive for the schedule. On the host it belongs where the buffer that it
  /// replaces did: there, or on the GPU that it was spilled from.
  DeviceArray new_array(const ArrayType& type, Placement placement,
                        const Buffer* replaced = nullptr);

  /// A new array on the host that holds a value from now on.
  DeviceArray constant(const Array& value);

  /// Lets new arrays take the memory of earlier ones that no name has any more. No view of those
  /// may still be in use.
  void recycle();

  ArrayView scratch(const ArrayType& type, DeviceId device) {
    return ArrayView::of(new_array(type, Placement::on(device)));
  }

  /// Binds a name to an array for commands to fill. With kIfFree that is the array it had, if this
  /// is of the same type, in the right place, and free to be overwritten.
  ArrayView output(Transaction::Slot& slot, const ArrayType& type, Placement placement,
                   Reuse reuse);

  /// Gives `name` a new version with the value that it has, for commands to change. It is copied
  /// only if it is not free to be overwritten: by default to its own device, if that has room.
  ArrayView update(std::string_view name, Placement placement = {});

  /// The buffer that `name` has, or null.
  const Buffer* buffer_of(std::string_view name);

 private:
  Placement settle(Placement placement, const Buffer* replaced) const;

  Transaction transaction_;
  Schedule schedule_;
  Policy policy_;
  /// The buffers made here that are large enough to be worth recycling.
  std::vector<std::shared_ptr<Buffer>> in_use_;
  /// By device, home and size.
  std::multimap<std::tuple<DeviceId, DeviceId, std::size_t>, std::shared_ptr<Buffer>> spare_;
  /// Set once a spill has failed to make room. Each try looks at all the stored arrays.
  bool is_crowded_ = false;
  bool has_fallen_back_ = false;
};

/// Binds names before the first op of a request, each time that the request is planned.
using Prelude = std::function<void(Workspace&)>;

}  // namespace tensorhold
