// Numbers for everything that one step of an elementwise program can do on a GPU, so that the
// kernel reaches the code for it in one jump.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::cuda {

/// What an instance of the kernel can do: whatever fits in its Word. A *lean* one leaves out the
/// lengthy functions, and arithmetic on integers.
template <class WordType, bool kLean>
struct Repertoire {
  using Word = WordType;
  static constexpr bool kIsLean = kLean;
};

struct Action {
  StepKind kind = StepKind::kSelect;
  /// For a function.
  FunctionId function = 0;
  Dtype dtype{};
  /// For an array.
  std::uint8_t width = 0;

  constexpr bool operator==(const Action&) const = default;
};

/// The actions of a repertoire, either with a second operand or without. An opcode is a place in
/// this list.
template <class R, bool kTakesTwo>
struct Actions {
  constexpr Actions() {
    constexpr std::size_t kWordBytes = sizeof(typename R::Word);
    if (kTakesTwo) add({StepKind::kSelect});
    if (!kTakesTwo && kWordBytes == 8) add({StepKind::kPosition});
    for (std::uint8_t width = kWordBytes; !kTakesTwo && width > 0; width /= 2) {
      add({StepKind::kLoad, 0, {}, width});
      add({StepKind::kStore, 0, {}, width});
    }
    for (FunctionId function = 0; function < Functions::kSize; ++function) {
      const FunctionInfo& row = kFunctions.rows[function];
      for (const Dtype dtype : kAllDtypes) {
        const auto [exists, result, is_lengthy] = row.on(dtype);
        if (!exists || (row.arity == 2) != kTakesTwo) continue;
        const bool is_on_integers = dtype == Dtype::kInt32 && !is_float(result);
        if (R::kIsLean && (is_lengthy || is_on_integers)) continue;
        if (std::max(size_of(dtype), size_of(result)) <= kWordBytes)
          add({StepKind::kApply, function, dtype});
      }
    }
  }

  constexpr void add(const Action& action) { list[size++] = action; }

  std::optional<unsigned> find(const Action& action) const {
    const auto place =
        static_cast<unsigned>(std::find(list.begin(), list.begin() + size, action) - list.begin());
    return place < size ? std::optional(place) : std::nullopt;
  }

  std::array<Action, 256> list{};
  std::size_t size = 0;
};

template <class R, bool kTakesTwo>
inline constexpr Actions<R, kTakesTwo> kActions;

/// Empty if the step is not in the repertoire.
template <class R>
std::optional<unsigned> opcode_for(const Step& step) {
  Action action{step.kind};
  if (step.kind == StepKind::kApply) action = {step.kind, step.function, step.dtype};
  if (step.kind == StepKind::kLoad || step.kind == StepKind::kStore) action.width = step.width;
  return step.y.kind == Ref::Kind::kNone ? kActions<R, false>.find(action)
                                         : kActions<R, true>.find(action);
}

/// An Action as a type.
template <class R, bool kTakesTwo, std::size_t kOpcode>
struct ActionAt {
  static constexpr Action kAction = kActions<R, kTakesTwo>.list[kOpcode];
  static constexpr StepKind kKind = kAction.kind;
  static constexpr FunctionId kFunction = kAction.function;
  static constexpr Dtype kDtype = kAction.dtype;
  static constexpr std::size_t kWidth = kAction.width;
};

template <class R, bool kTakesTwo>
using Opcodes = std::make_index_sequence<kActions<R, kTakesTwo>.size>;

/// Calls `visitor` with the ActionAt `opcode`. The compiler makes a jump table of this.
template <class R, bool kTakesTwo, class Visitor>
__device__ __forceinline__ void visit_action(unsigned opcode, const Visitor& visitor) {
  const auto dispatch = [&]<std::size_t... kAll>(std::index_sequence<kAll...>) {
    return ((opcode == kAll && (visitor(ActionAt<R, kTakesTwo, kAll>{}), true)) || ...);
  };
  if (!dispatch(Opcodes<R, kTakesTwo>{})) __builtin_unreachable();
}

}  // namespace tensorhold::cuda
