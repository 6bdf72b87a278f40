/* Convolutions as they are defined, and then a ReLU if `option` is set. */
#include "tile.h"

INLINE void convolve(const struct task *task, int is_float) {
  const struct op *op = task->op;
  const struct rows source = source_rows(task);
  const int num_words = source_width(task) / (is_float ? 1 : 2), width = op->width * op->phases;
  const ptrdiff_t block_bytes = (ptrdiff_t)op->taps * num_words * BLOCK * WORD;
  for (int column = task->column; column < task->end_column; column += STRIP_COLUMNS) {
    const char *weights = (const char *)constant(task, op->weights_at) + column / BLOCK * block_bytes;
    struct tile tile = {
        .input = row(source, task->start - op->left),
        .input_stride = source.stride,
        .tap_stride = op->dilation * source.stride,
        .taps = op->taps,
        .num_words = num_words,
        .has_relu = op->option,
        .weights = weights,
        .block_bytes = block_bytes,
        .ahead = weights + TILE_BLOCKS * block_bytes,
        .gains = (const float *)constant(task, op->gains_at) + column,
        .biases = biases_of(task) + column,
        .output = (float *)row(own_rows(task), task->start * op->phases - op->shift) + column,
        .output_stride = width,
    };
    for (int i = 0; i < 2 && op->addends[i] != NONE; i++)
      tile.addends[i] = (const float *)row(addend_rows(task, i), task->start) + column;
    make_strip(&tile, task->stop - task->start, task->end_column - column, is_float);
  }
}

void convolve_integers(const struct task *task) { convolve(task, 0); }
void convolve_floats(const struct task *task) { convolve(task, 1); }
