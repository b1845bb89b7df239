// Reading the operands and attributes of an op from the command line.
#pragma once

#include <optional>
#include <string_view>

#include "engine/core/request.h"

namespace tensorhold::cli {

/// An integer, a real, `true` or `false`.
std::optional<Scalar> parse_scalar(std::string_view text);

/// Such as "1,2,3", or "" for none.
Integers parse_integers(std::string_view text);

/// Any of Python's subscripts and `.T`, one after another.
std::vector<ViewStep> parse_view_steps(std::string_view text);

/// A scalar, or a name with any of Python's subscripts and `.T` after it. Whatever follows `name:`
/// is a name as it stands.
Operand parse_operand(std::string_view text);

}  // namespace tensorhold::cli
