// The kernel that interprets elementwise programs. A thread runs each step on its whole patch,
// which spreads the cost of interpreting. The latest value stays in registers, and the slots are in
// shared memory. There are two instances: for programs whose values fit in 32 bits, and for the
// rest.
#include <algorithm>

#include "engine/cuda/opcodes.cuh"
#include "engine/cuda/patch.cuh"

namespace tensorhold::cuda {
namespace {

/// A Ref in one byte: a kind in the high bits, and an index in the low ones.
using Source = std::uint8_t;
constexpr Source kLatest = 0x20;
constexpr Source kInSlot = 0x40;
constexpr Source kConstant = 0x80;
constexpr Source kIndexBits = 0x1F;
static_assert(Program::kMaxConstants <= kIndexBits + 1);

Source source_of(Ref ref) {
  constexpr Source kKinds[] = {0, kLatest, kInSlot, kConstant};
  return kKinds[static_cast<std::size_t>(ref.kind)] | ref.index;
}

/// A Step, in one load.
struct alignas(8) Instruction {
  std::uint16_t opcode;
  std::uint8_t array;
  std::uint8_t slot;
  Source x;
  Source y;
  Source condition;
  Packing packing;
};

struct Arguments {
  unsigned count;
  /// Where lengthy functions keep their operands.
  unsigned spare_slot;
  Instruction instructions[Program::kMaxSteps];
  std::uint64_t constants[Program::kMaxConstants];
  PatchedLoop loop;
};

template <class Word>
__device__ auto& in_slot(unsigned slot, unsigned group) {
  extern __shared__ uint4 slots[];
  return reinterpret_cast<Values<Word>::Group&>(
      slots[(slot * kGroups + group) * kPatchThreads + threadIdx.x]);
}

template <class Word>
__device__ void save(unsigned slot, const Values<Word>& values) {
#pragma unroll
  for (unsigned group = 0; group < kGroups; ++group)
    in_slot<Word>(slot, group) = values.groups[group];
}

/// Leaves `values` as they are unless the source is a slot or a constant.
template <class Word>
__device__ void fetch(const Arguments& args, Source source, Values<Word>& values) {
  if ((source & kConstant) != 0) {
    const auto bits = static_cast<Word>(args.constants[source & kIndexBits]);
    values.for_each([&](unsigned group, unsigned lane) { values.at(group, lane) = bits; });
  } else if ((source & kInSlot) != 0) {
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group)
      values.groups[group] = in_slot<Word>(source & kIndexBits, group);
  }
}

template <class F, class T, class Word>
__device__ Word call_on_bits(Word x, Word y) {
  return bits_of(call_function<F>(element_in<T>(x), element_in<T>(y)));
}

/// Works from shared memory in a loop: x is in `slot`, where the results go, and y in the next.
/// Inlined sixteen times, these functions would take most of the registers, and of the build.
template <class F, class T, class Word>
__device__ __noinline__ void apply_in_slots(unsigned slot) {
  constexpr unsigned kLanes = Values<Word>::kLanes;
#pragma unroll 1
  for (unsigned group = 0; group < kGroups; ++group) {
    auto x = in_slot<Word>(slot, group);
    auto y = UnaryOn<F, T> ? x : in_slot<Word>(slot + 1, group);
    // Registers cannot be indexed, so the lanes take turns at the front.
#pragma unroll 1
    for (unsigned turn = 0; turn < kLanes; ++turn) {
      const Word result = call_on_bits<F, T>(x.lanes[0], y.lanes[0]);
#pragma unroll
      for (unsigned lane = 1; lane < kLanes; ++lane) {
        x.lanes[lane - 1] = x.lanes[lane];
        y.lanes[lane - 1] = y.lanes[lane];
      }
      x.lanes[kLanes - 1] = result;
    }
    in_slot<Word>(slot, group) = x;
  }
}

template <class F, class T, class Word>
__device__ void apply(const Arguments& args, Values<Word>& x, Values<Word>& y) {
  if constexpr (kIsLengthy<F, T>) {
    save(args.spare_slot, x);
    if constexpr (BinaryOn<F, T>) save(args.spare_slot + 1, y);
    apply_in_slots<F, T, Word>(args.spare_slot);
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group)
      x.groups[group] = in_slot<Word>(args.spare_slot, group);
  } else {
    x.for_each([&](unsigned group, unsigned lane) {
      x.at(group, lane) = call_on_bits<F, T>(x.at(group, lane), y.at(group, lane));
    });
  }
}

/// The condition is never the latest value.
template <class Word>
__device__ void select(const Arguments& args, Source condition, Values<Word>& x, Values<Word>& y) {
  const unsigned index = condition & kIndexBits;
  x.for_each([&](unsigned group, unsigned lane) {
    const Word holds = (condition & kConstant) != 0 ? args.constants[index]
                                                    : in_slot<Word>(index, group).lanes[lane];
    if ((holds & 0xFFU) == 0) x.at(group, lane) = y.at(group, lane);
  });
}

/// Registers are limited to what lets this many blocks run at once, so that enough loads are in
/// flight. Only the longest functions spill.
constexpr unsigned kResidentBlocks = 8;

template <class Word>
__device__ __forceinline__ void run_with_two(const Arguments& args, const Instruction& step,
                                             Values<Word>& x) {
  Values<Word> y = x;
  fetch(args, step.y, y);
  fetch(args, step.x, x);
  visit_action<Word, true>(step.opcode, [&]<class A>(A) {
    if constexpr (A::kKind == StepKind::kSelect) {
      select(args, step.condition, x, y);
    } else {
      apply<Functions::At<A::kFunction>, ElementOf<A::kDtype>>(args, x, y);
    }
  });
}

template <class Word>
__device__ __forceinline__ void run_with_one(const Arguments& args, const Instruction& step,
                                             Values<Word>& x) {
  fetch(args, step.x, x);
  visit_action<Word, false>(step.opcode, [&]<class A>(A) {
    if constexpr (A::kKind == StepKind::kApply) {
      apply<Functions::At<A::kFunction>, ElementOf<A::kDtype>>(args, x, x);
    } else if constexpr (A::kKind == StepKind::kLoad) {
      Patch<Word>(args.loop, step.array).template load<Unsigned<A::kWidth>>(step.packing, x);
    } else if constexpr (A::kKind == StepKind::kStore) {
      Patch<Word>(args.loop, step.array).template store<Unsigned<A::kWidth>>(step.packing, x);
    } else {
      Patch<Word>(args.loop, step.array).list_offsets(x);
    }
  });
}

template <class Word>
__global__ void __launch_bounds__(kPatchThreads, kResidentBlocks)
    interpret(const __grid_constant__ Arguments args) {
  Values<Word> latest{};
#pragma unroll 1
  for (unsigned i = 0; i < args.count; ++i) {
    const auto step =
        bits_as<Instruction>(reinterpret_cast<const std::uint64_t&>(args.instructions[i]));
    if (step.y != 0) {
      run_with_two(args, step, latest);
    } else {
      run_with_one(args, step, latest);
    }
    if (step.slot != Step::kNoSlot) save(step.slot, latest);
  }
}

/// How many spare slots a step takes.
std::size_t spare_slots_for(const Step& step) {
  std::size_t count = step.condition.kind == Ref::Kind::kPrevious ? 1 : 0;
  if (step.kind != StepKind::kApply) return count;
  visit_function(step.function, step.dtype, [&]<class F, class T>(F, std::type_identity<T>) {
    if constexpr (kIsLengthy<F, T>) count = UnaryOn<F, T> ? 1 : 2;
  });
  return count;
}

template <class Word>
std::uint16_t opcode_for(const Step& step) {
  Action action{step.kind};
  if (step.kind == StepKind::kApply) action = {step.kind, step.function, step.dtype};
  if (step.kind == StepKind::kLoad || step.kind == StepKind::kStore) action.width = step.width;
  return step.y.kind == Ref::Kind::kNone ? kActions<Word, false>.opcode_of(action)
                                         : kActions<Word, true>.opcode_of(action);
}

template <class Word>
void launch_with(const Queue& queue, const Elementwise& command) {
  const Program& program = command.program;
  constexpr unsigned kLanes = Values<Word>::kLanes;
  Arguments args{0, static_cast<unsigned>(program.slot_count), {}, {}, {command.loop, kLanes}};
  std::copy(program.constants.begin(), program.constants.end(), args.constants);
  std::size_t slots = program.slot_count;
  for (const Step& step : program.steps) {
    Source condition = source_of(step.condition);
    if (condition == kLatest) {
      std::uint8_t& slot = args.instructions[args.count - 1].slot;
      if (slot == Step::kNoSlot) slot = static_cast<std::uint8_t>(args.spare_slot);
      condition = kInSlot | slot;
    }
    Packing packing = Packing::kNone;
    if (step.kind != StepKind::kApply && step.kind != StepKind::kSelect) {
      packing = args.loop.add_array(command, step.array,
                                    step.kind == StepKind::kPosition ? 1 : step.width, kLanes);
    }
    args.instructions[args.count++] = {
        opcode_for<Word>(step), step.array, step.slot, source_of(step.x),
        source_of(step.y),      condition,  packing};
    slots = std::max(slots, program.slot_count + spare_slots_for(step));
  }

  constexpr std::size_t kSlotBytes = kPatchThreads * sizeof(Values<Word>);
  if (slots * kSlotBytes > kDefaultSharedBytes) {
    check(cudaFuncSetAttribute(interpret<Word>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               (Program::kMaxSlots + 2) * kSlotBytes),
          "allow a kernel more shared memory");
  }
  start(queue, interpret<Word>, {args.loop.blocks, kPatchThreads, slots * kSlotBytes}, args);
}

}  // namespace

void launch(const Queue& queue, const Elementwise& command) {
  if (command.program.is_wide) return launch_with<std::uint64_t>(queue, command);
  launch_with<std::uint32_t>(queue, command);
}

}  // namespace tensorhold::cuda
