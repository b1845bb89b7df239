#include "tests/support/values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <ranges>

namespace tensorhold::testing {
namespace {

/// A 16-bit float, read from its definition.
template <HalfFloat T>
struct HalfFormat {
  static constexpr int kFractionBits = std::same_as<T, Float16> ? 10 : 7;
  static constexpr int kBias = std::same_as<T, Float16> ? 15 : 127;
  static constexpr unsigned kOne = 1U << kFractionBits;
  static constexpr unsigned kInfinity = 0x8000U - kOne;

  /// Takes infinity for the next power of two, which is how rounding sees it.
  static long double magnitude(unsigned code) {
    const auto exponent = static_cast<int>(code / kOne);
    const unsigned digits = (code % kOne) + (exponent > 0 ? kOne : 0);
    return std::ldexp(static_cast<long double>(digits),
                      std::max(exponent, 1) - kBias - kFractionBits);
  }

  static long double decode(T element) {
    const unsigned code = element.bits & 0x7FFFU;
    if (code > kInfinity) return std::numeric_limits<long double>::quiet_NaN();
    const long double size = code == kInfinity ? HUGE_VALL : magnitude(code);
    return code == element.bits ? size : -size;
  }

  static T encode(long double value) {
    if (std::isnan(value)) return {static_cast<std::uint16_t>(kInfinity + (kOne / 2))};
    const auto codes = std::views::iota(0U, kInfinity);
    const auto above = std::ranges::partition_point(codes, [&](unsigned code) {
      const long double midpoint = (magnitude(code) + magnitude(code + 1)) / 2;
      return std::abs(value) > midpoint || (std::abs(value) == midpoint && code % 2 == 1);
    });
    return {
        static_cast<std::uint16_t>((above - codes.begin()) + (std::signbit(value) ? 0x8000 : 0))};
  }
};

template <class T>
long double decode(T element) {
  if constexpr (HalfFloat<T>) {
    return HalfFormat<T>::decode(element);
  } else if constexpr (std::same_as<T, Bool8>) {
    return element.byte == 0 ? 0 : 1;
  } else {
    return element;
  }
}

template <class T>
T encode(long double value) {
  if constexpr (HalfFloat<T>) {
    return HalfFormat<T>::encode(value);
  } else if constexpr (std::same_as<T, Bool8>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else {
    return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : static_cast<T>(value);
  }
}

template <class T>
T random_element(std::mt19937_64& random) {
  const std::uint64_t choice = random() % 64;
  T any{};
  const std::uint64_t bits = random();
  std::memcpy(&any, &bits, sizeof any);
  if constexpr (FloatElement<T>) {
    constexpr std::array kSpecial = {-0.0L, HUGE_VALL, -HUGE_VALL, 1e-7L, 1e-40L, 1e-310L};
    if (choice == 0) return encode<T>(kSpecial.at(bits % kSpecial.size()));
    return choice == 1 ? any : encode<T>(std::normal_distribution<double>(0, 100)(random));
  } else if constexpr (std::same_as<T, Bool8>) {
    return choice < 32 ? Bool8{0} : any;
  } else {
    if (choice < 8)
      return choice < 4 ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
    return choice < 32 ? any : static_cast<T>(any % 8);
  }
}

}  // namespace

Values values_of(const Array& array) {
  Values values;
  visit_dtype(array.type().dtype(), [&]<class T>(std::type_identity<T>) {
    for (const T element : array.values<T>()) values.push_back(decode(element));
  });
  return values;
}

Array array_of(const ArrayType& type, const Values& values) {
  return visit_dtype(type.dtype(), [&]<class T>(std::type_identity<T>) {
    std::vector<T> elements(values.size());
    std::ranges::transform(values, elements.begin(), encode<T>);
    return Array::of(type.shape(), elements);
  });
}

Array random_array(const ArrayType& type, std::mt19937_64& random) {
  return visit_dtype(type.dtype(), [&]<class T>(std::type_identity<T>) {
    std::vector<T> elements(type.element_count());
    std::ranges::generate(elements, [&] { return random_element<T>(random); });
    return Array::of(type.shape(), elements);
  });
}

}  // namespace tensorhold::testing
