/* A net is a list of ops, each of which makes one tensor, time-major: a row for each position.
 *
 * A step moves every tensor on by the same number of frames. Each is made `lead` rows further than
 * the net's output, as its readers look ahead, and its last `keep` rows wait in the stream's state
 * for the next step. So no row is made twice, and none depends on where the steps fall.
 *
 * abi.py has the same structs, and layout.py fills them in.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum kind {
  LOAD, STORE, QUANTIZE, INT_CONV, FLOAT_CONV, WINOGRAD_CONV,
  GATE, SAMPLES, DEPTHWISE, NORM, ATTENTION, SPLINE
};

enum {
  NONE = -1,
  BLOCK = 16, /* Every width is a multiple of this. */
};

struct op {
  int32_t kind;
  int32_t source, addends[2]; /* Earlier ops, or NONE. */
  int32_t width, row_bytes;
  int32_t rate; /* Rows a frame. */
  int32_t lead, keep;
  int32_t back;      /* How many rows before the net's output its readers need. */
  int32_t is_padded; /* A reader runs off the ends of the sequence, and must find zeros there. */
  int32_t slot, state_at;
  int32_t taps, dilation, left; /* Row t reads the source's rows t - left + tap * dilation. */
  int32_t phases, shift;        /* An upsampler's row t is the rows t * phases - shift and on. */
  int32_t weights_at, gains_at, biases_at, speaker_bytes; /* In the constants. */
  int32_t option; /* A column, a count or a flag, by kind. */
  float factor;   /* A slope or a scale, by kind. */
};

/* In frames, where no unit is given. */
struct step {
  int32_t num_ops, num_threads, slot_bytes, speaker;
  int32_t position, count; /* The output moves on from `position` by `count`. */
  int32_t first;           /* Output before this is not wanted, and the output array starts here. */
  int32_t length;          /* Of the sequence, as far as it is known. */
  int32_t origin;          /* How much came before the sequence, for a stream that was moved. */
  int32_t input_start, input_width, output_width;
  atomic_int num_claimed, num_done; /* Tasks, of all the threads that share the step. */
};

struct job {
  struct step *step;
  const struct op *ops;
  const char *constants;
  char *state, *scratch;
  const float *input;
  float *output;
};

/* A tensor's rows in scratch memory. */
struct rows {
  char *base;
  ptrdiff_t first, stride;
};

/* A share of an op's work. */
struct task {
  const struct job *job;
  const struct op *op;
  int start, stop;         /* Rows; for an upsampler, its source's; for Winograd's method, groups. */
  int column, end_column;  /* Of a convolution, or of an attention head. */
  int start_row, stop_row; /* Of all the op's tasks. */
};

static inline struct rows rows_of(const struct job *job, int index) {
  const struct op *op = job->ops + index;
  ptrdiff_t first = (ptrdiff_t)job->step->position * op->rate + op->lead - op->keep;
  return (struct rows){job->scratch + (ptrdiff_t)op->slot * job->step->slot_bytes, first,
                       op->row_bytes};
}

static inline struct rows source_rows(const struct task *task) {
  return rows_of(task->job, task->op->source);
}

static inline struct rows own_rows(const struct task *task) {
  return rows_of(task->job, (int)(task->op - task->job->ops));
}

static inline struct rows addend_rows(const struct task *task, int number) {
  return rows_of(task->job, task->op->addends[number]);
}

/* Groups are counted from the stream's true start, or their rounding would change with a move. */
static inline int origin_row(const struct job *job, const struct op *op) {
  return job->step->origin * op->rate;
}

static inline void *row(struct rows rows, ptrdiff_t number) {
  return rows.base + (number - rows.first) * rows.stride;
}

static inline int source_width(const struct task *task) {
  return task->job->ops[task->op->source].width;
}

static inline const void *constant(const struct task *task, int32_t offset) {
  return task->job->constants + offset;
}

static inline const float *biases_of(const struct task *task) {
  return constant(task, task->op->biases_at + task->job->step->speaker * task->op->speaker_bytes);
}

static inline int smaller(int a, int b) { return a < b ? a : b; }
static inline int larger(int a, int b) { return a > b ? a : b; }
static inline int divide_up(int a, int b) { return (a + b - 1) / b; }

/* For Winograd's method: the rows in a group, and the most that one task makes. */
enum { GROUP_ROWS = 4, TASK_GROUPS = 24, WINOGRAD_COLUMNS = 192 };

typedef void kernel(const struct task *);
kernel load_input, store_output, quantize, convolve_integers, convolve_floats, convolve_winograd,
    gate, make_samples, depthwise, normalize, attend, invert_spline;

/* Any number of threads may call this with one step. It is done when any of them returns. */
__attribute__((visibility("default"))) void run_step(struct step *step, const struct op *ops,
                                                     const char *constants, char *state,
                                                     char *scratch, const float *input,
                                                     float *output);
