// Every op that the engine runs, and the checks that need no arrays.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "engine/core/op_info.h"
#include "engine/core/request.h"

namespace tensorhold {

/// Ops that add arrays up, element by element.
enum class SumOp : std::uint8_t { kAverage, kAccumulate };

/// Ops that change where arrays are, or what they are called, and never their values.
enum class StoreOp : std::uint8_t { kMove, kRename, kDelete };

/// A row of the op table. The runtime has one planner for each alternative of `kind`.
struct OpDefinition {
  OpInfo info;
  std::variant<SumOp, StoreOp> kind;
};

std::span<const OpDefinition> op_table();

/// Refuses a name that no op has.
const OpDefinition& find_op(std::string_view name);

/// Checks the operands and attributes of `op` against its row, and returns that.
const OpDefinition& check_op(const Op& op);

/// Whether a checked op changes its inputs as well as its outputs.
bool writes_inputs(const OpDefinition& definition, const Op& op);

}  // namespace tensorhold
