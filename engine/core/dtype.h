#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "engine/core/element.h"
#include "engine/core/portable.h"

namespace tensorhold {

/// The type of an array's elements. The values are those of the wire contract.
enum class Dtype : std::uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

inline constexpr std::array kAllDtypes = {
    Dtype::kBool,     Dtype::kInt8,    Dtype::kInt16,   Dtype::kInt32,  Dtype::kInt64,
    Dtype::kUint8,    Dtype::kUint16,  Dtype::kUint32,  Dtype::kUint64, Dtype::kFloat16,
    Dtype::kBFloat16, Dtype::kFloat32, Dtype::kFloat64,
};

enum class DtypeKind : std::uint8_t { kBool, kSigned, kUnsigned, kFloat };

/// NumPy's name, such as "float32".
std::string_view to_string(Dtype dtype);

/// The narrowest dtype that holds the values of both, by NumPy's rules.
Dtype promote(Dtype a, Dtype b);

/// The same for any number of dtypes, in any order.
class Promotion {
 public:
  void add(Dtype dtype) { seen_ |= 1U << static_cast<unsigned>(dtype); }

  /// bool, if there were none.
  Dtype result() const;

 private:
  unsigned seen_ = 0;
};

/// Calls `visitor(std::type_identity<T>{})` with the element type of `dtype`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
TENSORHOLD_PORTABLE constexpr decltype(auto) visit_dtype(Dtype dtype, const Visitor& visitor) {
  switch (dtype) {
    case Dtype::kBool: return visitor(std::type_identity<Bool8>{});
    case Dtype::kInt8: return visitor(std::type_identity<std::int8_t>{});
    case Dtype::kInt16: return visitor(std::type_identity<std::int16_t>{});
    case Dtype::kInt32: return visitor(std::type_identity<std::int32_t>{});
    case Dtype::kInt64: return visitor(std::type_identity<std::int64_t>{});
    case Dtype::kUint8: return visitor(std::type_identity<std::uint8_t>{});
    case Dtype::kUint16: return visitor(std::type_identity<std::uint16_t>{});
    case Dtype::kUint32: return visitor(std::type_identity<std::uint32_t>{});
    case Dtype::kUint64: return visitor(std::type_identity<std::uint64_t>{});
    case Dtype::kFloat16: return visitor(std::type_identity<Float16>{});
    case Dtype::kBFloat16: return visitor(std::type_identity<BFloat16>{});
    case Dtype::kFloat32: return visitor(std::type_identity<float>{});
    case Dtype::kFloat64: break;
  }
  return visitor(std::type_identity<double>{});
}

/// The size of one element in bytes.
constexpr std::size_t size_of(Dtype dtype) {
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) { return sizeof(T); });
}

constexpr DtypeKind kind_of(Dtype dtype) {
  if (dtype >= Dtype::kFloat16) return DtypeKind::kFloat;
  if (dtype >= Dtype::kUint8) return DtypeKind::kUnsigned;
  return dtype == Dtype::kBool ? DtypeKind::kBool : DtypeKind::kSigned;
}

constexpr bool is_float(Dtype dtype) { return kind_of(dtype) == DtypeKind::kFloat; }

template <Dtype kDtype>
using ElementOf = std::tuple_element_t<
    static_cast<std::size_t>(kDtype) - 1,
    std::tuple<Bool8, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float, double>>;

/// The dtype whose element type is T.
template <class T>
consteval Dtype dtype_of() {
  for (const Dtype dtype : kAllDtypes) {
    const auto is_match = []<class U>(std::type_identity<U>) { return std::is_same_v<T, U>; };
    if (visit_dtype(dtype, is_match)) return dtype;
  }
  __builtin_unreachable();  // Stops the compilation: T is not an element type.
}

}  // namespace tensorhold
