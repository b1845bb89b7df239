// The kernel that interprets elementwise programs. A thread runs each step on its whole patch,
// which spreads the cost of interpreting. The latest value stays in registers, and the slots are in
// shared memory. There are two instances: for programs whose values fit in 32 bits, and for the
// rest.
#include <algorithm>

#include "engine/cuda/patch.cuh"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::cuda {
namespace {

struct Arguments {
  Arguments(const Elementwise& command, unsigned lanes)
      : step_count(static_cast<unsigned>(command.program.steps.size())), loop(command, lanes) {
    std::copy(command.program.steps.begin(), command.program.steps.end(), steps);
    std::copy(command.program.constants.begin(), command.program.constants.end(), constants);
  }

  unsigned step_count;
  Step steps[Program::kMaxSteps];
  std::uint64_t constants[Program::kMaxConstants];
  PatchedLoop loop;
};

template <class F, class T>
__device__ __noinline__ auto call_out_of_line(T x, T y) {
  return bits_of(call_function<F>(x, y));
}

template <class Word>
__device__ auto& in_slot(unsigned slot, unsigned group) {
  extern __shared__ uint4 slots[];
  return reinterpret_cast<Pack<Word, Values<Word>::kLanes>&>(
      slots[(slot * kGroups + group) * kPatchThreads + threadIdx.x]);
}

/// Leaves `values` as they are for a reference to the previous value, or to none.
template <class Word>
__device__ void fetch(const Arguments& args, Ref ref, Values<Word>& values) {
  if (ref.kind == Ref::Kind::kSlot) {
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group)
      values.groups[group] = in_slot<Word>(ref.index, group);
  } else if (ref.kind == Ref::Kind::kConstant) {
    const auto bits = static_cast<Word>(args.constants[ref.index]);
    values.for_each([&](unsigned group, unsigned lane) { values.at(group, lane) = bits; });
  }
}

template <class Word>
__device__ void apply(const Arguments& args, const Step& step, Values<Word>& x) {
  Values<Word> y = x;
  fetch(args, step.y, y);
  fetch(args, step.x, x);
  visit_function(step.function, step.dtype, [&]<class F, class T>(F, std::type_identity<T>) {
    if constexpr (sizeof(T) <= sizeof(Word) && sizeof(ResultOf<F, T>) <= sizeof(Word)) {
      x.for_each([&](unsigned group, unsigned lane) {
        const T a = element_in<T>(x.at(group, lane));
        const T b = UnaryOn<F, T> ? T{} : element_in<T>(y.at(group, lane));
        if constexpr (std::is_base_of_v<Lengthy, F>) {
          x.at(group, lane) = call_out_of_line<F>(a, b);
        } else {
          x.at(group, lane) = bits_of(call_function<F>(a, b));
        }
      });
    }
  });
}

template <class Word>
__device__ void select(const Arguments& args, const Step& step, Values<Word>& x) {
  Values<Word> y = x;
  fetch(args, step.condition, y);
  unsigned holds = 0;
  const auto bit = [](unsigned group, unsigned lane) {
    return 1U << (group * Values<Word>::kLanes + lane);
  };
  x.for_each([&](unsigned group, unsigned lane) {
    holds |= (y.at(group, lane) & 0xFFU) != 0 ? bit(group, lane) : 0;
  });
  y = x;
  fetch(args, step.y, y);
  fetch(args, step.x, x);
  x.for_each([&](unsigned group, unsigned lane) {
    if ((holds & bit(group, lane)) == 0) x.at(group, lane) = y.at(group, lane);
  });
}

/// Registers are limited to what lets this many blocks run at once, so that enough loads are in
/// flight. Only the longest functions spill.
constexpr unsigned kResidentBlocks = 7;

template <class Word>
__global__ void __launch_bounds__(kPatchThreads, kResidentBlocks)
    interpret(const __grid_constant__ Arguments args) {
  const Patch<Word> patch(args.loop);
  if (patch.is_empty()) return;
  Values<Word> latest{};
#pragma unroll 1
  for (unsigned i = 0; i < args.step_count; ++i) {
    const Step& step = args.steps[i];
    switch (step.kind) {
      case StepKind::kLoad: patch.load(step, latest); break;
      case StepKind::kPosition:
        if constexpr (sizeof(Word) == 8) patch.list_offsets(step, latest);
        break;
      case StepKind::kApply: apply(args, step, latest); break;
      case StepKind::kSelect: select(args, step, latest); break;
      case StepKind::kStore:
        fetch(args, step.x, latest);
        patch.store(step, latest);
        break;
    }
    if (step.slot == Step::kNoSlot) continue;
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group)
      in_slot<Word>(step.slot, group) = latest.groups[group];
  }
}

template <class Word>
void launch_with(const Queue& queue, const Elementwise& command) {
  const Arguments args(command, Values<Word>::kLanes);
  const std::size_t slot_bytes = command.program.slot_count * kPatchThreads * sizeof(Values<Word>);
  start(queue, interpret<Word>, {args.loop.blocks, kPatchThreads, slot_bytes}, args);
}

}  // namespace

void launch(const Queue& queue, const Elementwise& command) {
  if (command.program.is_wide) return launch_with<std::uint64_t>(queue, command);
  launch_with<std::uint32_t>(queue, command);
}

}  // namespace tensorhold::cuda
