#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "tests/support/test_engine.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

template <class T>
class HalfFloats : public ::testing::Test {};

using HalfTypes = ::testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(HalfFloats, HalfTypes);

TYPED_TEST(HalfFloats, EveryValueWidensExactly) {
  std::vector<TypeParam> all;
  std::vector<float> widened;
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    all.push_back({static_cast<std::uint16_t>(bits)});
    const float value = to_float(all.back());
    widened.push_back(std::isnan(value) ? NAN : value);
  }
  EXPECT_EQ(floats(widened), array_of({Dtype::kFloat32, {0x10000}}, values_of(Array::of(all))));
}

TYPED_TEST(HalfFloats, FloatsAtAndBesideEveryMidpointRoundToNearestEven) {
  std::vector<float> samples;
  std::vector<TypeParam> rounded;
  // Midpoints have no bits below these.
  constexpr std::uint64_t kStep = std::same_as<TypeParam, Float16> ? 1U << 12U : 1U << 15U;
  for (std::uint64_t bits = 0; bits <= 0xFFFFFFFF; bits += kStep) {
    const float size = std::abs(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    if (kStep < 1U << 15U && (size < 1e-9F || size > 1e6F) && bits % (1U << 22U) != 0) continue;
    for (const std::uint64_t near : {bits - 1, bits, bits + 1}) {
      samples.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(near)));
      rounded.push_back(round_to<TypeParam>(samples.back()));
    }
  }
  const Array actual = Array::of(rounded);
  EXPECT_EQ(actual, array_of(actual.type(), values_of(floats(samples))));
}

TEST(Promotion, FollowsNumPy) {
  using enum Dtype;
  for (const auto& [a, b, both] :
       std::vector<std::array<Dtype, 3>>{{kBool, kInt8, kInt8},
                                         {kUint8, kInt8, kInt16},
                                         {kUint32, kInt16, kInt64},
                                         {kUint64, kInt8, kFloat64},
                                         {kUint8, kFloat16, kFloat16},
                                         {kInt16, kFloat16, kFloat32},
                                         {kInt32, kFloat32, kFloat64},
                                         {kBFloat16, kFloat16, kFloat32},
                                         {kInt8, kBFloat16, kBFloat16}}) {
    EXPECT_EQ(promote(a, b), both);
    EXPECT_EQ(promote(b, a), both);
  }
}

TEST(ArrayTypes, CountScalarsAndEmptyArrays) {
  EXPECT_EQ(ArrayType(Dtype::kFloat64, {}).size_bytes(), 8U);
  EXPECT_EQ(ArrayType(Dtype::kFloat64, {4, 0, 2}).size_bytes(), 0U);
}

TEST(ArrayTypes, RefuseWhatCannotBeHeld) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 32U;
  expect_refusal("negative", [] { return ArrayType(Dtype::kInt8, {2, -1}); });
  expect_refusal("too large", [] { return ArrayType(Dtype::kInt8, {kHuge, kHuge}); });
  expect_refusal("too large", [] { return ArrayType(Dtype::kInt8, {kHuge, 0, kHuge}); });
  expect_refusal("rank 33", [] { return ArrayType(Dtype::kInt8, Shape(33, 1)); });
  expect_refusal("takes 8 bytes, but 4", [] { return Array::of<float>({2}, {1}); });
}

}  // namespace
}  // namespace tensorhold::testing
