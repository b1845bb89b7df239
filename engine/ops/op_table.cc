#include "engine/ops/op_table.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"

namespace tensorhold {
namespace {

constexpr Arity kNone{0, 0};
constexpr Arity kOne{1, 1};
constexpr Arity kOneOrNone{0, 1};
constexpr Arity kOneOrMore{1, Arity::kAny};

std::vector<OpDefinition> make_table() {
  using enum AttributeType;
  return {
      {{"average",
        "The mean of the inputs, element by element.",
        kOneOrMore,
        kOneOrNone,
        {{"weights", kReals, "One for each input: finite, not negative, and not all zero."},
         {"propagate", kFlag, "Also writes the mean into every input, on its own device."}}},
       SumOp::kAverage},
      {{"accumulate",
        "Adds the inputs to the output, which starts at zero if it is missing.",
        kOneOrMore,
        kOne,
        {{"weights", kReals, "A finite factor for each input."}}},
       SumOp::kAccumulate},
      {{"move", "Moves the inputs to the op's device. Their versions stay.", kOneOrMore, kNone},
       StoreOp::kMove},
      {{"rename", "Gives the input the output's name, replacing whatever had it.", kOne, kOne},
       StoreOp::kRename},
      {{"delete",
        "Deletes the inputs.",
        kOneOrMore,
        kNone,
        {{"missing_ok", kFlag, "Passes over names that do not exist."}}},
       StoreOp::kDelete},
  };
}

void check_count(std::string_view role, Arity arity, std::size_t count) {
  const auto plural = [](int n) { return n == 1 ? "" : "s"; };
  const bool too_few = std::cmp_less(count, arity.min);
  const bool too_many = arity.max != Arity::kAny && std::cmp_greater(count, arity.max);
  if (!too_few && !too_many) return;
  const int bound = too_few ? arity.min : arity.max;
  const std::string_view qualifier = too_few ? "at least " : "at most ";
  reject("takes {}{} {}{}, but got {}", arity.min == arity.max ? "" : qualifier, bound, role,
         plural(bound), count);
}

void check_operands(std::string_view role, std::span<const Operand> operands, bool are_written) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const std::string* name = operands[i].name()) {
      check_name(*name);
    } else if (are_written) {
      reject("{} {} is written to, so it must be a name", role, i);
    }
  }
}

}  // namespace

std::span<const OpDefinition> op_table() {
  static const std::vector<OpDefinition> table = make_table();
  return table;
}

const OpDefinition& find_op(std::string_view name) {
  const auto table = op_table();
  const auto found =
      std::ranges::find_if(table, [&](const OpDefinition& row) { return row.info.name == name; });
  if (found == table.end()) reject("there is no such op");
  return *found;
}

const OpDefinition& check_op(const Op& op) {
  const OpDefinition& row = find_op(op.name);
  check_count("input", row.info.inputs, op.inputs.size());
  check_count("output", row.info.outputs, op.outputs.size());
  check_attributes(row.info.attributes, op.attributes);
  check_operands("input", op.inputs, writes_inputs(row, op));
  check_operands("output", op.outputs, true);
  return row;
}

bool writes_inputs(const OpDefinition& definition, const Op& op) {
  return std::holds_alternative<StoreOp>(definition.kind) || get_flag(op.attributes, "propagate");
}

}  // namespace tensorhold
