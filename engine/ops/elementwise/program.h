// A short program that computes each element of its outputs from the same element of its inputs.
// One interpreter on each backend runs them all, so ops fuse without a compiler at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/core/dtype.h"

namespace tensorhold {

/// A row of the function table.
using FunctionId = std::uint8_t;

/// Where a step finds an operand.
struct Ref {
  enum class Kind : std::uint8_t { kNone, kPrevious, kSlot, kConstant };

  Kind kind = Kind::kNone;
  std::uint8_t index = 0;

  bool operator==(const Ref&) const = default;
};

enum class StepKind : std::uint8_t {
  /// Reads `array`.
  kLoad,
  /// Gives, as a uint64, the offset at which it would read `array`.
  kPosition,
  /// Gives `function` of x, or of x and y.
  kApply,
  /// Gives x where `condition`, a bool, holds; and y elsewhere.
  kSelect,
  /// Writes x to `array`. All stores come last.
  kStore,
};

struct alignas(4) Step {
  static constexpr std::uint8_t kNoSlot = 0xFF;

  StepKind kind;
  /// Of the array, or of x and y; and the size of one such element.
  Dtype dtype;
  std::uint8_t width;
  std::uint8_t array = 0;
  FunctionId function = 0;
  /// Where to keep the result for steps after the next. Never a slot that this step reads.
  std::uint8_t slot = kNoSlot;
  Ref x{};
  Ref y{};
  Ref condition{};

  bool operator==(const Step&) const = default;
};

struct Program {
  // These keep a program within a kernel's arguments, and its slots within shared memory.
  static constexpr std::size_t kMaxSteps = 96;
  static constexpr std::size_t kMaxConstants = 32;
  static constexpr std::size_t kMaxArrays = 16;
  static constexpr std::size_t kMaxStrides = 128;
  static constexpr std::size_t kMaxSlots = 6;

  std::vector<Step> steps;
  /// Each holds an element in its low bits.
  std::vector<std::uint64_t> constants;
  std::size_t slot_count = 0;
  /// Whether any value takes 8 bytes.
  bool is_wide = false;

  bool operator==(const Program&) const = default;
};

}  // namespace tensorhold
