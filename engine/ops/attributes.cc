#include "engine/ops/attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// Attribute lists its alternatives in the order of AttributeType.
AttributeType type_of(const Attribute& value) {
  return static_cast<AttributeType>(value.index() + 1);
}

/// An integer serves as a real, and a number as a list of one.
bool serves_as(AttributeType given, AttributeType wanted) {
  using enum AttributeType;
  if (given == wanted) return true;
  if (wanted == kReals) return given == kInteger || given == kReal || given == kIntegers;
  return given == kInteger && (wanted == kReal || wanted == kIntegers);
}

}  // namespace

void check_attributes(std::span<const AttributeInfo> accepted, const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    const auto info = std::ranges::find(accepted, name, &AttributeInfo::name);
    if (info == accepted.end()) {
      if (accepted.empty()) reject("takes no attributes, but got {}", quote(name));
      std::vector<std::string_view> names;
      for (const AttributeInfo& known : accepted) names.emplace_back(known.name);
      reject("has no attribute {}; it takes {}", quote(name), fmt::join(names, ", "));
    }
    if (!serves_as(type_of(value), info->type)) {
      reject("attribute {} takes {}, but got {}", quote(name), to_string(info->type),
             to_string(type_of(value)));
    }
  }
}

bool get_flag(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  return found != attributes.end() && std::get<bool>(found->second);
}

std::optional<Reals> get_reals(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return std::nullopt;
  const Attribute& value = found->second;
  if (const auto* one = std::get_if<std::int64_t>(&value)) return Reals{static_cast<double>(*one)};
  if (const auto* one = std::get_if<double>(&value)) return Reals{*one};
  if (const auto* list = std::get_if<Integers>(&value)) return Reals(list->begin(), list->end());
  return std::get<Reals>(value);
}

}  // namespace tensorhold
