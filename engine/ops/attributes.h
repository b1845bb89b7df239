// Checking and reading the attributes of an op.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "engine/core/op_info.h"
#include "engine/core/request.h"

namespace tensorhold {

/// Refuses attributes that are not `accepted`, or whose values are of the wrong type. The getters
/// below expect attributes that have passed.
void check_attributes(std::span<const AttributeInfo> accepted, const Attributes& attributes);

/// False if the attribute is absent.
bool get_flag(const Attributes& attributes, std::string_view name);

std::optional<Reals> get_reals(const Attributes& attributes, std::string_view name);

}  // namespace tensorhold
