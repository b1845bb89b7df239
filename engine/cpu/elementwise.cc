// Runs a program one tile at a time, so that its values stay in the first-level cache.
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/lookahead.h"
#include "engine/cpu/tile.h"
#include "engine/cpu/tile_functions.h"

namespace tensorhold::cpu {
namespace {

/// What all threads share.
struct Prepared {
  explicit Prepared(const Elementwise& given) : command(given), grid(given.loop) {
    std::size_t outputs = 0;
    std::size_t loaded_width = 0;
    for (const Step& step : command.program.steps) {
      const bool computes = step.kind == StepKind::kApply || step.kind == StepKind::kSelect;
      const bool stores_previous =
          step.kind == StepKind::kStore && step.x.kind == Ref::Kind::kPrevious;
      if (stores_previous && functions.back() != nullptr) stored_function = functions.size() - 1;
      functions.push_back(computes ? tile_function_for(step) : nullptr);
      loaded_width += step.kind == StepKind::kLoad ? step.width : 0;
      if (step.kind != StepKind::kStore) continue;
      ++outputs;
      result_bytes += grid.element_count() * step.width;
      is_in_place |= std::ranges::count(command.arrays, command.arrays[step.array]) > 1;
    }
    can_borrow = outputs == 1 || !is_in_place;
    const std::size_t parts = std::max<std::size_t>(command.program.steps.size() - outputs, 1);
    lookahead_bytes =
        kLineBytes * divide_up(loaded_width * grid.tile_elements(), parts * kLineBytes);
  }

  const Elementwise& command;
  Tile::Grid grid;
  std::vector<TileFunction> functions;
  /// The step, if any, that computes a value which the next one stores.
  std::optional<std::size_t> stored_function;
  std::size_t result_bytes = 0;
  bool is_in_place = false;
  /// Whether inputs may be read where they lie, since no store changes them before their last use.
  bool can_borrow;
  /// How much of the inputs' next tiles to ask for between two steps.
  std::size_t lookahead_bytes;
};

class Interpreter {
 public:
  Interpreter(const Prepared& prepared, Simd simd)
      : prepared_(prepared),
        program_(prepared.command.program),
        simd_(simd),
        writer_(prepared.result_bytes, prepared.is_in_place),
        buffer_bytes_(
            blocks_for(std::min(prepared.grid.tile_elements(), prepared.grid.element_count())) *
            kBlockElements * (program_.is_wide ? 8 : 4)) {
    // The end of a last block is computed too, though never stored.
    std::fill_n(buffer(kFirstTurn), (2 + program_.slot_count) * buffer_bytes_, std::byte{0});
  }

  void run(const Tile& tile) {
    blocks_ = blocks_for(tile.size());
    for (std::size_t i = 0; i < program_.steps.size(); ++i) {
      const Step& step = program_.steps[i];
      if (step.kind == StepKind::kStore) {
        lookahead_.ask_for_rest();
        tile.store(operand(step.x, 0, step.width), array_of(step), writer_);
        continue;
      }
      lookahead_.ask_for(prepared_.lookahead_bytes);
      previous_ = compute(tile, step, prepared_.functions[i], place_for(tile, i));
      if (step.slot != Step::kNoSlot) slots_.at(step.slot) = previous_;
    }
  }

 private:
  // The buffers: one for each of the first few constants, one for each operand of a step that has
  // a later constant, two that take turns, and the slots.
  static constexpr std::size_t kKeptConstants = 4;
  static constexpr std::size_t kFirstTurn = kKeptConstants + 3;
  static constexpr std::size_t kFirstSlot = kFirstTurn + 2;
  static constexpr std::size_t kBufferCount = kFirstSlot + Program::kMaxSlots;
  static constexpr std::size_t kAlignment = 64;

  /// What the buffer for a constant operand holds.
  struct Filled {
    std::uint64_t bits = 0;
    std::size_t width = 0;
  };

  static std::size_t blocks_for(std::size_t count) { return divide_up(count, kBlockElements); }

  static bool has_whole_blocks(const Tile& tile) { return tile.size() % kBlockElements == 0; }

  std::byte* buffer(std::size_t index) { return memory_.data() + (index * buffer_bytes_); }

  Tile::Array array_of(const Step& step) const {
    return {step.array, prepared_.command.arrays[step.array], step.width};
  }

  /// Where a step puts its value. Values without a slot take turns in two buffers; but a function
  /// whose value is stored next can write the output itself, where that is laid out as a buffer.
  std::byte* place_for(const Tile& tile, std::size_t index) {
    if (index == prepared_.stored_function && !writer_.bypasses_cache() && has_whole_blocks(tile)) {
      std::byte* output = tile.find_whole(array_of(program_.steps[index + 1]));
      // A compiler may reach alignment through scalar code, whose functions round differently.
      if (output != nullptr && reinterpret_cast<std::uintptr_t>(output) % kAlignment == 0)
        return output;
    }
    const std::uint8_t slot = program_.steps[index].slot;
    return buffer(slot != Step::kNoSlot ? kFirstSlot + slot : kFirstTurn + (index % 2));
  }

  /// Returns where the value is, which is `result` unless it is borrowed.
  const std::byte* compute(const Tile& tile, const Step& step, TileFunction function,
                           std::byte* result) {
    if (function != nullptr) {
      function(simd_, {operand(step.x, 0, step.width), operand(step.y, 1, step.width),
                       operand(step.condition, 2, 1), result, blocks_});
    } else if (step.kind == StepKind::kPosition) {
      tile.list_offsets(step.array, reinterpret_cast<std::int64_t*>(result));
    } else {
      const bool may_borrow = prepared_.can_borrow && has_whole_blocks(tile);
      if (const std::byte* whole = tile.find_whole(array_of(step))) {
        lookahead_.follow(whole, tile.size() * step.width);
        if (may_borrow) return whole;
      }
      tile.load(simd_, array_of(step), result);
    }
    return result;
  }

  const std::byte* operand(Ref ref, std::size_t place, std::size_t width) {
    if (ref.kind == Ref::Kind::kSlot) return slots_.at(ref.index);
    if (ref.kind != Ref::Kind::kConstant) return previous_;
    const std::uint64_t bits = program_.constants[ref.index];
    // A condition may share its constant with an operand of another width.
    place = ref.index < kKeptConstants && place != 2 ? ref.index : kKeptConstants + place;
    if (Filled& filled = filled_.at(place); filled.bits != bits || filled.width != width) {
      filled = {bits, width};
      visit_width(width, [&]<class T>(std::type_identity<T>) {
        vectorized(simd_, [data = reinterpret_cast<T*>(buffer(place)), bits,
                           count = buffer_bytes_ / (program_.is_wide ? 8 : 4)] {
          std::fill_n(data, count, static_cast<T>(bits));
        });
      });
    }
    return buffer(place);
  }

  alignas(kAlignment) std::array<std::byte, kBufferCount * Tile::kCapacity * 8> memory_;
  const Prepared& prepared_;
  const Program& program_;
  Simd simd_;
  ResultWriter writer_;
  Lookahead lookahead_;
  std::size_t buffer_bytes_;
  std::size_t blocks_ = 0;
  const std::byte* previous_ = nullptr;
  std::array<const std::byte*, Program::kMaxSlots> slots_{};
  std::array<Filled, kFirstTurn> filled_{};
};

}  // namespace

void run(const Processor& processor, const Elementwise& command) {
  const Prepared prepared(command);
  // Each grain starts cold, so they are larger where each thread would still have several.
  const std::size_t share = prepared.grid.element_count() / processor.team.size();
  const std::size_t grain =
      std::clamp(share / 8, 64 * kKiB, 256 * kKiB) / prepared.grid.tile_elements();
  processor.team.for_ranges(prepared.grid.size(), grain, [&](std::size_t begin, std::size_t end) {
    Interpreter interpreter(prepared, processor.simd);
    for (std::size_t i = begin; i < end; ++i) interpreter.run(prepared.grid[i]);
  });
}

}  // namespace tensorhold::cpu
