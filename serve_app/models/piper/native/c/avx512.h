/* AVX-512, with VNNI or without. */
#pragma once

#include <immintrin.h>

enum { LANES = 16, TILE_ROWS = 8, TILE_BLOCKS = 2 };

typedef __m512 floats;
typedef __m512i sums, weight_pairs, input_pair;

INLINE floats splat(float x) { return _mm512_set1_ps(x); }
INLINE floats fused(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE floats maximum(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE floats minimum(floats a, floats b) { return _mm512_min_ps(a, b); }
INLINE floats to_floats(sums x) { return _mm512_cvtepi32_ps(x); }

INLINE float sum_block(const floats parts[1]) {
  __m256 upper = _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(parts[0]), 1));
  __m256 eight = _mm512_castps512_ps256(parts[0]) + upper;
  __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
  __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

INLINE void store_rounded(int16_t *to, const floats parts[1]) {
  _mm256_storeu_si256((void *)to, _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(parts[0])));
}

INLINE weight_pairs load_weights(const void *from) { return _mm512_loadu_si512(from); }

INLINE input_pair load_pair(const char *from) {
  int32_t pair;
  memcpy(&pair, from, sizeof pair);
  return _mm512_set1_epi32(pair);
}

/* Given intrinsics, compilers copy and spill the sums. */
INLINE sums add_product(sums sum, weight_pairs w, input_pair x) {
#ifdef __AVX512VNNI__
  __asm__("vpdpwssd %1, %2, %0" : "+v"(sum) : "v"(w), "v"(x));
#else
  sums spare;
  __asm__("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(spare) : "v"(w), "v"(x));
#endif
  return sum;
}
