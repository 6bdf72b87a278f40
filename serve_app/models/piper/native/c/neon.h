/* NEON, as every 64-bit Arm has it. */
#pragma once

#include <arm_neon.h>

enum { LANES = 4, TILE_ROWS = 4, TILE_BLOCKS = 1 };

typedef float32x4_t floats;
typedef int32x4_t sums;
typedef int16x4x2_t weight_pairs; /* Four columns' weights for one channel, and for the next. */
typedef int16x4_t input_pair;

INLINE floats splat(float x) { return vdupq_n_f32(x); }
INLINE floats fused(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE floats maximum(floats a, floats b) { return vmaxq_f32(a, b); }
INLINE floats minimum(floats a, floats b) { return vminq_f32(a, b); }
INLINE floats to_floats(sums x) { return vcvtq_f32_s32(x); }

INLINE float sum_block(const floats parts[4]) {
  floats four = (parts[0] + parts[2]) + (parts[1] + parts[3]);
  return vpadds_f32(vget_low_f32(four) + vget_high_f32(four));
}

INLINE void store_rounded(int16_t *to, const floats parts[4]) {
  UNROLLED for (int i = 0; i < 4; i++) vst1_s16(to + 4 * i, vqmovn_s32(vcvtnq_s32_f32(parts[i])));
}

INLINE weight_pairs load_weights(const void *from) { return vld2_s16(from); }

/* The two values after the pair are not used. A row's scale follows its last pair. */
INLINE input_pair load_pair(const char *from) { return vld1_s16((const void *)from); }

INLINE sums add_product(sums sum, weight_pairs w, input_pair x) {
  return vmlal_lane_s16(vmlal_lane_s16(sum, w.val[0], x, 0), w.val[1], x, 1);
}
