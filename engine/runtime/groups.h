// Applying an op to groups, member by member.
#pragma once

#include <cstdint>
#include <functional>

#include "engine/runtime/workspace.h"

namespace tensorhold {

/// What an op does with the value that its output has.
enum class OutputUse : std::uint8_t {
  /// Members of an output group that the inputs lack are erased.
  kReplace,
  /// An output group that exists must have the members of the inputs.
  kUpdate,
};

/// Calls `plan` with `call` itself if its operands are arrays, or once for each member if they are
/// groups.
void for_each_member(Transaction& transaction, const Call& call, OutputUse use,
                     const std::function<void(const Call&)>& plan);

}  // namespace tensorhold
