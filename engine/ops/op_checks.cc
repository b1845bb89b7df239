// The checks of an op against its row of the table.
#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"
#include "engine/ops/op_table.h"

namespace tensorhold {
namespace {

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

void check_operands(std::string_view role, std::span<const Operand> operands, bool are_written,
                    bool allows_views) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const std::string* name = operands[i].name()) {
      check_name(*name);
    } else if (are_written) {
      reject("{} {} is written to, so it must be a name", role, i);
    }
    if (!allows_views && !operands[i].view().empty()) {
      reject("applies to whole arrays, but {} {} is a view", role, i);
    }
  }
}

/// An array is either replaced once, or written through views. Inputs that are `also_written` all
/// get one value, so they may repeat.
void check_distinct(std::span<const Operand> outputs, std::span<const Operand> also_written) {
  if (outputs.size() + also_written.size() < 2) return;
  std::unordered_set<std::string_view> replaced;
  for (const Operand& output : outputs) {
    if (output.view().empty() && !replaced.insert(*output.name()).second) {
      reject("has {} as an output twice", quote(*output.name()));
    }
  }
  for (const Operand& input : also_written) {
    if (input.view().empty()) replaced.insert(*input.name());
  }
  for (const auto operands : {outputs, also_written}) {
    for (const Operand& operand : operands) {
      if (!operand.view().empty() && replaced.contains(*operand.name())) {
        reject("both replaces {} and writes into a view of it", quote(*operand.name()));
      }
    }
  }
}

}  // namespace

const OpDefinition& find_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const OpDefinition*> rows;
    for (const OpDefinition& row : op_table()) rows.emplace(row.info.name, &row);
    return rows;
  }();
  const auto found = by_name.find(name);
  if (found == by_name.end()) reject("there is no such op");
  return *found->second;
}

const OpDefinition& check_op(const Op& op) {
  const OpDefinition& row = find_op(op.name);
  check_count("input", row.info.inputs, op.inputs.size());
  check_count("output", row.info.outputs, op.outputs.size());
  check_attributes(row.info.attributes, op.attributes);
  const bool allows_views = !std::holds_alternative<StoreOp>(row.kind);
  check_operands("input", op.inputs, writes_inputs(row, op), allows_views);
  check_operands("output", op.outputs, true, allows_views);
  check_distinct(op.outputs, std::span(op.inputs).first(
                                 get_flag(op.attributes, "propagate") ? op.inputs.size() : 0));
  return row;
}

bool writes_inputs(const OpDefinition& definition, const Op& op) {
  return std::holds_alternative<StoreOp>(definition.kind) || get_flag(op.attributes, "propagate");
}

bool updates_outputs(const OpDefinition& definition) {
  const auto is = [&]<class Kind>(Kind op) {
    const Kind* own = std::get_if<Kind>(&definition.kind);
    return own != nullptr && *own == op;
  };
  return is(AcrossOp::kAccumulate) || is(ModelOp::kContribute) || is(CodeOp::kDecodeBitmap) ||
         is(CodeOp::kDecodeThreshold);
}

}  // namespace tensorhold
