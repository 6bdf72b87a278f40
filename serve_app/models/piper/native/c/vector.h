/* Vectors of the build's instruction set, and arithmetic that gives the same bits on all of them.
 *
 * That takes three rules. Only operations that IEEE 754 rounds exactly are used. A multiply and an
 * add are fused only where that is written. A sum along a row is kept as BLOCK partial sums, which
 * `sum_block` adds in one order: each with the one 8 further on, then 4, then 2, then 1.
 */
#pragma once

#include <string.h>

#include "program.h"

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__ /* Given a count, it unrolls before it knows a loop's length, and badly. */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#if defined(ISA_AVX512)
#include "avx512.h"
#elif defined(ISA_AVX2)
#include "avx2.h"
#elif defined(ISA_NEON)
#include "neon.h"
#endif

enum { PARTS = BLOCK / LANES }; /* The vectors in a block. */

typedef uint32_t bits __attribute__((vector_size(sizeof(floats))));

INLINE floats load(const float *from) {
  floats value;
  memcpy(&value, from, sizeof value);
  return value;
}

INLINE void store(float *to, floats value) { memcpy(to, &value, sizeof value); }

INLINE floats leaky(floats x, floats slope) { return maximum(x, x * slope); }

INLINE floats clamp(floats x, float bound) {
  return minimum(maximum(x, splat(-bound)), splat(bound));
}

/* For |x| up to 87. It is 2^n e^r, with e^r from its series. */
INLINE floats exponential(floats x) {
  const floats rounder = splat(0x1.8p23f); /* Adding it leaves an integer in the lowest bits. */
  floats shifted = fused(x, splat(1.44269504f), rounder), n = shifted - rounder;
  floats r = fused(n, splat(-0.69314718f), x), series = splat(1.f / 720);
  const float terms[] = {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
  UNROLLED for (int i = 0; i < 6; i++) series = fused(series, r, splat(terms[i]));
  return (floats)((bits)series + ((bits)shifted << 23));
}
