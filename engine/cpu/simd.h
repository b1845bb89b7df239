// Choosing the processor's vector instructions at run time.
//
// Kernels are plain loops over the scalar functions that they share with the GPU. `vectorized`
// inlines such a loop into one function for each instruction set, and the compiler vectorises each.
#pragma once

#include <cstdint>
#include <string_view>

/// Promises that the turns of the loop that follows do not depend on each other. Unlike `omp simd`,
/// it lets GCC keep the structs within a turn in registers.
#ifdef __clang__
#define TENSORHOLD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TENSORHOLD_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tensorhold::cpu {

enum class Simd : std::uint8_t { kBaseline, kAvx2, kAvx512 };

/// The widest that this processor runs.
Simd best_simd();

std::string_view to_string(Simd simd);

template <class Loop>
[[gnu::flatten, gnu::noinline]] void run_baseline(const Loop& loop) {
  loop();
}

#ifdef __x86_64__
template <class Loop>
[[gnu::flatten, gnu::target("avx2")]] void run_avx2(const Loop& loop) {
  loop();
}

template <class Loop>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void run_avx512(
    const Loop& loop) {
  loop();
}
#endif

/// Runs `loop()` with the instructions of `simd`.
template <class Loop>
void vectorized([[maybe_unused]] Simd simd, const Loop& loop) {
#ifdef __x86_64__
  if (simd == Simd::kAvx512) return run_avx512(loop);
  if (simd == Simd::kAvx2) return run_avx2(loop);
#endif
  run_baseline(loop);
}

}  // namespace tensorhold::cpu
