#include "engine/core/dtype.h"

#include <algorithm>
#include <utility>

namespace tensorhold {
namespace {

struct Traits {
  std::string_view name;
  DtypeKind kind;
  std::size_t size;
};

const Traits& traits_of(Dtype dtype) {
  using enum DtypeKind;
  static constexpr std::array<Traits, kAllDtypes.size()> kTraits = {{
      {"bool", kBool, 1},
      {"int8", kSigned, 1},
      {"int16", kSigned, 2},
      {"int32", kSigned, 4},
      {"int64", kSigned, 8},
      {"uint8", kUnsigned, 1},
      {"uint16", kUnsigned, 2},
      {"uint32", kUnsigned, 4},
      {"uint64", kUnsigned, 8},
      {"float16", kFloat, 2},
      {"bfloat16", kFloat, 2},
      {"float32", kFloat, 4},
      {"float64", kFloat, 8},
  }};
  return kTraits.at(static_cast<std::size_t>(dtype) - 1);
}

/// NumPy's "safe" cast, under which float64 is taken to hold every integer.
bool holds(Dtype wide, Dtype narrow) {
  if (wide == narrow || wide == Dtype::kFloat64 || narrow == Dtype::kBool) return true;
  if (size_of(wide) <= size_of(narrow)) return false;
  return kind_of(wide) == kind_of(narrow) || kind_of(wide) == DtypeKind::kFloat ||
         (kind_of(wide) == DtypeKind::kSigned && kind_of(narrow) == DtypeKind::kUnsigned);
}

}  // namespace

DtypeKind kind_of(Dtype dtype) { return traits_of(dtype).kind; }

std::size_t size_of(Dtype dtype) { return traits_of(dtype).size; }

std::string_view to_string(Dtype dtype) { return traits_of(dtype).name; }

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
