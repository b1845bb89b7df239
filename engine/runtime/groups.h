// Applying an op to groups, member by member.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engine/runtime/workspace.h"

namespace tensorhold {

/// What an op does with the value that its output has.
enum class OutputUse : std::uint8_t {
  /// Members of an output group that the inputs lack are erased.
  kReplace,
  /// An output group that exists must have the members of the inputs.
  kUpdate,
};

bool names_group(const Operand& operand);

/// The same view of one member of a group.
Operand member_of(const Operand& group, const std::string& member);

/// Refuses a call that has groups and anything else.
void check_not_mixed(const Call& call);

/// Calls `plan` with `call` itself if it has no groups, or else once for each member. Inputs that
/// are not groups serve every member.
void for_each_member(Transaction& transaction, const Call& call, OutputUse use,
                     const std::function<void(const Call&)>& plan);

}  // namespace tensorhold
