// A kernel for each function of float32, for a program that applies it once to dense arrays. That
// is most programs, and with nothing to interpret they start sooner and end sooner.
#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "engine/cuda/elementwise.h"
#include "engine/cuda/grid.cuh"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::cuda {
namespace {

/// A thread's elements. More of them keep so many loads in flight that memory serves them slower.
constexpr unsigned kLanes = 4;

using Floats = Pack<float, kLanes>;

struct Input {
  /// Null for a constant.
  const float* array;
  float constant;

  /// Gives the constant in any lane past the array's end.
  __device__ Floats read(std::size_t first, std::size_t count) const {
    Floats values{constant, constant, constant, constant};
    if (array == nullptr) return values;
    if (first + kLanes <= count) return *reinterpret_cast<const Floats*>(array + first);
#pragma unroll
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      if (first + lane < count) values.lanes[lane] = array[first + lane];
    }
    return values;
  }
};

template <class F>
__global__ void apply_once(Input x, Input y, std::byte* output, std::size_t count) {
  const std::size_t first = thread_index() * kLanes;
  if (first >= count) return;
  const Floats xs = x.read(first, count);
  const Floats ys = UnaryOn<F, float> ? xs : y.read(first, count);
  using Result = ResultOf<F, float>;
  Pack<Result, kLanes> results;
#pragma unroll
  for (unsigned lane = 0; lane < kLanes; ++lane)
    results.lanes[lane] = call_function<F>(xs.lanes[lane], ys.lanes[lane]);

  Result* const target = reinterpret_cast<Result*>(output) + first;
  if (first + kLanes <= count) {
    *reinterpret_cast<Pack<Result, kLanes>*>(target) = results;
    return;
  }
#pragma unroll
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (first + lane < count) target[lane] = results.lanes[lane];
  }
}

using Kernel = void (*)(Input, Input, std::byte*, std::size_t);

template <class F>
constexpr Kernel kernel_for() {
  if constexpr (UnaryOn<F, float> || BinaryOn<F, float>) {
    if constexpr (sizeof(ResultOf<F, float>) <= sizeof(float)) return apply_once<F>;
  }
  return nullptr;
}

template <std::size_t... kIds>
std::array<Kernel, sizeof...(kIds)> list_kernels(std::index_sequence<kIds...> /*ids*/) {
  return {kernel_for<Functions::At<kIds>>()...};
}

bool has_dense_aligned_arrays(const Elementwise& command) {
  const auto is_unit = [](std::int64_t stride) { return stride == 1; };
  const auto is_aligned = [](const std::byte* array) {
    return reinterpret_cast<std::uintptr_t>(array) % sizeof(Floats) == 0;
  };
  return command.loop.rank() == 1 && std::ranges::all_of(command.loop.strides, is_unit) &&
         std::ranges::all_of(command.arrays, is_aligned);
}

/// An operand of the function. Only `loads` come before it, so they read float32 and share no slot.
Input input_for(const Elementwise& command, std::span<const Step> loads, Ref ref) {
  if (ref.kind == Ref::Kind::kNone) return {};
  if (ref.kind == Ref::Kind::kConstant)
    return {nullptr, element_in<float>(command.program.constants[ref.index])};
  const Step& load = ref.kind == Ref::Kind::kPrevious
                         ? loads.back()
                         : *std::ranges::find(loads, ref.index, &Step::slot);
  return {reinterpret_cast<const float*>(command.arrays[load.array]), 0};
}

}  // namespace

bool try_launch_single(const Queue& queue, const Elementwise& command) {
  static const std::array kKernels = list_kernels(std::make_index_sequence<Functions::kSize>());
  const std::vector<Step>& steps = command.program.steps;
  const auto apply =
      std::ranges::find_if(steps, [](const Step& step) { return step.kind != StepKind::kLoad; });
  // The program must be loads, one function, and one store.
  if (steps.end() - apply != 2 || apply->kind != StepKind::kApply) return false;
  const Kernel kernel = apply->dtype == Dtype::kFloat32 ? kKernels[apply->function] : nullptr;
  if (kernel == nullptr || !has_dense_aligned_arrays(command)) return false;

  const std::span loads(steps.begin(), apply);
  const auto count = static_cast<std::size_t>(command.loop.extents.front());
  start(queue, kernel, Grid::over(divide_up(count, kLanes)), input_for(command, loads, apply->x),
        input_for(command, loads, apply->y), command.arrays[steps.back().array], count);
  return true;
}

}  // namespace tensorhold::cuda
