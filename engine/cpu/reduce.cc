// Keeps a row of running states, and merges one run of neighbouring elements into it at a time. A
// run is part of a long row of the input, or several short rows.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kMaxLanes = 512;

/// How a reduction is cut into pieces, which its shape alone decides.
struct Cut {
  explicit Cut(const Reduce& reduce)
      : columns(std::min(reduce.inner, kMaxLanes)),
        bands(divide_up(reduce.inner, columns)),
        rows_in_run(std::max<std::size_t>(
            std::min<std::size_t>((reduce.length >= 4096 ? 256 : 32) / columns, reduce.length), 1)),
        chunks(std::clamp<std::size_t>(reduce.length * columns / kPieceElements, 1,
                                       divide_up(kEnoughPieces, reduce.outer * bands))),
        chunk_rows(divide_up(divide_up(reduce.length, chunks), rows_in_run) * rows_in_run) {}

  static constexpr std::size_t kPieceElements = 64 * kKiB;
  static constexpr std::size_t kEnoughPieces = 256;

  /// The inner axis is cut into bands of this many.
  std::size_t columns;
  std::size_t bands;
  std::size_t rows_in_run;
  /// The reduced axis is cut into chunks, whose states are merged afterwards.
  std::size_t chunks;
  std::size_t chunk_rows;
};

/// Rows of one band.
struct Piece {
  const std::byte* data;
  std::size_t first_row;
  std::size_t rows;
  std::size_t columns;
};

template <class Reducer>
class Folder {
 public:
  using State = Reducer::State;

  Folder(const Reduce& reduce, const Cut& cut, const Reducer& reducer, Simd simd)
      : reduce_(reduce), cut_(cut), reducer_(reducer), simd_(simd) {
    reducer.visit_element(
        [this]<class T>(std::type_identity<T>) { merge_rows_ = &Folder::merge_rows<T>; });
  }

  /// Gives the state of each column.
  std::span<const State> fold(const Piece& piece, const double* centers) {
    const std::size_t lanes = cut_.rows_in_run * piece.columns;
    std::fill_n(states_.begin(), lanes, Reducer::identity());
    for (std::size_t lane = 0; centers != nullptr && lane < lanes; ++lane) {
      centers_[lane] = lane < piece.columns ? centers[lane] : centers_[lane - piece.columns];
    }
    (this->*merge_rows_)(piece);
    if constexpr (std::same_as<Reducer, reducers::ArgExtreme>) {
      for (std::size_t lane = 0; lane < std::min(lanes, piece.rows * piece.columns); ++lane) {
        states_[lane].index += lane / piece.columns;
      }
    }
    for (std::size_t rows = cut_.rows_in_run; rows > 1; rows -= rows / 2) {
      const State* upper = states_.data() + ((rows - (rows / 2)) * piece.columns);
      for (std::size_t lane = 0; lane < rows / 2 * piece.columns; ++lane) {
        states_[lane] = Reducer::merge(states_[lane], upper[lane]);
      }
    }
    return std::span(states_).first(piece.columns);
  }

 private:
  /// Each term is given the index of its run's first row.
  template <class T>
  void merge_rows(const Piece& given) {
    vectorized(simd_, [&] {
      const Piece piece = given;
      const Reducer reducer = reducer_;
      const std::size_t rows_in_run = cut_.rows_in_run;
      const std::size_t pitch = reduce_.inner;
      for (std::size_t row = 0; row < piece.rows; row += rows_in_run) {
        const T* run = reinterpret_cast<const T*>(piece.data) + (row * pitch);
        const std::size_t lanes = std::min(rows_in_run, piece.rows - row) * piece.columns;
        TENSORHOLD_INDEPENDENT
        for (std::size_t lane = 0; lane < lanes; ++lane) {
          states_[lane] = Reducer::merge(
              states_[lane], reducer.term(run[lane], {piece.first_row + row, centers_[lane]}));
        }
      }
    });
  }

  alignas(64) std::array<State, kMaxLanes> states_{};
  alignas(64) std::array<double, kMaxLanes> centers_{};
  const Reduce& reduce_;
  const Cut& cut_;
  const Reducer& reducer_;
  Simd simd_;
  void (Folder::*merge_rows_)(const Piece&) = nullptr;
};

template <class Reducer>
void reduce_with(const Processor& processor, const Reduce& reduce, const Reducer& reducer) {
  using State = Reducer::State;
  const Cut cut(reduce);
  auto* partial = reinterpret_cast<State*>(processor.scratch);
  const std::size_t input_width = size_of(reduce.rule.input);
  const std::size_t result_width = size_of(reduce.rule.output);
  const auto finish = [&](std::size_t result, State state) {
    write_bits(reduce.destination, result, result_width, reducer.finish(state));
  };

  const std::size_t grain = divide_up(Cut::kPieceElements, (cut.chunk_rows + 16) * cut.columns);
  processor.team.for_ranges(
      reduce.outer * cut.chunks * cut.bands, grain, [&](std::size_t begin, std::size_t end) {
        Folder<Reducer> folder(reduce, cut, reducer, processor.simd);
        for (std::size_t i = begin; i < end; ++i) {
          const std::size_t column = i % cut.bands * cut.columns;
          const std::size_t chunk = i / cut.bands % cut.chunks;
          const std::size_t outer = i / cut.bands / cut.chunks;
          const std::size_t row = std::min(chunk * cut.chunk_rows, reduce.length);
          const std::size_t rows = std::min(cut.chunk_rows, reduce.length - row);
          const std::size_t offset =
              rows == 0 ? 0 : (((outer * reduce.length) + row) * reduce.inner) + column;
          std::size_t result = (outer * reduce.inner) + column;
          const Piece piece{reduce.input + (offset * input_width), row, rows,
                            std::min(cut.columns, reduce.inner - column)};
          for (const State& state :
               folder.fold(piece, reduce.centers == nullptr ? nullptr : reduce.centers + result)) {
            if (cut.chunks == 1) {
              finish(result++, state);
            } else {
              partial[(result++ * cut.chunks) + chunk] = state;
            }
          }
        }
      });

  for (std::size_t result = 0; cut.chunks > 1 && result < reduce.outer * reduce.inner; ++result) {
    const State* states = partial + (result * cut.chunks);
    finish(result, std::accumulate(states + 1, states + cut.chunks, *states, Reducer::merge));
  }
}

}  // namespace

std::size_t scratch_bytes(const Team& /*team*/, const Reduce& reduce) {
  const Cut cut(reduce);
  return cut.chunks == 1 ? 0 : reduce.outer * reduce.inner * cut.chunks * reducers::kMaxStateBytes;
}

void run(const Processor& processor, const Reduce& reduce) {
  visit_reducer(reduce.rule, [&](const auto& reducer) { reduce_with(processor, reduce, reducer); });
}

}  // namespace tensorhold::cpu
