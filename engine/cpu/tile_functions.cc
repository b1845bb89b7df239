#include "engine/cpu/tile_functions.h"

#include "engine/cpu/float16.h"
#include "engine/cpu/vector_math.h"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::cpu {
namespace {

template <class F, class T>
void apply_to_tile(Simd simd, const TileOperands& operands) {
  vectorized(simd, [&operands] {
    const auto* x = reinterpret_cast<const T*>(operands.x);
    const auto* y = reinterpret_cast<const T*>(UnaryOn<F, T> ? operands.x : operands.y);
    auto* result = reinterpret_cast<ResultOf<F, T>*>(operands.result);
    const std::size_t count = operands.blocks * kBlockElements;
    TENSORHOLD_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) result[i] = call_function<F>(x[i], y[i]);
  });
}

template <>
void apply_to_tile<functions::Convert<float>, Float16>(Simd simd, const TileOperands& operands) {
  widen_all(simd, reinterpret_cast<const Float16*>(operands.x), operands.blocks * kBlockElements,
            reinterpret_cast<float*>(operands.result));
}

template <>
void apply_to_tile<functions::Convert<Float16>, float>(Simd simd, const TileOperands& operands) {
  round_all(simd, reinterpret_cast<const float*>(operands.x), operands.blocks * kBlockElements,
            reinterpret_cast<Float16*>(operands.result));
}

template <class Bits>
void select_in_tile(Simd simd, const TileOperands& operands) {
  vectorized(simd, [&operands] {
    const auto* x = reinterpret_cast<const Bits*>(operands.x);
    const auto* y = reinterpret_cast<const Bits*>(operands.y);
    const auto* condition = reinterpret_cast<const std::uint8_t*>(operands.condition);
    auto* result = reinterpret_cast<Bits*>(operands.result);
    const std::size_t count = operands.blocks * kBlockElements;
    TENSORHOLD_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) {
      const Bits chosen = x[i];
      const Bits other = y[i];
      result[i] = condition[i] != 0 ? chosen : other;
    }
  });
}

}  // namespace

TileFunction tile_function_for(const Step& step) {
  TileFunction found = nullptr;
  if (step.kind == StepKind::kSelect) {
    visit_width(step.width,
                [&]<class Bits>(std::type_identity<Bits>) { found = select_in_tile<Bits>; });
  } else {
    visit_function(step.function, step.dtype, [&]<class F, class T>(F, std::type_identity<T>) {
      found = apply_to_tile<F, T>;
    });
  }
  return found;
}

}  // namespace tensorhold::cpu
