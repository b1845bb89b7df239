// The work that a stream can be given. Commands hold plain addresses: whoever enqueues one keeps
// its memory alive until the stream has finished it.
//
// Unless a command says otherwise, its arrays are dense, it has at least one element to produce,
// and nothing that it writes overlaps anything that it reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "engine/core/divide_up.h"
#include "engine/ops/compression.h"
#include "engine/ops/elementwise/program.h"
#include "engine/ops/loop.h"
#include "engine/ops/permutation.h"
#include "engine/ops/product_arithmetic.h"
#include "engine/ops/reducers.h"
#include "engine/ops/sum_arithmetic.h"

namespace tensorhold {

/// What the addresses of an *aligned* array are a multiple of.
inline constexpr std::size_t kVectorAlignment = 32;

struct Copy {
  const std::byte* source;
  std::byte* destination;
  std::size_t size_bytes;
};

struct SumTerm {
  const std::byte* data;
  double weight;
};

/// Applies a SumRule to `count` elements of aligned arrays, and writes the result to every
/// destination. A destination may be the very range of the base or of a term.
struct WeightedSum {
  SumRule rule;
  std::size_t count;
  /// The elements that the sum starts from, or null.
  const std::byte* base;
  /// One or more.
  std::vector<SumTerm> terms;
  std::vector<std::byte*> destinations;
};

/// Sorts the inputs element by element, drops some at each end, and applies a SumRule to the rest
/// in ascending order. The destination may be the very range of an input.
struct TrimmedMean {
  SumRule rule;
  std::size_t count;
  std::size_t dropped;
  /// Whether a NaN makes the result NaN even if it is dropped.
  bool keeps_nan;
  std::vector<const std::byte*> inputs;
  std::byte* destination;
};

/// Runs a program at each point of a loop. An output may be the very elements of an input.
struct Elementwise {
  Program program;
  Loop loop;
  /// The element of each array at the loop's first point. Null for a position.
  std::vector<std::byte*> arrays;
};

/// Copies between some arrays and the one whose every row is their rows, end to end.
struct Join {
  enum class Direction : std::uint8_t { kToWhole, kToParts };

  struct Part {
    std::byte* data;
    /// Never 0.
    std::size_t row_bytes;
  };

  Direction direction;
  std::size_t rows;
  std::byte* whole;
  std::vector<Part> parts;
};

/// destination[g][i] = source[g][indices[i]], for each group g. Indices are valid, and negative
/// ones count from the end.
struct Gather {
  std::size_t groups;
  std::size_t source_rows;
  std::size_t result_rows;
  std::size_t row_bytes;
  /// Whether each group has indices of its own.
  bool has_own_indices;
  const std::int64_t* indices;
  const std::byte* source;
  std::byte* destination;
};

/// Writes a permutation out.
struct Permute {
  Permutation permutation;
  std::int64_t* destination;
};

/// Sorts each row, stably, with NaN as the largest value.
struct Sort {
  Dtype dtype;
  bool is_descending;
  std::size_t rows;
  std::size_t length;
  const std::byte* input;
  /// Either may be null.
  std::byte* values;
  std::int64_t* indices;
};

/// Reduces the middle axis of an array of shape [outer, length, inner]; `length` may be 0. How the
/// terms are grouped depends on the shape and the kind of device alone.
struct Reduce {
  ReductionRule rule;
  std::size_t outer;
  std::size_t length;
  std::size_t inner;
  const std::byte* input;
  /// One for each result; null stands for zeros.
  const double* centers;
  std::byte* destination;
};

/// Multiplies [rows, depth] by [depth, columns], `batch` times; `depth` is not 0. The dtype is a
/// float, or int64, which wraps.
struct Matmul {
  Dtype dtype;
  std::size_t batch;
  std::size_t rows;
  std::size_t depth;
  std::size_t columns;
  Factor left;
  Factor right;
  std::byte* destination;
};

/// Writes a whole code for an aligned array, which may be empty.
struct EncodeBitmap {
  CodeHeader header;
  Dtype dtype;
  const std::byte* input;
  /// Aligned. It may be the input, or null.
  std::byte* residual;
  std::uint32_t* code;
};

/// Adds a checked code to an aligned array.
struct DecodeBitmap {
  CodeHeader header;
  Dtype dtype;
  const std::uint32_t* code;
  std::byte* target;
};

/// A set of an array's elements, as a bit for each, with the size of each chunk of the set.
struct Selection {
  static constexpr std::size_t kChunkElements = 32768;
  static constexpr std::size_t kChunkWords = kChunkElements / 32;

  static std::size_t chunks_for(std::size_t count) { return divide_up(count, kChunkElements); }

  static std::size_t words_for(std::size_t count) { return chunks_for(count) * (kChunkWords + 1); }

  Selection(std::uint32_t* memory, std::size_t count)
      : chunks(chunks_for(count)), bits(memory), sizes(memory + (chunks * kChunkWords)) {}

  std::size_t chunks;
  std::uint32_t* bits;
  std::uint32_t* sizes;
};

/// Selects the elements that reach the threshold.
struct SelectEntries {
  CodeHeader header;
  Dtype dtype;
  const std::byte* input;
  Selection selection;
};

/// Writes a whole code for the first `header.entry_count` selected elements, if there are any.
struct EncodeThreshold {
  CodeHeader header;
  Dtype dtype;
  Selection selection;
  const std::byte* input;
  /// Holds the input's values already. It may be the input, or null.
  std::byte* residual;
  std::int32_t* code;
};

/// Sets `faults` to 0, or to what is wrong with the entries of a code whose header is right.
struct CheckEntries {
  CodeHeader header;
  const std::int32_t* code;
  std::uint32_t* faults;

  /// The size of a set with a bit for each element.
  std::size_t seen_bytes() const {
    return ((header.element_count / 32) + 1) * sizeof(std::uint32_t);
  }
};

/// Adds a checked code to an array.
struct DecodeThreshold {
  CodeHeader header;
  Dtype dtype;
  const std::int32_t* code;
  std::byte* target;
};

/// Commands that are independent of each other, in one launch or a few. They have in common:
///   WeightedSum  the accumulator
///   TrimmedMean  the number of inputs, and whether their elements take 8 bytes
///   Elementwise  the program and the strides, which are 0, or 1 for an aligned array, on one level
///   Reduce       the type of their reducers
///   the others   their `dtype`, if they have one
template <class Kind>
struct Batch {
  std::vector<Kind> commands;
};

template <class... Batchable>
using CommandWith = std::variant<Gather, Permute, Sort, Matmul, Batchable..., Batch<Batchable>...>;

using Command =
    CommandWith<Copy, WeightedSum, TrimmedMean, Elementwise, Join, Reduce, EncodeBitmap,
                DecodeBitmap, SelectEntries, EncodeThreshold, CheckEntries, DecodeThreshold>;

}  // namespace tensorhold
