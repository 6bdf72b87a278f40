/* The inner loops of every convolution, on floats or on quantize.c's integers.
 *
 * Either way the unit is a word of 4 bytes: one channel as a float, or two as integers. Integers
 * are summed a tap at a time, since each row has its own scale, and the taps as floats.
 */
#pragma once

#include "vector.h"

enum { CACHE_LINE = 64, WORD = 4, LOOP_WORDS = 2, TILE_VECTORS = TILE_BLOCKS * PARTS };
enum { STRIP_COLUMNS = TILE_BLOCKS * BLOCK };

/* A few rows by a few blocks of columns, whose sums stay in registers. */
struct tile {
  const char *input;
  ptrdiff_t input_stride, tap_stride;
  int taps, num_words, has_relu;
  const char *weights; /* [blocks][taps][words][BLOCK] */
  ptrdiff_t block_bytes;
  const char *ahead;
  ptrdiff_t ahead_step;
  const float *gains, *biases;
  float *output;
  const float *addends[2];
  ptrdiff_t output_stride; /* In floats, and of the addends too. */
};

/* Known when compiling, so that each shape gets code of its own. */
struct shape {
  int rows, vectors, is_float;
};

#define EACH_ROW UNROLLED for (int r = 0; r < shape.rows; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < shape.vectors; v++)

INLINE const void *vector_at(const struct tile *tile, const char *weights, int v) {
  return weights + v / PARTS * tile->block_bytes + v % PARTS * LANES * WORD;
}

/* The weights come from far off, so each tile fetches its share of the next columns' own. */
INLINE void fetch_ahead(struct tile *tile) {
  __builtin_prefetch(tile->ahead, 0, 2);
  tile->ahead += tile->ahead_step;
}

INLINE void add_integer_tap(floats total[][TILE_VECTORS], struct tile *tile, struct shape shape,
                            const char *input, const char *weights) {
  sums sum[TILE_ROWS][TILE_VECTORS];
  EACH_ROW EACH_VECTOR sum[r][v] = (sums){0};
  const char *end = input + tile->num_words * WORD;
  do {
    fetch_ahead(tile);
    UNROLLED for (int i = 0; i < LOOP_WORDS; i++, input += WORD, weights += BLOCK * WORD) {
      weight_pairs w[TILE_VECTORS];
      EACH_VECTOR w[v] = load_weights(vector_at(tile, weights, v));
      EACH_ROW {
        input_pair x = load_pair(input + r * tile->input_stride);
        EACH_VECTOR sum[r][v] = add_product(sum[r][v], w[v], x);
      }
    }
  } while (input < end);
  EACH_ROW {
    floats scale = splat(*(const float *)(end + r * tile->input_stride));
    EACH_VECTOR total[r][v] = fused(to_floats(sum[r][v]), scale, total[r][v]);
  }
}

INLINE void add_float_tap(floats total[][TILE_VECTORS], struct tile *tile, struct shape shape,
                          const char *input, const char *weights) {
  const char *end = input + tile->num_words * WORD;
  do {
    fetch_ahead(tile);
    UNROLLED for (int i = 0; i < LOOP_WORDS; i++, input += WORD, weights += BLOCK * WORD) {
      floats w[TILE_VECTORS];
      EACH_VECTOR w[v] = load(vector_at(tile, weights, v));
      EACH_ROW {
        floats x = splat(*(const float *)(input + r * tile->input_stride));
        EACH_VECTOR total[r][v] = fused(w[v], x, total[r][v]);
      }
    }
  } while (input < end);
}

INLINE void make_tile(struct tile *tile, struct shape shape) {
  floats total[TILE_ROWS][TILE_VECTORS];
  EACH_ROW EACH_VECTOR total[r][v] = splat(0);
  for (int tap = 0; tap < tile->taps; tap++) {
    const char *input = tile->input + tap * tile->tap_stride;
    const char *weights = tile->weights + (ptrdiff_t)tap * tile->num_words * BLOCK * WORD;
    if (shape.is_float)
      add_float_tap(total, tile, shape, input, weights);
    else
      add_integer_tap(total, tile, shape, input, weights);
  }
  if (tile->biases) EACH_ROW EACH_VECTOR {
    floats gain = splat(1);
    if (!shape.is_float) gain = load(tile->gains + v * LANES);
    total[r][v] = fused(total[r][v], gain, load(tile->biases + v * LANES));
  }
  for (int i = 0; i < 2 && tile->addends[i]; i++)
    EACH_ROW EACH_VECTOR total[r][v] += load(tile->addends[i] + r * tile->output_stride + v * LANES);
  if (tile->has_relu) EACH_ROW EACH_VECTOR total[r][v] = maximum(total[r][v], splat(0));
  float *output = tile->output;
  const ptrdiff_t stride = tile->output_stride;
  EACH_ROW EACH_VECTOR store(output + r * stride + v * LANES, total[r][v]);
}

INLINE void make_rows(struct tile *tile, int num_rows, int vectors, int is_float) {
  const int loop_bytes = LOOP_WORDS * STRIP_COLUMNS * WORD;
  tile->ahead_step = smaller(CACHE_LINE, divide_up(loop_bytes, divide_up(num_rows, TILE_ROWS)));
  for (; num_rows >= TILE_ROWS; num_rows -= TILE_ROWS) {
    make_tile(tile, (struct shape){TILE_ROWS, vectors, is_float});
    tile->input += TILE_ROWS * tile->input_stride;
    tile->output += TILE_ROWS * tile->output_stride;
    for (int i = 0; i < 2 && tile->addends[i]; i++)
      tile->addends[i] += TILE_ROWS * tile->output_stride;
  }
  UNROLLED for (int rows = 1; rows < TILE_ROWS; rows++)
    if (rows == num_rows) make_tile(tile, (struct shape){rows, vectors, is_float});
}

/* A strip of `num_rows` by TILE_BLOCKS blocks, or by the one block that is left. */
INLINE void make_strip(struct tile *tile, int num_rows, int columns_left, int is_float) {
  if (TILE_BLOCKS > 1 && columns_left == BLOCK)
    make_rows(tile, num_rows, PARTS, is_float);
  else
    make_rows(tile, num_rows, TILE_VECTORS, is_float);
}
