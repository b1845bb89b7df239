// A team of threads reduces one chunk of one sub-array. If there are too few sub-arrays to fill the
// GPU, each has several chunks, and a second pass merges their states. There are no atomics, so a
// result is the same from run to run.
#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "engine/cuda/block_index.cuh"

namespace tensorhold::cuda {
namespace {

constexpr unsigned kLoadsInFlight = 8;
constexpr std::size_t kEnoughThreads = std::size_t{1} << 19U;
constexpr std::size_t kMinTermsForChunk = 32;

/// Chunks interleave, so that neighbouring threads read neighbouring elements.
struct Pass {
  const std::byte* input;
  /// Whether the input is the states of an earlier pass.
  bool merges;
  std::uint64_t teams;
  std::uint64_t length;
  Divisor inner;
  Divisor chunks;
  unsigned team_bits;
  const double* centers;
  /// The results if there is one chunk, and otherwise states.
  std::byte* output;
  unsigned result_width;
};

/// The calling thread's share of a sub-array.
struct Share {
  std::uint64_t first_index;
  std::uint64_t index_step;
  std::uint64_t length;
  std::uint64_t first_offset;
  std::uint64_t offset_step;
};

template <class Reducer, class T, class Term>
__device__ typename Reducer::State fold(const T* input, const Share& share, const Term& term) {
  auto state = Reducer::identity();
  std::uint64_t index = share.first_index;
  input += share.first_offset;
#pragma unroll 1
  while (index + (kLoadsInFlight - 1) * share.index_step < share.length) {
    T items[kLoadsInFlight];
#pragma unroll
    for (unsigned k = 0; k < kLoadsInFlight; ++k) items[k] = input[k * share.offset_step];
#pragma unroll
    for (unsigned k = 0; k < kLoadsInFlight; ++k)
      state = Reducer::merge(state, term(items[k], index + k * share.index_step));
    index += kLoadsInFlight * share.index_step;
    input += kLoadsInFlight * share.offset_step;
  }
#pragma unroll 1
  for (; index < share.length; index += share.index_step, input += share.offset_step) {
    state = Reducer::merge(state, term(*input, index));
  }
  return state;
}

template <class Reducer>
struct Task {
  Pass pass;
  Reducer reducer;
};

template <class Reducer>
__device__ void reduce_block(const Pass& pass, const Reducer& reducer, unsigned block) {
  using State = typename Reducer::State;
  const unsigned team_size = 1U << pass.team_bits;
  const unsigned member = threadIdx.x & (team_size - 1);
  const std::uint64_t team = (std::uint64_t{block} * kBlockThreads + threadIdx.x) >> pass.team_bits;
  std::uint64_t outer = team;
  const std::uint64_t column = pass.inner.split(outer);
  const std::uint64_t chunk = pass.chunks.split(outer);
  const std::uint64_t inner = pass.inner.value();

  State state = Reducer::identity();
  if (team < pass.teams) {
    const std::uint64_t first = chunk * team_size + member;
    const std::uint64_t step = pass.chunks.value() * team_size;
    const Share share{first, step, pass.length, (outer * pass.length + first) * inner + column,
                      step * inner};
    if (pass.merges) {
      state = fold<Reducer>(reinterpret_cast<const State*>(in_global(pass.input)), share,
                            [](State partial, std::uint64_t) { return partial; });
    } else {
      const double center = pass.centers == nullptr ? 0 : pass.centers[outer * inner + column];
      reducer.visit_element([&]<class T>(std::type_identity<T>) {
        state = fold<Reducer>(
            reinterpret_cast<const T*>(in_global(pass.input)), share,
            [&](T element, std::uint64_t index) { return reducer.term(element, {index, center}); });
      });
    }
  }

  __shared__ State states[kBlockThreads];
  for (unsigned half = team_size / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) states[threadIdx.x] = state;
    __syncthreads();
    if (member < half) state = Reducer::merge(state, states[threadIdx.x + half]);
  }
  if (member != 0 || team >= pass.teams) return;
  if (pass.chunks.value() > 1) {
    reinterpret_cast<State*>(pass.output)[team] = state;
  } else {
    write_bits(pass.output, team, pass.result_width, reducer.finish(state));
  }
}

template <class Reducer>
__global__ void __launch_bounds__(kBlockThreads)
    reduce_pass(const __grid_constant__ Task<Reducer> task) {
  reduce_block(task.pass, task.reducer, blockIdx.x);
}

template <class Reducer>
__global__ void __launch_bounds__(kBlockThreads)
    listed_passes(const Task<Reducer>* __restrict__ tasks, const BlockIndex index) {
  const auto [command, block] = index.find(blockIdx.x);
  reduce_block(tasks[command].pass, tasks[command].reducer, block);
}

unsigned team_bits_for(std::size_t length) {
  return std::bit_width(std::clamp<std::size_t>(length / kLoadsInFlight, 1, kBlockThreads)) - 1;
}

Pass first_pass(const Reduce& reduce) {
  const unsigned team_bits = reduce.inner == 1 ? team_bits_for(reduce.length) : 0;
  const std::size_t results = reduce.outer * reduce.inner;
  const std::size_t chunks =
      std::clamp<std::size_t>((reduce.length >> team_bits) / kMinTermsForChunk, 1,
                              divide_up(kEnoughThreads, results << team_bits));
  return {reduce.input,
          false,
          results * chunks,
          reduce.length,
          Divisor(reduce.inner),
          Divisor(chunks),
          team_bits,
          reduce.centers,
          reduce.destination,
          static_cast<unsigned>(size_of(reduce.rule.output))};
}

template <class Reducer>
void launch_tasks(const Queue& queue, const std::vector<Task<Reducer>>& tasks) {
  BlockRuns runs;
  for (const auto& [pass, reducer] : tasks)
    runs.add(Grid::over(pass.teams << pass.team_bits).blocks);
  if (tasks.size() == 1) {
    start(queue, reduce_pass<Reducer>, {runs.total()}, tasks.front());
  } else if (!tasks.empty()) {
    DeviceTables tables(queue, tasks.size() * (sizeof(Task<Reducer>) + BlockRuns::kTableBytes));
    const Task<Reducer>* listed = tables.add(tasks);
    const BlockIndex index = runs.add_to(tables);
    tables.upload();
    start(queue, listed_passes<Reducer>, {runs.total()}, listed, index);
  }
}

template <class Reducer>
void launch_with(const Queue& queue, std::span<const Reduce> reductions) {
  std::vector<Task<Reducer>> firsts;
  std::vector<Task<Reducer>> seconds;
  std::byte* states = queue.scratch;
  for (const Reduce& reduce : reductions) {
    visit_reducer(reduce.rule, [&]<class Own>([[maybe_unused]] const Own& reducer) {
      if constexpr (std::same_as<Own, Reducer>) firsts.push_back({first_pass(reduce), reducer});
    });
    auto& [first, reducer] = firsts.back();
    const std::size_t chunks = first.chunks.value();
    if (chunks == 1) continue;
    first.output = states;
    seconds.push_back({{states, true, first.teams / chunks, chunks, first.inner, Divisor(1),
                        team_bits_for(chunks), nullptr, reduce.destination, first.result_width},
                       reducer});
    states += scratch_bytes(reduce);
  }
  launch_tasks(queue, firsts);
  launch_tasks(queue, seconds);
}

void launch_all(const Queue& queue, std::span<const Reduce> reductions) {
  visit_reducer(reductions.front().rule,
                [&]<class Reducer>(const Reducer&) { launch_with<Reducer>(queue, reductions); });
}

}  // namespace

std::size_t scratch_bytes(const Reduce& reduce) {
  const Pass pass = first_pass(reduce);
  return pass.chunks.value() == 1 ? 0 : pass.teams * reducers::kMaxStateBytes;
}

std::size_t scratch_bytes(const Batch<Reduce>& batch) {
  std::size_t total = 0;
  for (const Reduce& reduce : batch.commands) total += scratch_bytes(reduce);
  return total;
}

void launch(const Queue& queue, const Reduce& reduce) { launch_all(queue, {&reduce, 1}); }
void launch(const Queue& queue, const Batch<Reduce>& batch) { launch_all(queue, batch.commands); }

}  // namespace tensorhold::cuda
