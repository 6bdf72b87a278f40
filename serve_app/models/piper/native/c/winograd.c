/* Convolutions in float32 by Winograd's method, which winograd.py explains.
 *
 * A group is GROUP_ROWS outputs, a dilation apart. It costs taps + 3 products with a matrix, where
 * the definition costs 4 * taps. Before it comes a leaky ReLU of slope `factor`, and after it a
 * ReLU if `option` is set.
 */
#include <math.h>

#include "tile.h"

enum { MOST_PAIRS = 6, MOST_POINTS = 2 * MOST_PAIRS + 2, MOST_FLOATS = 6 * 768 };

/* A task's working memory. The first two are [groups][points][channels], with a gap after each
 * group, or their rows would share a few of the cache's sets. */
static _Thread_local _Alignas(CACHE_LINE) struct room {
  float values[TASK_GROUPS * (MOST_FLOATS + BLOCK)];
  float products[TASK_GROUPS * (MOST_POINTS * WINOGRAD_COLUMNS + BLOCK)];
  float unwanted[WINOGRAD_COLUMNS]; /* Takes the rows of a group that are not this step's. */
} own_room;

static const float ZEROS[MOST_FLOATS / 4];

/* The tables at `gains_at`. The points are 0, then pairs of p and -p, then infinity. */
struct points {
  float powers[MOST_PAIRS][GROUP_ROWS];
  float at_ends[MOST_PAIRS + 1], at_pairs[MOST_PAIRS][MOST_PAIRS];
};

/* What the three passes of a task share. */
struct work {
  const struct task *task;
  const struct points *points;
  struct room *room;
  int num_groups, first_rows[TASK_GROUPS];
  ptrdiff_t num_inputs, column, num_columns, values_stride, products_stride;
};

/* Each group's taps + 3 input rows, to as many rows of values. */
INLINE void to_points(const struct work *work, int pairs) {
  const struct op op = *work->task->op;
  const struct points *points = work->points;
  const struct rows source = source_rows(work->task);
  const ptrdiff_t width = work->num_inputs;
  const int last = 2 * pairs + 1, length = work->task->job->step->length * op.rate;
  const floats slope = splat(op.factor);
  for (int group = 0; group < work->num_groups; group++) {
    const float *from[MOST_POINTS];
    UNROLLED for (int i = 0; i <= last; i++) {
      const int t = work->first_rows[group] - op.left + i * op.dilation;
      from[i] = (unsigned)t < (unsigned)length ? row(source, t) : ZEROS;
    }
    float *to = work->room->values + group * work->values_stride;
    for (ptrdiff_t c = 0; c < width; c += LANES, to += LANES) {
      floats x[MOST_POINTS];
      UNROLLED for (int i = 0; i <= last; i++) x[i] = leaky(load(from[i] + c), slope);
      floats even = x[last - 1], odd = x[last]; /* Every polynomial's highest term is 1. */
      UNROLLED for (int j = 0; j < pairs; j++) {
        even = fused(x[2 * j], splat(points->at_ends[j]), even);
        odd = fused(x[2 * j + 1], splat(points->at_ends[j]), odd);
      }
      store(to, even);
      store(to + last * width, odd);
      UNROLLED for (int i = 0; i < pairs; i++) {
        even = x[last - 1], odd = x[last - 2];
        UNROLLED for (int j = 0; j < pairs - 1; j++) {
          even = fused(x[2 * j + 2], splat(points->at_pairs[i][j]), even);
          odd = fused(x[2 * j + 1], splat(points->at_pairs[i][j]), odd);
        }
        odd *= points->powers[i][1];
        store(to + (2 * i + 1) * width, even + odd);
        store(to + (2 * i + 2) * width, even - odd);
      }
    }
  }
}

/* The weights are [points][blocks][channels][BLOCK]. */
static void multiply(const struct work *work) {
  const struct op *op = work->task->op;
  const ptrdiff_t block_bytes = work->num_inputs * BLOCK * WORD;
  const ptrdiff_t point_bytes = op->width / BLOCK * block_bytes;
  const char *weights = constant(work->task, op->weights_at);
  struct tile tile = {
      .input_stride = work->values_stride * WORD,
      .taps = 1,
      .num_words = work->num_inputs,
      .block_bytes = block_bytes,
      .output_stride = work->products_stride,
  };
  for (int point = 0; point < op->taps + GROUP_ROWS - 1; point++, weights += point_bytes) {
    for (int c = 0; c < work->num_columns; c += STRIP_COLUMNS) {
      tile.input = (const char *)(work->room->values + point * work->num_inputs);
      tile.output = work->room->products + point * work->num_columns + c;
      tile.weights = weights + (work->column + c) / BLOCK * block_bytes;
      tile.ahead = tile.weights + TILE_BLOCKS * block_bytes;
      if (c + STRIP_COLUMNS >= work->num_columns)
        tile.ahead = weights + point_bytes + work->column / BLOCK * block_bytes;
      make_strip(&tile, work->num_groups, work->num_columns - c, 1);
    }
  }
}

/* Each group's products to its rows of the output. */
INLINE void to_rows(const struct work *work, int pairs) {
  const struct task task = *work->task;
  const struct op op = *task.op;
  const struct points *points = work->points;
  const ptrdiff_t width = work->num_columns;
  const float *biases = biases_of(&task) + work->column;
  const floats least = splat(op.option ? 0 : -INFINITY);
  struct rows own = own_rows(&task), addends[2];
  for (int i = 0; i < 2; i++) {
    addends[i] = op.addends[i] == NONE ? (struct rows){(char *)ZEROS, 0, 0} : addend_rows(&task, i);
    addends[i].base += work->column * WORD;
  }
  for (int group = 0; group < work->num_groups; group++) {
    float *to[GROUP_ROWS];
    const float *more[GROUP_ROWS][2];
    UNROLLED for (int j = 0; j < GROUP_ROWS; j++) {
      const int t = work->first_rows[group] + j * op.dilation;
      const int is_wanted = task.start_row <= t && t < task.stop_row;
      to[j] = is_wanted ? (float *)row(own, t) + work->column : work->room->unwanted;
      UNROLLED for (int i = 0; i < 2; i++) more[j][i] = is_wanted ? row(addends[i], t) : ZEROS;
    }
    const float *from = work->room->products + group * work->products_stride;
    for (ptrdiff_t c = 0; c < width; c += LANES, from += LANES) {
      const floats bias = load(biases + c), at_infinity = load(from + (2 * pairs + 1) * width);
      floats y[GROUP_ROWS] = {bias + load(from), bias, bias, bias + at_infinity};
      UNROLLED for (int i = 0; i < pairs; i++) {
        floats plus = load(from + (2 * i + 1) * width), minus = load(from + (2 * i + 2) * width);
        floats by_parity[2] = {plus + minus, plus - minus};
        y[0] += by_parity[0];
        UNROLLED for (int j = 1; j < GROUP_ROWS; j++)
          y[j] = fused(by_parity[j % 2], splat(points->powers[i][j]), y[j]);
      }
      UNROLLED for (int j = 0; j < GROUP_ROWS; j++)
        store(to[j] + c, maximum(y[j] + (load(more[j][0] + c) + load(more[j][1] + c)), least));
    }
  }
}

void convolve_winograd(const struct task *task) {
  const struct op *op = task->op;
  const int num_points = op->taps + GROUP_ROWS - 1;
  struct work work;
  work.task = task, work.points = constant(task, op->gains_at), work.room = &own_room;
  work.num_groups = task->stop - task->start, work.num_inputs = source_width(task);
  work.column = task->column, work.num_columns = task->end_column - task->column;
  work.values_stride = num_points * work.num_inputs + BLOCK;
  work.products_stride = num_points * work.num_columns + BLOCK;
  for (int group = task->start; group < task->stop; group++) {
    const int first = group / op->dilation * op->dilation * GROUP_ROWS + group % op->dilation;
    work.first_rows[group - task->start] = first - origin_row(task->job, op);
  }
  UNROLLED for (int pairs = 2; pairs <= MOST_PAIRS; pairs++)
    if (num_points == 2 * pairs + 2) to_points(&work, pairs);
  multiply(&work);
  UNROLLED for (int pairs = 2; pairs <= MOST_PAIRS; pairs++)
    if (num_points == 2 * pairs + 2) to_rows(&work, pairs);
}
