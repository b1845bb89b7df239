#include "engine/core/dtype.h"

#include <algorithm>
#include <utility>

namespace tensorhold {
namespace {

/// NumPy's "safe" cast, under which float64 is taken to hold every integer.
bool holds(Dtype wide, Dtype narrow) {
  if (wide == narrow || wide == Dtype::kFloat64 || narrow == Dtype::kBool) return true;
  if (size_of(wide) <= size_of(narrow)) return false;
  return kind_of(wide) == kind_of(narrow) || kind_of(wide) == DtypeKind::kFloat ||
         (kind_of(wide) == DtypeKind::kSigned && kind_of(narrow) == DtypeKind::kUnsigned);
}

}  // namespace

std::string_view to_string(Dtype dtype) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
       "bfloat16", "float32", "float64"});
  return kNames.at(static_cast<std::size_t>(dtype) - 1);
}

Dtype promote(Dtype a, Dtype b) {
  if (holds(a, b)) return a;
  if (holds(b, a)) return b;
  return *std::ranges::find_if(kAllDtypes,
                               [&](Dtype wide) { return holds(wide, a) && holds(wide, b); });
}

Dtype Promotion::result() const {
  // Floats go first: float16 holds both int8 and uint8, though not the int16 that they promote to.
  Dtype result = Dtype::kBool;
  for (std::size_t i = kAllDtypes.size(); i > 0; --i) {
    if ((seen_ >> i & 1U) != 0) result = promote(result, static_cast<Dtype>(i));
  }
  return result;
}

}  // namespace tensorhold
