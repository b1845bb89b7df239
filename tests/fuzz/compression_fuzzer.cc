// Compares the decoders with a plain reading of docs/compression.md. An input is a code.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "tests/fuzz/require.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using Words = std::span<const std::int32_t>;
using Decoded = std::optional<std::vector<float>>;

/// Enough for the host's team to share the work. Larger counts are cut to a few elements.
constexpr std::int32_t kMaxElements = 200'000;

Decoded read_bitmap(Words body, std::size_t count, float threshold) {
  if (body.size() != (count / 16) + 1) return std::nullopt;
  std::vector<float> values(count);
  for (std::size_t i = 0; i < body.size() * 16; ++i) {
    const std::uint32_t bits = static_cast<std::uint32_t>(body[i / 16]) >> (i % 16);
    const bool is_whole = (bits & 1U) != 0;
    const bool is_negative = (bits & 0x10000U) != 0;
    if (!is_whole && !is_negative) continue;
    if (i >= count) return std::nullopt;
    values[i] = (is_negative ? -threshold : threshold) / (is_whole ? 1.0F : 2.0F);
  }
  return values;
}

Decoded read_entries(Words body, std::size_t count, float threshold) {
  std::vector<float> values(count);
  for (const std::int64_t entry : body) {
    const std::size_t index = std::abs(entry) - 1;
    if (index >= count || values[index] != 0) return std::nullopt;
    values[index] = entry < 0 ? -threshold : threshold;
  }
  return values;
}

Decoded read_code(Words code, bool is_bitmap) {
  if (code.size() < 4 || code[1] < 0 || code[3] != (is_bitmap ? 1 : 0)) return std::nullopt;
  const auto threshold = std::bit_cast<float>(code[2]);
  const Words body = code.subspan(4);
  if (!std::isfinite(threshold) || threshold / 2 <= 0) return std::nullopt;
  if (code[0] != (is_bitmap ? code[1] : std::ssize(body))) return std::nullopt;
  return (is_bitmap ? read_bitmap : read_entries)(body, code[1], threshold);
}

void compare(TestEngine& engine, const std::vector<std::int32_t>& code, bool is_bitmap) {
  const Array zeros = floats(std::vector<float>(code.size() > 1 ? std::max(code[1], 0) : 0));
  engine.put("code", Array::of(code));
  engine.put("sum", zeros);
  const Decoded expected = read_code(code, is_bitmap);
  try {
    engine.run_op({is_bitmap ? "decode_bitmap" : "decode_threshold", {"code"}, {"sum"}});
    require(expected && engine.get("sum") == floats(*expected), "a code is decoded as documented");
  } catch (const Error& error) {
    require(!expected && error.code() == ErrorCode::kInvalidArgument, "only bad codes are refused");
    require(engine.get("sum") == zeros, "a refused code changes nothing");
  }
}

}  // namespace
}  // namespace tensorhold::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tensorhold::testing;
  static TestEngine engine;
  std::vector<std::int32_t> code(size / sizeof(std::int32_t));
  if (code.empty()) return 0;
  std::memcpy(code.data(), data, code.size() * sizeof(std::int32_t));
  if (code.size() > 1 && code[1] > kMaxElements) code[1] %= 1024;
  for (const bool is_bitmap : {false, true}) compare(engine, code, is_bitmap);
  return 0;
}
