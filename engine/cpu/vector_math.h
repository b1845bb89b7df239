// Tells GCC of the vector forms that glibc has for these functions, so that loops over them
// vectorise. glibc's own header does so only under -ffast-math. They are within 4 units in the last
// place. pow is left out, because its exact cases must stay exact.
#pragma once

#include <cmath>

#if defined(__x86_64__) && !defined(__clang__) && defined(__GLIBC__) && __GLIBC_MINOR__ >= 35
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wredundant-decls"
extern "C" {
[[gnu::simd("notinbranch")]] double atan2(double, double) noexcept, cos(double) noexcept,
    erf(double) noexcept, erfc(double) noexcept, exp(double) noexcept, expm1(double) noexcept,
    log(double) noexcept, log1p(double) noexcept, sin(double) noexcept, tan(double) noexcept,
    tanh(double) noexcept;

[[gnu::simd("notinbranch")]] float atan2f(float, float) noexcept, cosf(float) noexcept,
    erff(float) noexcept, erfcf(float) noexcept, expf(float) noexcept, expm1f(float) noexcept,
    logf(float) noexcept, log1pf(float) noexcept, sinf(float) noexcept, tanf(float) noexcept,
    tanhf(float) noexcept;
}
#pragma GCC diagnostic pop
#endif
