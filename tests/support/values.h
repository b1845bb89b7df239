// Arrays as exact numbers, for references that share no arithmetic with the engine.
#pragma once

#include <random>
#include <vector>

#include "engine/core/array.h"

namespace tensorhold::testing {

/// A long double holds every value of every dtype.
using Values = std::vector<long double>;

Values values_of(const Array& array);

/// Rounds floats to nearest, ties to even. Integers must be whole, and within range.
Array array_of(const ArrayType& type, const Values& values);

/// Mostly ordinary values, with the dtype's extremes, and for floats -0.0, subnormals, infinities
/// and NaNs, among them.
Array random_array(const ArrayType& type, std::mt19937_64& random);

}  // namespace tensorhold::testing
