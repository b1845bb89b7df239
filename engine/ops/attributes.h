// Checking and reading the attributes of an op.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "engine/core/op_info.h"
#include "engine/core/request.h"

namespace tensorhold {

/// Refuses attributes that are not `accepted`, or whose values are of the wrong type. The getters
/// below expect attributes that have passed.
void check_attributes(std::span<const AttributeInfo> accepted, const Attributes& attributes);

bool get_flag(const Attributes& attributes, std::string_view name, bool otherwise = false);
std::optional<std::int64_t> get_integer(const Attributes& attributes, std::string_view name);
std::optional<double> get_real(const Attributes& attributes, std::string_view name);
std::optional<std::string> get_text(const Attributes& attributes, std::string_view name);
std::optional<Integers> get_integers(const Attributes& attributes, std::string_view name);
std::optional<Reals> get_reals(const Attributes& attributes, std::string_view name);
std::optional<IntegerLists> get_integer_lists(const Attributes& attributes, std::string_view name);

/// A real that keeps its exact value if it was given as an integer.
std::optional<Scalar> get_number(const Attributes& attributes, std::string_view name);

/// The attribute "dtype".
std::optional<Dtype> get_dtype(const Attributes& attributes);

/// The attribute "seed", or else a random one.
std::uint64_t get_seed(const Attributes& attributes);

[[noreturn]] void reject_missing(std::string_view name);

template <class T>
T required(std::optional<T> value, std::string_view name) {
  if (!value) reject_missing(name);
  return std::move(*value);
}

}  // namespace tensorhold
