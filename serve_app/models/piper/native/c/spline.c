/* The duration predictor's inverse rational-quadratic spline, on the addend's first column.
 *
 * A source row has the bins' widths and heights, before their softmax, and then the slopes between
 * bins. `option` is the number of bins, and past `factor` the spline is the identity.
 * It is in double precision, so that libraries' differences in `exp` are lost in the last rounding.
 */
#include <math.h>
#include <string.h>

#include "program.h"

#define LEAST 1e-3 /* Of a bin's share of the range, and of a slope. */

static void find_knots(double *knots, const float *sizes, int bins, double bound) {
  double best = sizes[0], total = 0;
  for (int i = 1; i < bins; i++) best = fmax(best, sizes[i]);
  for (int i = 0; i < bins; i++) total += knots[i + 1] = exp(sizes[i] - best);
  knots[0] = -bound;
  for (int i = 0; i < bins; i++)
    knots[i + 1] = knots[i] + 2 * bound * (LEAST + (1 - LEAST * bins) * knots[i + 1] / total);
}

static double slope_at(int knot, const float *slopes, int bins) {
  if (knot == 0 || knot == bins) return 1;
  double x = slopes[knot - 1];
  return LEAST + fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double invert(double y, const float *shape, int bins, double bound) {
  if (!(fabs(y) < bound)) return y;
  double xs[bins + 1], ys[bins + 1];
  find_knots(xs, shape, bins, bound);
  find_knots(ys, shape + bins, bins, bound);
  int bin = 0;
  while (bin < bins - 1 && y >= ys[bin + 1]) bin++;
  double dx = xs[bin + 1] - xs[bin], dy = ys[bin + 1] - ys[bin], mean = dy / dx;
  double low = slope_at(bin, shape + 2 * bins, bins), high = slope_at(bin + 1, shape + 2 * bins, bins);
  /* The share t of the bin solves a t^2 + b t = c. */
  double above = y - ys[bin], bend = above * (low + high - 2 * mean);
  double a = bend + dy * (mean - low), b = dy * low - bend, c = mean * above;
  return xs[bin] + dx * 2 * c / (b + sqrt(fmax(b * b + 4 * a * c, 0)));
}

void invert_spline(const struct task *task) {
  const struct op *op = task->op;
  for (int t = task->start; t < task->stop; t++) {
    const float *y = row(addend_rows(task, 0), t);
    float *to = memset(row(own_rows(task), t), 0, op->row_bytes);
    *to = (float)invert(*y, row(source_rows(task), t), op->option, op->factor);
  }
}
