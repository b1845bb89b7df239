// A team of threads reduces one chunk of one sub-array. If there are too few sub-arrays to fill the
// GPU, each has several chunks, and a second pass merges their states. There are no atomics, so a
// result is the same from run to run.
#include <algorithm>
#include <bit>
#include <vector>

#include "engine/cuda/tasks.cuh"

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
struct PassTask {
  std::size_t blocks() const { return divide_up(pass.teams << pass.team_bits, kBlockThreads); }
  __device__ void run(unsigned block) const;

  Pass pass;
  Reducer reducer;
};

template <class Reducer>
__device__ void PassTask<Reducer>::run(unsigned block) const {
  using State = typename Reducer::State;
  if (pass.merges) await_kernel_before();
  if (pass.chunks.value() > 1) admit_next_kernel();
  const unsigned team_size = 1U << pass.team_bits;
  const unsigned member = threadIdx.x & (team_size - 1);
  const std::uint64_t team = thread_in(block) >> pass.team_bits;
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
void launch_with(const Queue& queue, const std::vector<Reduce>& reductions) {
  std::vector<PassTask<Reducer>> firsts;
  std::vector<PassTask<Reducer>> seconds;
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
  start_tasks(queue, firsts);
  if (seconds.size() != 1) return start_tasks(queue, seconds);
  start_early(queue, run_task<PassTask<Reducer>>, {seconds.front().blocks()}, seconds.front());
}

}  // namespace

std::size_t scratch_bytes(const Reduce& reduce) {
  const Pass pass = first_pass(reduce);
  return pass.chunks.value() == 1 ? 0 : pass.teams * reducers::kMaxStateBytes;
}

void launch(const Queue& queue, const Batch<Reduce>& batch) {
  visit_reducer(batch.commands.front().rule, [&]<class Reducer>(const Reducer&) {
    launch_with<Reducer>(queue, batch.commands);
  });
}

}  // namespace tensorhold::cuda
