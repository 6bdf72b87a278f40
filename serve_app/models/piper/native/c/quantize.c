/* Turns rows into 16-bit integers for a convolution.
 *
 * Each row has a scale of its own, which brings its Euclidean length to ROW_LENGTH. packing.py
 * keeps one tap's weights for one column under 65,536 in length. By Cauchy-Schwarz no part of a
 * tap's sum can then reach 2^31, whatever the input.
 */
#include <math.h>

#include "vector.h"

#define ROW_LENGTH 32000.f /* Under 32,768 by more than rounding can add. */
#define LEAST_SQUARES 1e-30f
#define MOST_SQUARES 1e30f

/* A leaky ReLU, and then each row as integers followed by their scale. */
void quantize(const struct task *task) {
  const struct rows source = source_rows(task), own = own_rows(task);
  const int width = task->op->width;
  const floats slope = splat(task->op->factor);
  for (int t = task->start; t < task->stop; t++) {
    const float *from = row(source, t);
    int16_t *to = row(own, t);
    floats parts[PARTS] = {0};
    for (int c = 0; c < width; c += BLOCK) {
      UNROLLED for (int p = 0; p < PARTS; p++) {
        floats x = leaky(load(from + c + p * LANES), slope);
        parts[p] = fused(x, x, parts[p]);
      }
    }
    float squares = sum_block(parts) + LEAST_SQUARES;
    if (!(squares < MOST_SQUARES)) { /* No signal is this loud, or NaN. It counts as silence. */
      memset(to, 0, own.stride);
      continue;
    }
    float scale = sqrtf(squares) * (1 / ROW_LENGTH);
    floats inverse = splat(1 / scale);
    for (int c = 0; c < width; c += BLOCK) {
      UNROLLED for (int p = 0; p < PARTS; p++)
        parts[p] = leaky(load(from + c + p * LANES), slope) * inverse;
      store_rounded(to + c, parts);
    }
    memcpy(to + width, &scale, sizeof scale);
  }
}
