// What sorts compare. They depend on the width of an element, and never on its dtype.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "engine/core/convert.h"
#include "engine/core/dtype.h"
#include "engine/core/portable.h"

namespace tensorhold {

/// Maps the bits of elements to unsigned keys in the order of a sort. Elements that tie get one
/// key: the two zeros, and all NaNs, which are above everything else.
class KeyCodec {
 public:
  KeyCodec(Dtype dtype, bool is_descending)
      : width_(static_cast<unsigned>(size_of(dtype))),
        mask_(~std::uint64_t{0} >> (64 - (8 * width_))),
        ceiling_(dtype == Dtype::kBool ? 1 : mask_),
        reversal_(is_descending ? mask_ : 0),
        infinity_(mask_) {
    if (kind_of(dtype) == DtypeKind::kSigned || is_float(dtype)) sign_ = (mask_ / 2) + 1;
    negative_flip_ = is_float(dtype) ? mask_ : sign_;
    if (!is_float(dtype)) return;
    infinity_ = convert_to_bits(dtype, std::numeric_limits<float>::infinity());
    quiet_nan_ = convert_to_bits(dtype, std::numeric_limits<float>::quiet_NaN());
    negative_zero_ = sign_;
  }

  /// Of an element, in bytes.
  TENSORHOLD_PORTABLE unsigned width() const { return width_; }

  TENSORHOLD_PORTABLE bool holds_floats() const { return quiet_nan_ != 0; }
  TENSORHOLD_PORTABLE bool is_descending() const { return reversal_ != 0; }

  /// 0 for a dtype without a sign.
  TENSORHOLD_PORTABLE std::uint64_t sign_bit() const { return sign_; }

  /// For floats.
  TENSORHOLD_PORTABLE std::uint64_t infinity() const { return infinity_; }
  TENSORHOLD_PORTABLE std::uint64_t quiet_nan() const { return quiet_nan_; }

  template <std::unsigned_integral Key>
  TENSORHOLD_PORTABLE bool is_nan(Key bits) const {
    return (bits & ~Key(sign_)) > Key(infinity_);
  }

  template <std::unsigned_integral Key>
  TENSORHOLD_PORTABLE bool is_zero(Key bits) const {
    return (bits & ~Key(negative_zero_)) == 0;
  }

  template <std::unsigned_integral Key>
  TENSORHOLD_PORTABLE Key encode(Key bits) const {
    const auto sign = Key(sign_);
    const auto negative_flip = Key(negative_flip_);
    const auto highest = Key(mask_);
    const Key plain = std::min(is_zero(bits) ? Key{0} : bits, Key(ceiling_));
    const Key key = plain ^ ((plain & sign) != 0 ? negative_flip : sign);
    return (is_nan(bits) ? highest : key) ^ Key(reversal_);
  }

  /// Where several elements share a key, gives the usual one: 0.0, or the positive quiet NaN.
  template <std::unsigned_integral Key>
  TENSORHOLD_PORTABLE Key decode(Key key) const {
    key ^= Key(reversal_);
    const Key bits = key ^ ((key & Key(sign_)) != 0 ? Key(sign_) : Key(negative_flip_));
    return is_nan(bits) ? Key(quiet_nan_) : bits;
  }

  /// Whether this is a float that shares its key.
  template <std::unsigned_integral Key>
  TENSORHOLD_PORTABLE bool is_ambiguous(Key bits) const {
    return holds_floats() && (is_zero(bits) || is_nan(bits));
  }

  /// Whether this is a float that `decode` would not give back.
  template <std::unsigned_integral Key>
  TENSORHOLD_PORTABLE bool is_unusual(Key bits) const {
    const auto quiet_nan = Key(quiet_nan_);
    const Key unless_zero = is_zero(bits) ? Key{0} : bits;
    return bits != (is_nan(bits) ? quiet_nan : unless_zero);
  }

 private:
  unsigned width_;
  std::uint64_t mask_;
  std::uint64_t ceiling_;
  std::uint64_t reversal_;
  std::uint64_t infinity_;
  std::uint64_t sign_ = 0;
  std::uint64_t negative_flip_ = 0;
  std::uint64_t quiet_nan_ = 0;
  std::uint64_t negative_zero_ = 0;
};

/// What a comparison sort moves: a key; or, to be stable, a key above the index that it came from.
template <class KeyType, bool kHasIndex>
struct SortEntries {
  using Key = KeyType;
  using Pair = std::conditional_t<sizeof(Key) == 4, std::uint64_t, __uint128_t>;
  using Entry = std::conditional_t<kHasIndex, Pair, Key>;

  static constexpr bool kIsIndexed = kHasIndex;
  static constexpr unsigned kIndexBits = kHasIndex ? 8 * sizeof(Key) : 0;

  TENSORHOLD_PORTABLE static Entry make(Key key, std::size_t index) {
    return (Entry{key} << kIndexBits) | (kHasIndex ? static_cast<Key>(index) : 0);
  }

  TENSORHOLD_PORTABLE static Key key(Entry entry) { return static_cast<Key>(entry >> kIndexBits); }
  TENSORHOLD_PORTABLE static std::size_t index(Entry entry) { return static_cast<Key>(entry); }
};

/// Calls `visitor` with the smallest SortEntries for `length` elements of `width` bytes.
template <class Visitor>
decltype(auto) visit_entries(std::size_t width, std::size_t length, bool has_index,
                             const Visitor& visitor) {
  const bool is_narrow = width <= 4 && length <= std::numeric_limits<std::uint32_t>::max();
  if (is_narrow && has_index) return visitor(SortEntries<std::uint32_t, true>{});
  if (is_narrow) return visitor(SortEntries<std::uint32_t, false>{});
  if (has_index) return visitor(SortEntries<std::uint64_t, true>{});
  return visitor(SortEntries<std::uint64_t, false>{});
}

}  // namespace tensorhold
