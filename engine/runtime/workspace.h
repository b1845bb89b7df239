#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/core/request.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/route_log.h"
#include "engine/runtime/schedule.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

/// Whether a result may be written over the stored value that it replaces.
enum class Overwriting : std::uint8_t { kAllowed, kForbidden };

/// What the planner of an op works with: it takes operands from here, binds results to names in the
/// transaction, and adds the commands that will compute them to the schedule.
class Workspace {
 public:
  Workspace(Machine& machine, const Store& store, NameSet temporaries, Overwriting overwriting)
      : transaction_(store, std::move(temporaries)),
        schedule_(machine),
        overwriting_(overwriting) {}

  Machine& machine() const { return schedule_.machine(); }
  Transaction& transaction() { return transaction_; }
  Schedule& schedule() { return schedule_; }

  /// The array that an operand stands for, kept alive for the schedule.
  DeviceArray input(const Operand& operand);

  /// A new array, kept alive for the schedule.
  DeviceArray scratch(const ArrayType& type, Placement placement);

  /// Binds `name` to an array for commands to fill. That is the array it had, if this is of the
  /// same type, in the right place, and free to be overwritten; so a command must read each element
  /// of the old value before it writes that element.
  DeviceArray output(std::string_view name, const ArrayType& type, Placement placement);

 private:
  bool can_reuse(std::string_view name, const ArrayType& type, Placement placement);

  Transaction transaction_;
  Schedule schedule_;
  Overwriting overwriting_;
};

/// One application of an op: to its own operands, or to one member of each of its groups.
struct Call {
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  const Attributes& attributes;
  /// The device that the op names, if it does.
  Placement placement;
  RouteLog& log;
};

}  // namespace tensorhold
