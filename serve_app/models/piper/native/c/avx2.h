/* AVX2 with FMA. */
#pragma once

#include <immintrin.h>

/* 12 sums, 2 of weights, a pair and a product fill the 16 registers. */
enum { LANES = 8, TILE_ROWS = 6, TILE_BLOCKS = 1 };

typedef __m256 floats;
typedef __m256i sums, weight_pairs, input_pair;

INLINE floats splat(float x) { return _mm256_set1_ps(x); }
INLINE floats fused(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats maximum(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats minimum(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE floats to_floats(sums x) { return _mm256_cvtepi32_ps(x); }

INLINE float sum_block(const floats parts[2]) {
  __m256 eight = parts[0] + parts[1];
  __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
  __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

INLINE void store_rounded(int16_t *to, const floats parts[2]) {
  __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(parts[0]), _mm256_cvtps_epi32(parts[1]));
  _mm256_storeu_si256((void *)to, _mm256_permute4x64_epi64(packed, 0xd8));
}

INLINE weight_pairs load_weights(const void *from) {
  return _mm256_loadu_si256(from);
}

INLINE input_pair load_pair(const char *from) {
  return _mm256_castps_si256(_mm256_broadcast_ss((const void *)from));
}

/* Given intrinsics, compilers do all the products first, and spill the sums to make room. */
INLINE sums add_product(sums sum, weight_pairs w, input_pair x) {
  sums spare;
  __asm__("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(spare) : "x"(w), "x"(x));
  return sum;
}
