#include "engine/runtime/groups.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// A group's members, by their names without the group's own.
std::vector<NamedArray> members_of(const Transaction& transaction, const std::string& group) {
  std::vector<NamedArray> members = transaction.members(group);
  for (NamedArray& member : members) member.name.remove_prefix(group.size());
  return members;
}

/// Refuses groups whose members differ.
void check_alike(const std::string& group, std::span<const NamedArray> members,
                 const std::string& other_group, std::span<const NamedArray> other_members) {
  const auto [own, other] =
      std::ranges::mismatch(members, other_members, {}, &NamedArray::name, &NamedArray::name);
  if (own == members.end() && other == other_members.end()) return;
  const bool lacks =
      own == members.end() || (other != other_members.end() && other->name < own->name);
  reject("group {} has no member {}, which {} has", quote(lacks ? group : other_group),
         quote(lacks ? other->name : own->name), quote(lacks ? other_group : group));
}

/// A member of one group would also be a member of the other, under a different name.
void check_not_nested(const Call& call) {
  std::vector<std::string_view> groups;
  for (const auto operands : {call.inputs, call.outputs}) {
    for (const Operand& operand : operands) {
      if (names_group(operand)) groups.emplace_back(*operand.name());
    }
  }
  std::ranges::sort(groups);
  for (std::size_t i = 1; i < groups.size(); ++i) check_not_inside(groups[i - 1], groups[i]);
}

/// The op would change such an input between one member and the next.
void check_arrays_stay(const Call& call) {
  for (const Operand& input : call.inputs) {
    if (input.name() == nullptr || names_group(input)) continue;
    for (const Operand& output : call.outputs) {
      if (covers(*output.name(), *input.name())) {
        reject("input {} serves every member, so it must not lie in the output {}",
               quote(*input.name()), quote(*output.name()));
      }
    }
  }
}

/// Erases the members of an output that the inputs lack.
void erase_others(Transaction& transaction, const std::string& group,
                  std::span<const NamedArray> kept) {
  std::vector<NamedArray> others;
  std::ranges::set_difference(members_of(transaction, group), kept, std::back_inserter(others), {},
                              &NamedArray::name, &NamedArray::name);
  for (const NamedArray& other : others) transaction.erase(group + std::string(other.name));
}

std::vector<Operand> select_member(std::span<const Operand> given, std::string_view member) {
  std::vector<Operand> operands;
  operands.reserve(given.size());
  for (const Operand& operand : given) {
    operands.push_back(names_group(operand) ? member_of(operand, member) : operand);
  }
  return operands;
}

std::size_t count_groups(std::span<const Operand> operands) {
  return std::ranges::count_if(operands, names_group);
}

}  // namespace

bool names_group(const Operand& operand) {
  return operand.name() != nullptr && is_group(*operand.name());
}

Operand member_of(const Operand& group, std::string_view member) {
  std::string name;
  name.reserve(group.name()->size() + member.size());
  name.append(*group.name()).append(member);
  if (name.size() > kMaxNameBytes) check_name(name);
  return Operand(std::move(name)).with_view(group.view());
}

void check_not_mixed(const Call& call) {
  const std::size_t groups = count_groups(call.inputs) + count_groups(call.outputs);
  if (groups != 0 && groups != call.inputs.size() + call.outputs.size()) {
    reject("mixes groups with arrays; if one operand ends in '/', all must");
  }
}

bool has_members(const Call& call) {
  const auto is_view_of_group = [](const Operand& output) {
    return names_group(output) && !output.view().empty();
  };
  const bool has_groups =
      count_groups(call.inputs) > 0 || std::ranges::any_of(call.outputs, is_view_of_group);
  if (count_groups(call.outputs) != (has_groups ? call.outputs.size() : 0)) {
    reject("mixes groups with arrays; its outputs must end in '/' just when an input does");
  }
  return has_groups;
}

Members::Members(Transaction& transaction, const Call& call, OutputUse use) : call_(call) {
  check_not_nested(call);
  check_arrays_stay(call);
  const auto leader = std::ranges::find_if(call.inputs, names_group);
  const std::string& first = *(leader != call.inputs.end() ? *leader : call.outputs.front()).name();
  first_ = &first;
  names_ = members_of(transaction, first);
  if (names_.empty()) fail_missing(first);
  transaction.count_members(names_.size());

  inputs_.reserve(call.inputs.size());
  for (const Operand& input : call.inputs) {
    std::vector<NamedArray>& own = inputs_.emplace_back();
    if (!names_group(input)) continue;
    const bool is_leader = &input == std::to_address(leader);
    own = is_leader ? names_ : members_of(transaction, *input.name());
    if (own.empty()) fail_missing(*input.name());
    if (own.size() != size()) check_alike(*input.name(), own, first, names_);
  }
  for (const Operand& output : call.outputs) {
    if (use == OutputUse::kReplace && output.view().empty()) {
      erase_others(transaction, *output.name(), names_);
    } else if (const auto own = members_of(transaction, *output.name()); !own.empty()) {
      check_alike(*output.name(), own, first, names_);
    }
  }
}

void Members::check_names() const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (names_group(call_.inputs[i]))
      check_alike(*call_.inputs[i].name(), inputs_[i], *first_, names_);
  }
}

MemberOperands Members::operands(std::size_t member) const {
  return {select_member(call_.inputs, name(member)), select_member(call_.outputs, name(member))};
}

void Members::plan(std::size_t member, const std::function<void(const Call&)>& plan) const {
  const MemberOperands own = operands(member);
  attempt(member, [&] { plan(own.call_like(call_)); });
}

void for_each_member(Transaction& transaction, const Call& call, OutputUse use,
                     const std::function<void(const Call&)>& plan) {
  if (!has_members(call)) return plan(call);
  const Members members(transaction, call, use);
  members.check_names();
  for (std::size_t i = 0; i < members.size(); ++i) members.plan(i, plan);
}

}  // namespace tensorhold
