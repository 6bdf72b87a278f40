/* The encoder's attention, in float32. It needs the whole sequence in one step.
 *
 * A source row has the queries, already scaled, then the keys, then the values. `option` is the
 * width of a head. Two tables add to the keys and values of the rows within `factor` of a query.
 */
#include "vector.h"

enum { QUERIES = 4 }; /* They share each load of a key or a value. */

#define NEGLIGIBLE (-60.f) /* A score this far under the best has no share worth a subnormal. */

INLINE void dot_products(float *const scores[QUERIES], int at, const float *const queries[QUERIES],
                         const float *key, int depth) {
  floats parts[QUERIES][PARTS] = {0};
  for (int c = 0; c < depth; c += BLOCK)
    UNROLLED for (int q = 0; q < QUERIES; q++)
      UNROLLED for (int p = 0; p < PARTS; p++)
        parts[q][p] = fused(load(queries[q] + c + p * LANES), load(key + c + p * LANES), parts[q][p]);
  UNROLLED for (int q = 0; q < QUERIES; q++) scores[q][at] = sum_block(parts[q]);
}

/* In place, but for the division: returns the sum. `scores` has room up to a whole block. */
static float softmax(float *scores, int length) {
  float best = scores[0];
  for (int j = 1; j < length; j++) best = scores[j] > best ? scores[j] : best;
  for (int j = length; j % BLOCK; j++) scores[j] = best + NEGLIGIBLE;
  floats totals[PARTS] = {0};
  for (int j = 0; j < length; j += BLOCK) {
    UNROLLED for (int p = 0; p < PARTS; p++) {
      floats share = exponential(maximum(load(scores + j + p * LANES) - best, splat(NEGLIGIBLE)));
      store(scores + j + p * LANES, share);
      totals[p] += share;
    }
  }
  return sum_block(totals);
}

INLINE void add_value(floats mixed[PARTS], float share, const float *value) {
  UNROLLED for (int p = 0; p < PARTS; p++)
    mixed[p] = fused(splat(share), load(value + p * LANES), mixed[p]);
}

void attend(const struct task *task) {
  const struct op *op = task->op;
  const struct rows source = source_rows(task);
  const int length = task->job->step->length, reach = (int)op->factor, span = 2 * reach + 1;
  const int head = task->column, depth = task->end_column - head;
  const float *near_keys = constant(task, op->weights_at), *near_values = near_keys + span * depth;
  float room[QUERIES][length + BLOCK], near_room[QUERIES][span];
  for (int t = task->start; t < task->stop; t += QUERIES) {
    const int count = smaller(QUERIES, task->stop - t);
    const float *queries[QUERIES];
    float *scores[QUERIES], *near[QUERIES], totals[QUERIES];
    for (int q = 0; q < QUERIES; q++) {
      queries[q] = (const float *)row(source, t + smaller(q, count - 1)) + head;
      scores[q] = room[q], near[q] = near_room[q];
    }
    for (int j = 0; j < length; j++)
      dot_products(scores, j, queries, (const float *)row(source, j) + op->width + head, depth);
    for (int k = 0; k < span; k++) dot_products(near, k, queries, near_keys + k * depth, depth);
    for (int q = 0; q < count; q++) {
      const int first = t + q - reach;
      for (int j = larger(0, first); j < smaller(length, first + span); j++)
        scores[q][j] += near[q][j - first];
      totals[q] = softmax(scores[q], length);
    }
    for (int c = 0; c < depth; c += BLOCK) {
      floats mixed[QUERIES][PARTS] = {0};
      for (int j = 0; j < length; j++) {
        const float *value = (const float *)row(source, j) + 2 * op->width + head + c;
        UNROLLED for (int q = 0; q < QUERIES; q++) add_value(mixed[q], scores[q][j], value);
      }
      for (int q = 0; q < count; q++) {
        const int first = t + q - reach;
        for (int j = larger(0, first); j < smaller(length, first + span); j++)
          add_value(mixed[q], scores[q][j], near_values + (j - first) * depth + c);
        float *to = (float *)row(own_rows(task), t + q) + head + c;
        UNROLLED for (int p = 0; p < PARTS; p++) store(to + p * LANES, mixed[q][p] / totals[q]);
      }
    }
  }
}
