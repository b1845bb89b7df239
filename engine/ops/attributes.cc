#include "engine/ops/attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// Attribute lists its alternatives in the order of AttributeType.
AttributeType type_of(const Attribute& value) {
  return static_cast<AttributeType>(value.index() + 1);
}

/// An integer serves as a real, and a number or a list as a list of one.
bool serves_as(AttributeType given, AttributeType wanted) {
  using enum AttributeType;
  if (given == wanted) return true;
  if (wanted == kReals) return given == kInteger || given == kReal || given == kIntegers;
  if (wanted == kIntegerLists) return given == kInteger || given == kIntegers;
  return given == kInteger && (wanted == kReal || wanted == kIntegers);
}

template <class T>
std::optional<T> get_exactly(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value == nullptr ? std::nullopt : std::optional(*value);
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

bool get_flag(const Attributes& attributes, std::string_view name, bool otherwise) {
  return get_exactly<bool>(attributes, name).value_or(otherwise);
}

std::optional<std::int64_t> get_integer(const Attributes& attributes, std::string_view name) {
  return get_exactly<std::int64_t>(attributes, name);
}

std::optional<double> get_real(const Attributes& attributes, std::string_view name) {
  if (const auto whole = get_integer(attributes, name)) return static_cast<double>(*whole);
  return get_exactly<double>(attributes, name);
}

std::optional<std::string> get_text(const Attributes& attributes, std::string_view name) {
  return get_exactly<std::string>(attributes, name);
}

std::optional<Integers> get_integers(const Attributes& attributes, std::string_view name) {
  if (const auto one = get_integer(attributes, name)) return Integers{*one};
  return get_exactly<Integers>(attributes, name);
}

std::optional<Reals> get_reals(const Attributes& attributes, std::string_view name) {
  if (const auto one = get_real(attributes, name)) return Reals{*one};
  if (const auto list = get_integers(attributes, name)) return Reals(list->begin(), list->end());
  return get_exactly<Reals>(attributes, name);
}

std::optional<IntegerLists> get_integer_lists(const Attributes& attributes, std::string_view name) {
  if (const auto one = get_integers(attributes, name)) return IntegerLists(1, *one);
  return get_exactly<IntegerLists>(attributes, name);
}

std::optional<Scalar> get_number(const Attributes& attributes, std::string_view name) {
  if (const auto whole = get_integer(attributes, name)) return *whole;
  if (const auto real = get_real(attributes, name)) return *real;
  return std::nullopt;
}

std::optional<Dtype> get_dtype(const Attributes& attributes) {
  const std::optional<std::string> name = get_text(attributes, "dtype");
  if (!name) return std::nullopt;
  std::vector<std::string_view> names;
  for (const Dtype dtype : kAllDtypes) {
    if (names.emplace_back(to_string(dtype)) == *name) return dtype;
  }
  reject("there is no dtype {}; there are {}", quote(*name), fmt::join(names, ", "));
}

std::uint64_t get_seed(const Attributes& attributes) {
  if (const auto seed = get_integer(attributes, "seed")) return static_cast<std::uint64_t>(*seed);
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

void reject_missing(std::string_view name) { reject("needs the attribute {}", quote(name)); }

}  // namespace tensorhold
