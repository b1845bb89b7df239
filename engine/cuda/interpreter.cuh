// The kernel that interprets elementwise programs. A thread runs each step on its whole patch,
// which spreads the cost of interpreting. The latest value stays in registers, and the slots are in
// shared memory.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "engine/cuda/opcodes.cuh"
#include "engine/cuda/patch.cuh"

namespace tensorhold::cuda {
namespace interpreter {

/// A Ref in one byte: a kind in the high bits, and an index in the low ones.
using Source = unsigned;
constexpr Source kLatest = 0x20;
constexpr Source kInSlot = 0x40;
constexpr Source kConstant = 0x80;
constexpr Source kIndexBits = 0x1F;
static_assert(Program::kMaxConstants <= kIndexBits + 1);

inline Source source_of(Ref ref) {
  constexpr Source kKinds[] = {0, kLatest, kInSlot, kConstant};
  return kKinds[static_cast<std::size_t>(ref.kind)] | ref.index;
}

/// A Step, in one load.
struct alignas(8) Instruction {
  unsigned opcode : 8;
  Source x : 8;
  Source y : 8;
  unsigned slot : 8;
  unsigned array : 8;
  Source condition : 8;
  unsigned packing : 16;
};

struct Code {
  unsigned count;
  /// Where lengthy functions keep their operands.
  unsigned spare_slot;
  Instruction instructions[Program::kMaxSteps];
  std::uint64_t constants[Program::kMaxConstants];
};

template <class Loop>
struct Arguments : Code {
  Loop loop;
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
__device__ void fetch(const Code& args, Source source, Values<Word>& values) {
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
__device__ void apply(const Code& args, Values<Word>& x, Values<Word>& y) {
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
__device__ void select(const Code& args, Source condition, Values<Word>& x, Values<Word>& y) {
  const unsigned index = condition & kIndexBits;
  x.for_each([&](unsigned group, unsigned lane) {
    const Word holds = (condition & kConstant) != 0 ? args.constants[index]
                                                    : in_slot<Word>(index, group).lanes[lane];
    if ((holds & 0xFFU) == 0) x.at(group, lane) = y.at(group, lane);
  });
}

template <class R, class Word>
__device__ __forceinline__ void run_with_two(const Code& args, Instruction step, Values<Word>& x) {
  Values<Word> y = x;
  fetch(args, step.y, y);
  if (step.x > kLatest) fetch(args, step.x, x);
  visit_action<R, true>(step.opcode, [&]<class A>(A) {
    if constexpr (A::kKind == StepKind::kSelect) {
      select(args, step.condition, x, y);
    } else {
      apply<Functions::At<A::kFunction>, ElementOf<A::kDtype>>(args, x, y);
    }
  });
}

template <class R, class Patch, class Word>
__device__ __forceinline__ void run_with_one(const Code& args, const Patch& patch, Instruction step,
                                             Values<Word>& x) {
  if (step.x > kLatest) fetch(args, step.x, x);
  visit_action<R, false>(step.opcode, [&]<class A>(A) {
    if constexpr (A::kKind == StepKind::kApply) {
      apply<Functions::At<A::kFunction>, ElementOf<A::kDtype>>(args, x, x);
    } else if constexpr (A::kKind == StepKind::kLoad) {
      patch.template load<Unsigned<A::kWidth>>(step.array, static_cast<Packing>(step.packing), x);
    } else if constexpr (A::kKind == StepKind::kStore) {
      patch.template store<Unsigned<A::kWidth>>(step.array, static_cast<Packing>(step.packing), x);
    } else if constexpr (!R::kIsLean) {
      patch.list_offsets(step.array, x);
    }
  });
}

template <class R>
using PatchFor =
    std::conditional_t<R::kIsLean, PlainPatch<typename R::Word>, GeneralPatch<typename R::Word>>;

template <class R>
using ArgumentsFor = Arguments<typename PatchFor<R>::Loop>;

/// Registers are limited to what lets this many blocks run at once, so that enough loads are in
/// flight.
template <class R>
constexpr unsigned kResidentBlocks = R::kIsLean ? 10 : 7;

template <class R>
__global__ void __launch_bounds__(kPatchThreads, kResidentBlocks<R>)
    interpret(const __grid_constant__ ArgumentsFor<R> args) {
  const PatchFor<R> patch(args.loop);
  Values<typename R::Word> latest{};
#pragma unroll 1
  for (unsigned i = 0; i < args.count; ++i) {
    const Instruction step = args.instructions[i];
    if (step.y != 0) {
      run_with_two<R>(args, step, latest);
    } else {
      run_with_one<R>(args, patch, step, latest);
    }
    if (step.slot != Step::kNoSlot) save(step.slot, latest);
  }
}

/// How many spare slots a step takes.
inline std::size_t spare_slots_for(const Step& step) {
  if (step.kind != StepKind::kApply) return step.condition.kind == Ref::Kind::kPrevious ? 1 : 0;
  const FunctionInfo& row = kFunctions.rows[step.function];
  return row.on(step.dtype).is_lengthy ? row.arity : 0;
}

/// Appends the instruction for a step; false if the repertoire has none.
template <class R>
bool translate(const Elementwise& command, const Step& step, ArgumentsFor<R>& args) {
  Packing packing = Packing::kNone;
  if (step.kind != StepKind::kApply && step.kind != StepKind::kSelect) {
    packing =
        args.loop.add_array(command, step.array, step.kind == StepKind::kPosition ? 1 : step.width,
                            Values<typename R::Word>::kLanes);
    if (!PatchFor<R>::suits(packing)) return false;
  }
  const std::optional<unsigned> opcode = opcode_for<R>(step);
  if (!opcode) return false;
  Source condition = source_of(step.condition);
  if (condition == kLatest) {
    Instruction& maker = args.instructions[args.count - 1];
    if (maker.slot == Step::kNoSlot) maker.slot = args.spare_slot;
    condition = kInSlot | maker.slot;
  }
  args.instructions[args.count++] = {*opcode,
                                     source_of(step.x),
                                     source_of(step.y),
                                     step.slot,
                                     step.array,
                                     condition,
                                     static_cast<unsigned>(packing)};
  return true;
}

/// Makes the loop of a batch's first command cover them all, for as long as the tables live.
inline DeviceTables list_loops(const Queue& queue, std::span<const Elementwise> commands,
                               PlanedLoop& loop) {
  std::vector<std::int64_t> columns;
  std::vector<std::byte*> arrays;
  BlockRuns runs;
  for (const Elementwise& command : commands) {
    columns.push_back(command.loop.extents.front());
    arrays.insert(arrays.end(), command.arrays.begin(), command.arrays.end());
    runs.add(divide_up(columns.back(), loop.block_columns));
  }
  DeviceTables tables(queue, commands.size() * (sizeof(std::int64_t) + BlockRuns::kTableBytes) +
                                 arrays.size() * sizeof(std::byte*));
  loop.listed = {tables.add(columns), tables.add(arrays),
                 static_cast<unsigned>(commands.front().arrays.size()), runs.add_to(tables)};
  loop.blocks = runs.total();
  tables.upload();
  return tables;
}

}  // namespace interpreter

/// Launches the kernel for a repertoire, unless the program is beyond that. There is one command,
/// or those of a batch if the repertoire is not lean.
template <class R>
bool try_interpret(const Queue& queue, std::span<const Elementwise> commands) {
  using namespace interpreter;
  const Elementwise& command = commands.front();
  using Word = typename R::Word;
  const Program& program = command.program;
  ArgumentsFor<R> args{{0, static_cast<unsigned>(program.slot_count), {}, {}},
                       {command.loop, Values<Word>::kLanes}};
  if (!PatchFor<R>::suits(args.loop)) return false;
  std::copy(program.constants.begin(), program.constants.end(), args.constants);
  std::size_t slots = program.slot_count;
  for (const Step& step : program.steps) {
    if (!translate<R>(command, step, args)) return false;
    slots = std::max(slots, program.slot_count + spare_slots_for(step));
  }

  constexpr std::size_t kSlotBytes = kPatchThreads * sizeof(Values<Word>);
  // The kernel has a little shared memory besides.
  if (slots * kSlotBytes >= kDefaultSharedBytes) {
    check(cudaFuncSetAttribute(interpret<R>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               (Program::kMaxSlots + 2) * kSlotBytes),
          "allow a kernel more shared memory");
  }
  std::optional<DeviceTables> tables;
  if constexpr (!R::kIsLean) {
    if (commands.size() > 1) tables = list_loops(queue, commands, args.loop);
  }
  start(queue, interpret<R>, {args.loop.blocks, kPatchThreads, slots * kSlotBytes}, args);
  return true;
}

}  // namespace tensorhold::cuda
