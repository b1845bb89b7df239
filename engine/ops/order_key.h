#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "engine/core/convert.h"
#include "engine/core/portable.h"

namespace tensorhold {

/// The unsigned type in which the key of an element of type T is held.
template <class T>
using KeyOf = Unsigned<(sizeof(T) <= 4 ? 4 : 8)>;

/// The arithmetic type of the same size as KeyOf<T> that holds every value of T.
template <class T>
using KeyValue = std::conditional_t<
    FloatElement<T>, std::conditional_t<sizeof(T) <= 4, float, double>,
    std::conditional_t<std::is_signed_v<T>, std::make_signed_t<KeyOf<T>>, KeyOf<T>>>;

/// An unsigned key that is in the same order as a KeyValue. -0.0 is below 0.0, and every NaN has
/// the highest key.
template <class Value>
TENSORHOLD_PORTABLE KeyOf<Value> order_key(Value value) {
  using Key = KeyOf<Value>;
  constexpr Key kSign = Key{1} << ((8 * sizeof(Key)) - 1);
  if constexpr (std::floating_point<Value>) {
    const auto spread =
        static_cast<Key>(bits_as<std::make_signed_t<Key>>(value) >> ((8 * sizeof(Key)) - 1));
    return is_nan(value) ? ~Key{0} : bits_of(value) ^ (spread | kSign);
  } else {
    return bits_of(value) ^ (std::is_signed_v<Value> ? kSign : 0);
  }
}

template <class Value>
TENSORHOLD_PORTABLE Value from_order_key(KeyOf<Value> key) {
  using Key = KeyOf<Value>;
  constexpr Key kSign = Key{1} << ((8 * sizeof(Key)) - 1);
  if constexpr (std::floating_point<Value>) {
    return bits_as<Value>((key & kSign) != 0 ? key ^ kSign : ~key);
  } else {
    return bits_as<Value>(key ^ (std::is_signed_v<Value> ? kSign : 0));
  }
}

}  // namespace tensorhold
