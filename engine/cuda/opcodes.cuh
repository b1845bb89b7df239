// Numbers for everything that one step of an elementwise program can do on a GPU, so that the
// kernel reaches the code for it in one jump.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::cuda {

struct Action {
  StepKind kind = StepKind::kSelect;
  /// For a function.
  FunctionId function = 0;
  Dtype dtype{};
  /// For an array.
  std::uint8_t width = 0;

  constexpr bool operator==(const Action&) const = default;
};

/// The actions on values that fit in a Word, either with a second operand or without. An opcode is
/// a place in this list.
template <class Word, bool kTakesTwo>
struct Actions {
  constexpr Actions() {
    if (kTakesTwo) add({StepKind::kSelect});
    if (!kTakesTwo && sizeof(Word) == 8) add({StepKind::kPosition});
    for (std::uint8_t width = 1; !kTakesTwo && width <= sizeof(Word); width *= 2) {
      add({StepKind::kLoad, 0, {}, width});
      add({StepKind::kStore, 0, {}, width});
    }
    for (FunctionId function = 0; function < Functions::kSize; ++function) {
      const FunctionInfo& row = kFunctions.rows[function];
      for (const Dtype dtype : kAllDtypes) {
        const Dtype result = row.results[static_cast<std::size_t>(dtype)];
        if ((row.arity == 2) != kTakesTwo || result == Dtype{}) continue;
        if (std::max(size_of(dtype), size_of(result)) <= sizeof(Word))
          add({StepKind::kApply, function, dtype});
      }
    }
  }

  constexpr void add(const Action& action) { list[size++] = action; }

  std::uint16_t opcode_of(const Action& action) const {
    return static_cast<std::uint16_t>(std::find(list.begin(), list.begin() + size, action) -
                                      list.begin());
  }

  std::array<Action, 256> list{};
  std::size_t size = 0;
};

template <class Word, bool kTakesTwo>
inline constexpr Actions<Word, kTakesTwo> kActions;

/// An Action as a type.
template <class Word, bool kTakesTwo, std::size_t kOpcode>
struct ActionAt {
  static constexpr Action kAction = kActions<Word, kTakesTwo>.list[kOpcode];
  static constexpr StepKind kKind = kAction.kind;
  static constexpr FunctionId kFunction = kAction.function;
  static constexpr Dtype kDtype = kAction.dtype;
  static constexpr std::size_t kWidth = kAction.width;
};

template <class Word, bool kTakesTwo>
using Opcodes = std::make_index_sequence<kActions<Word, kTakesTwo>.size>;

/// Calls `visitor` with the ActionAt `opcode`. The compiler makes a jump table of this.
template <class Word, bool kTakesTwo, class Visitor>
__device__ __forceinline__ void visit_action(unsigned opcode, const Visitor& visitor) {
  const auto dispatch = [&]<std::size_t... kAll>(std::index_sequence<kAll...>) {
    return ((opcode == kAll && (visitor(ActionAt<Word, kTakesTwo, kAll>{}), true)) || ...);
  };
  if (!dispatch(Opcodes<Word, kTakesTwo>{})) __builtin_unreachable();
}

}  // namespace tensorhold::cuda
