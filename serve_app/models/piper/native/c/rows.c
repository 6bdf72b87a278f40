/* The light ops, in float32, a row at a time. */
#include <math.h>

#include "vector.h"

#define NORM_EPSILON 1e-5f
#define SATURATED 20 /* Past this, tanh and the sigmoid no longer change. */

/* `option` is the column where this tensor starts in the input. */
void load_input(const struct task *task) {
  const struct step *step = task->job->step;
  for (int t = task->start; t < task->stop; t++) {
    const float *from = task->job->input + (ptrdiff_t)(t - step->input_start) * step->input_width;
    memcpy(row(own_rows(task), t), from + task->op->option, task->op->row_bytes);
  }
}

/* `option` is the column where the source starts in the output. */
void store_output(const struct task *task) {
  const struct step *step = task->job->step;
  for (int t = task->start; t < task->stop; t++) {
    float *to = task->job->output + (ptrdiff_t)(t - step->first) * step->output_width;
    memcpy(to + task->op->option, row(source_rows(task), t), source_width(task) * sizeof(float));
  }
}

INLINE floats tanh_over(floats x, floats divisor) {
  floats rise = exponential(clamp(x, SATURATED) * 2);
  return (rise - 1) / ((rise + 1) * divisor);
}

/* tanh of a row's first half, times the sigmoid of its second. */
void gate(const struct task *task) {
  const int width = task->op->width;
  for (int t = task->start; t < task->stop; t++) {
    const float *from = row(source_rows(task), t);
    float *to = row(own_rows(task), t);
    for (int c = 0; c < width; c += LANES) {
      floats divisor = exponential(-clamp(load(from + width + c), SATURATED)) + 1;
      store(to + c, tanh_over(load(from + c), divisor));
    }
  }
}

/* Ends a convolution to one channel, whose taps the source has as columns. Writes the output. */
void make_samples(const struct task *task) {
  const struct op *op = task->op;
  const struct rows source = source_rows(task);
  const int first = task->job->step->first * op->rate;
  for (int t = task->start; t < task->stop; t += LANES) {
    const int count = smaller(LANES, task->stop - t);
    float samples[LANES] = {0};
    for (int i = 0; i < count; i++) {
      float sum = 0;
      for (int tap = 0; tap < op->taps; tap++)
        sum += ((const float *)row(source, t + i - op->left + tap))[tap];
      samples[i] = sum;
    }
    store(samples, tanh_over(load(samples), splat(1)));
    memcpy(task->job->output + (t - first), samples, count * sizeof(float));
  }
}

void depthwise(const struct task *task) {
  const struct op *op = task->op;
  const struct rows source = source_rows(task);
  const float *weights = constant(task, op->weights_at), *biases = biases_of(task);
  for (int t = task->start; t < task->stop; t++) {
    float *to = row(own_rows(task), t);
    for (int c = 0; c < op->width; c += LANES) {
      floats sum = load(biases + c);
      for (int tap = 0; tap < op->taps; tap++) {
        const float *from = row(source, t - op->left + tap * op->dilation);
        sum = fused(load(from + c), load(weights + tap * op->width + c), sum);
      }
      store(to + c, sum);
    }
  }
}

/* x times the normal distribution at x, whose tail is Abramowitz and Stegun's 26.2.17. */
INLINE floats gelu(floats x) {
  const float terms[] = {-1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f};
  floats size = minimum(maximum(x, -x), splat(10));
  floats t = 1 / fused(size, splat(0.2316419f), splat(1)), series = splat(1.330274429f);
  UNROLLED for (int i = 0; i < 4; i++) series = fused(series, t, splat(terms[i]));
  floats tail = exponential(size * size * -0.5f) * 0.39894228f * (series * t);
  return maximum(x, splat(0)) - size * tail;
}

/* Layer normalisation, then a GELU if `option` is set, and then the addend. */
void normalize(const struct task *task) {
  const struct op *op = task->op;
  const float *gains = constant(task, op->gains_at), *biases = biases_of(task);
  for (int t = task->start; t < task->stop; t++) {
    const float *from = row(source_rows(task), t);
    const float *addend = op->addends[0] == NONE ? NULL : row(addend_rows(task, 0), t);
    float *to = row(own_rows(task), t);
    floats totals[PARTS] = {0}, squares[PARTS] = {0};
    for (int c = 0; c < op->width; c += BLOCK)
      UNROLLED for (int p = 0; p < PARTS; p++) totals[p] += load(from + c + p * LANES);
    const float mean = sum_block(totals) / op->width;
    for (int c = 0; c < op->width; c += BLOCK) {
      UNROLLED for (int p = 0; p < PARTS; p++) {
        floats x = load(from + c + p * LANES) - mean;
        squares[p] = fused(x, x, squares[p]);
      }
    }
    const float inverse = 1 / sqrtf(sum_block(squares) / op->width + NORM_EPSILON);
    for (int c = 0; c < op->width; c += LANES) {
      floats y = fused((load(from + c) - mean) * inverse, load(gains + c), load(biases + c));
      if (op->option) y = gelu(y);
      if (addend) y += load(addend + c);
      store(to + c, y);
    }
  }
}
