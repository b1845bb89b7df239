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

/// The names of a group's members without the group's own, in order.
using Members = std::vector<std::string>;

Members members_of(Transaction& transaction, const std::string& group) {
  Members members = transaction.expand(group);
  for (std::string& member : members) member.erase(0, group.size());
  return members;
}

Members difference(const Members& from, const Members& without) {
  Members rest;
  std::ranges::set_difference(from, without, std::back_inserter(rest));
  return rest;
}

void check_has_all(const std::string& group, const Members& members, const std::string& other_group,
                   const Members& other_members) {
  const Members missing = difference(other_members, members);
  if (!missing.empty()) {
    reject("group {} has no member {}, which {} has", quote(group), quote(missing.front()),
           quote(other_group));
  }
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
  const auto outer = std::ranges::adjacent_find(
      groups, [](std::string_view a, std::string_view b) { return a != b && covers(a, b); });
  if (outer != groups.end()) {
    reject("group {} lies inside {}; the groups of one op must be apart or the same",
           quote(*std::next(outer)), quote(*outer));
  }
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

/// The members that all the groups share, once the outputs have lost any others.
Members align_members(Transaction& transaction, const Call& call, OutputUse use) {
  const auto leader = std::ranges::find_if(call.inputs, names_group);
  const std::string& first = *(leader != call.inputs.end() ? *leader : call.outputs.front()).name();
  Members members = members_of(transaction, first);
  if (members.empty()) fail_missing(first);
  const auto check_matches_first = [&](const std::string& group, const Members& own) {
    check_has_all(group, own, first, members);
    check_has_all(first, members, group, own);
  };
  for (const Operand& input : call.inputs) {
    if (!names_group(input)) continue;
    const Members own = members_of(transaction, *input.name());
    if (own.empty()) fail_missing(*input.name());
    check_matches_first(*input.name(), own);
  }
  for (const Operand& output : call.outputs) {
    const std::string& group = *output.name();
    const Members own = members_of(transaction, group);
    if (use == OutputUse::kReplace && output.view().empty()) {
      for (const std::string& extra : difference(own, members)) transaction.erase(group + extra);
    } else if (!own.empty()) {
      check_matches_first(group, own);
    }
  }
  return members;
}

std::vector<Operand> select_member(std::span<const Operand> given, const std::string& member) {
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

Operand member_of(const Operand& group, const std::string& member) {
  std::string name = *group.name() + member;
  if (name.size() > kMaxNameBytes) check_name(name);
  return Operand(std::move(name)).with_view(group.view());
}

void check_not_mixed(const Call& call) {
  const std::size_t groups = count_groups(call.inputs) + count_groups(call.outputs);
  if (groups != 0 && groups != call.inputs.size() + call.outputs.size()) {
    reject("mixes groups with arrays; if one operand ends in '/', all must");
  }
}

void for_each_member(Transaction& transaction, const Call& call, OutputUse use,
                     const std::function<void(const Call&)>& plan) {
  const auto is_view_of_group = [](const Operand& output) {
    return names_group(output) && !output.view().empty();
  };
  const bool has_members =
      count_groups(call.inputs) > 0 || std::ranges::any_of(call.outputs, is_view_of_group);
  if (count_groups(call.outputs) != (has_members ? call.outputs.size() : 0)) {
    reject("mixes groups with arrays; its outputs must end in '/' just when an input does");
  }
  if (!has_members) return plan(call);
  check_not_nested(call);
  check_arrays_stay(call);

  for (const std::string& member : align_members(transaction, call, use)) {
    const std::vector<Operand> inputs = select_member(call.inputs, member);
    const std::vector<Operand> outputs = select_member(call.outputs, member);
    plan({inputs, outputs, call.attributes, call.placement, call.log});
  }
}

}  // namespace tensorhold
