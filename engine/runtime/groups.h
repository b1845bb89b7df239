// Applying an op to groups, member by member.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "engine/core/error.h"
#include "engine/core/name.h"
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
Operand member_of(const Operand& group, std::string_view member);

/// Refuses a call that has groups and anything else.
void check_not_mixed(const Call& call);

/// Whether a call applies to the members of groups. Refuses outputs that do not suit that.
bool has_members(const Call& call);

/// The operands of a call, for one member of its groups.
struct MemberOperands {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;

  Call call_like(const Call& whole) const {
    return {inputs, outputs, whole.attributes, whole.placement, whole.log};
  }
};

/// The members that the groups of such a call share.
class Members {
 public:
  /// Refuses groups that do not match, and takes other members from the outputs that are replaced.
  /// Of the inputs it compares only the sizes, so that work can start sooner.
  Members(Transaction& transaction, const Call& call, OutputUse use);

  /// Refuses inputs whose members have other names. No plan is complete without this.
  void check_names() const;

  std::size_t size() const { return names_.size(); }

  /// Without the name of a group.
  std::string_view name(std::size_t member) const { return names_[member].name; }

  /// For an input that is a group. Valid until that member is planned.
  const StoredArray* array(std::size_t input, std::size_t member) const {
    return inputs_[input][member].stored;
  }

  /// Calls `step`, and names the member in any error.
  template <class Step>
  void attempt(std::size_t member, const Step& step) const {
    try {
      step();
    } catch (const Error& error) {
      throw error.within("member " + quote(name(member)));
    }
  }

  MemberOperands operands(std::size_t member) const;

  /// Calls `plan` with the call for one member.
  void plan(std::size_t member, const std::function<void(const Call&)>& plan) const;

 private:
  Call call_;
  /// The group that the others are compared with.
  const std::string* first_ = nullptr;
  std::vector<NamedArray> names_;
  std::vector<std::vector<NamedArray>> inputs_;
};

/// Calls `plan` with `call` itself if it has no groups, or else once for each member. Inputs that
/// are not groups serve every member.
void for_each_member(Transaction& transaction, const Call& call, OutputUse use,
                     const std::function<void(const Call&)>& plan);

}  // namespace tensorhold
