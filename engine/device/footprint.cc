#include "engine/device/footprint.h"

#include <functional>
#include <utility>
#include <variant>

namespace tensorhold {
namespace {

struct Collector {
  std::vector<Access> accesses;

  void add(const void* data, std::size_t size, bool is_write) {
    if (data != nullptr && size > 0)
      accesses.push_back({static_cast<const std::byte*>(data), size, is_write});
  }
  void read(const void* data, std::size_t size) { add(data, size, false); }
  void write(const void* data, std::size_t size) { add(data, size, true); }

  void add(const Selection& selection, bool is_write) {
    add(selection.bits, selection.chunks * Selection::kChunkWords * 4, is_write);
    add(selection.sizes, selection.chunks * 4, is_write);
  }

  static std::size_t array_bytes(const auto& command) {
    return command.header.element_count * size_of(command.dtype);
  }
  static std::size_t bitmap_bytes(const CodeHeader& header) {
    return sizeof header + (4 * bitmap_words(header.element_count));
  }
  static std::size_t entries_bytes(const CodeHeader& header) {
    return sizeof header + (std::size_t{4} * header.entry_count);
  }

  void operator()(const Copy& copy) {
    read(copy.source, copy.size_bytes);
    write(copy.destination, copy.size_bytes);
  }

  void operator()(const WeightedSum& sum) {
    const std::size_t result_bytes = sum.count * size_of(sum.rule.output);
    read(sum.base, result_bytes);
    for (const SumTerm& term : sum.terms) read(term.data, sum.count * size_of(sum.rule.input));
    for (const std::byte* destination : sum.destinations) write(destination, result_bytes);
  }

  template <class Kind>
  void operator()(const Batch<Kind>& batch) {
    for (const Kind& command : batch.commands) (*this)(command);
  }

  void operator()(const TrimmedMean& mean) {
    for (const std::byte* input : mean.inputs) read(input, mean.count * size_of(mean.rule.input));
    write(mean.destination, mean.count * size_of(mean.rule.output));
  }

  void operator()(const Elementwise& command) {
    for (const Step& step : command.program.steps) {
      if (step.kind != StepKind::kLoad && step.kind != StepKind::kStore) continue;
      std::int64_t lowest = 0;
      std::int64_t highest = 0;
      for (std::size_t level = 0; level < command.loop.rank(); ++level) {
        const std::int64_t reach =
            command.loop.strides_of(step.array)[level] * (command.loop.extents[level] - 1);
        (reach < 0 ? lowest : highest) += reach;
      }
      add(command.arrays[step.array] + (lowest * step.width), (highest - lowest + 1) * step.width,
          step.kind == StepKind::kStore);
    }
  }

  void operator()(const Join& join) {
    const bool is_to_whole = join.direction == Join::Direction::kToWhole;
    std::size_t pitch = 0;
    for (const Join::Part& part : join.parts) {
      add(part.data, join.rows * part.row_bytes, !is_to_whole);
      pitch += part.row_bytes;
    }
    add(join.whole, join.rows * pitch, is_to_whole);
  }

  void operator()(const Gather& gather) {
    read(gather.indices, 8 * gather.result_rows * (gather.has_own_indices ? gather.groups : 1));
    read(gather.source, gather.groups * gather.source_rows * gather.row_bytes);
    write(gather.destination, gather.groups * gather.result_rows * gather.row_bytes);
  }

  void operator()(const Permute& permute) {
    write(permute.destination, 8 * permute.permutation.count());
  }

  void operator()(const Sort& sort) {
    const std::size_t count = sort.rows * sort.length;
    read(sort.input, count * size_of(sort.dtype));
    write(sort.values, count * size_of(sort.dtype));
    write(sort.indices, count * 8);
  }

  void operator()(const Reduce& reduce) {
    const std::size_t results = reduce.outer * reduce.inner;
    read(reduce.input, results * reduce.length * size_of(reduce.rule.input));
    read(reduce.centers, results * 8);
    write(reduce.destination, results * size_of(reduce.rule.output));
  }

  void operator()(const Matmul& product) {
    const std::size_t width = size_of(product.dtype);
    read(product.left.data,
         (product.left.is_shared ? 1 : product.batch) * product.rows * product.depth * width);
    read(product.right.data,
         (product.right.is_shared ? 1 : product.batch) * product.depth * product.columns * width);
    write(product.destination, product.batch * product.rows * product.columns * width);
  }

  void operator()(const EncodeBitmap& encode) {
    read(encode.input, array_bytes(encode));
    write(encode.residual, array_bytes(encode));
    write(encode.code, bitmap_bytes(encode.header));
  }

  void operator()(const DecodeBitmap& decode) {
    read(decode.code, bitmap_bytes(decode.header));
    write(decode.target, array_bytes(decode));
  }

  void operator()(const SelectEntries& select) {
    read(select.input, array_bytes(select));
    add(select.selection, true);
  }

  void operator()(const EncodeThreshold& encode) {
    add(encode.selection, false);
    read(encode.input, array_bytes(encode));
    write(encode.residual, array_bytes(encode));
    write(encode.code, entries_bytes(encode.header));
  }

  void operator()(const CheckEntries& check) {
    read(check.code, entries_bytes(check.header));
    write(check.faults, 4);
  }

  void operator()(const DecodeThreshold& decode) {
    read(decode.code, entries_bytes(decode.header));
    write(decode.target, array_bytes(decode));
  }
};

}  // namespace

std::vector<Access> footprint_of(const Command& command) {
  constexpr std::size_t kUsualAccesses = 4;
  Collector collector;
  collector.accesses.reserve(kUsualAccesses);
  std::visit(std::ref(collector), command);
  return std::move(collector.accesses);
}

}  // namespace tensorhold
