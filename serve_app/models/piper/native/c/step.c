/* Runs one step: cuts each op into tasks, which the calling threads claim in order. */
#include <sched.h>
#include <string.h>

#include "program.h"

enum {
  CONV_ROWS = 192,     /* They stay in the cache while the weights go by. */
  CONV_COLUMNS = 32,
  LIGHT_FLOATS = 4096, /* About how much a task of a light op makes. */
  SPINS = 2000,       /* Before a waiting thread offers its core. */
};

static kernel *const KERNELS[] = {
    [LOAD] = load_input,
    [STORE] = store_output,
    [QUANTIZE] = quantize,
    [INT_CONV] = convolve_integers,
    [FLOAT_CONV] = convolve_floats,
    [WINOGRAD_CONV] = convolve_winograd,
    [GATE] = gate,
    [SAMPLES] = make_samples,
    [DEPTHWISE] = depthwise,
    [NORM] = normalize,
    [ATTENTION] = attend,
    [SPLINE] = invert_spline,
};

struct plan {
  int start_row, stop_row;
  int start, stop, task_size; /* As a task counts. */
  int width, task_columns;
};

static int count_across(struct plan plan) { return divide_up(plan.width, plan.task_columns); }

/* At least one, which moves the op's state along. */
static int count_tasks(struct plan plan) {
  return larger(1, divide_up(plan.stop - plan.start, plan.task_size) * count_across(plan));
}

static int groups_begun_before(int row, int dilation) {
  const int period = GROUP_ROWS * dilation;
  return row / period * dilation + smaller(row % period, dilation);
}

/* Rows outside the sequence are left out, and so are those that no wanted output depends on. */
static struct plan plan_op(const struct job *job, const struct op *op) {
  const struct step *step = job->step;
  const int end = (step->position + step->count) * op->rate + op->lead;
  const int start = larger(end - step->count * op->rate, larger(0, step->first * op->rate - op->back));
  const int stop = smaller(end, step->length * op->rate);
  const int width = larger(op->width * op->phases, BLOCK);
  if (start >= stop) return (struct plan){end, end, 0, 0, 1, width, width};
  struct plan plan = {start, stop, start, stop, 0, width, width};
  if (op->kind == INT_CONV || op->kind == FLOAT_CONV) {
    plan.start = (start + op->shift) / op->phases;
    plan.stop = divide_up(stop + op->shift, op->phases);
    plan.task_size = CONV_ROWS;
    plan.task_columns = CONV_COLUMNS;
  } else if (op->kind == WINOGRAD_CONV) {
    const int origin = origin_row(job, op), span = (GROUP_ROWS - 1) * op->dilation;
    plan.start = groups_begun_before(larger(0, origin + start - span), op->dilation);
    plan.stop = groups_begun_before(origin + stop, op->dilation);
    plan.task_size = TASK_GROUPS;
    /* Tasks side by side repeat some work, so they are made only to give every thread one. */
    plan.task_columns = WINOGRAD_COLUMNS;
    while (plan.task_columns > CONV_COLUMNS && count_tasks(plan) < step->num_threads)
      plan.task_columns -= CONV_COLUMNS;
  } else {
    plan.task_size = 4 * divide_up(LIGHT_FLOATS / 4, width);
    if (op->kind == ATTENTION) plan.task_columns = op->option;
  }
  return plan;
}

/* Puts the kept rows before the new ones, and zeros in those that will not be made. */
static void open_tensor(const struct job *job, int index, struct plan plan) {
  const struct op *op = job->ops + index;
  const struct rows rows = rows_of(job, index);
  memcpy(rows.base, job->state + op->state_at, op->keep * rows.stride);
  if (!op->is_padded) return;
  const int first = (int)rows.first + op->keep, end = first + job->step->count * op->rate;
  memset(row(rows, first), 0, (plan.start_row - first) * rows.stride);
  memset(row(rows, plan.stop_row), 0, (end - plan.stop_row) * rows.stride);
}

static void keep_rows(const struct job *job, int index) {
  const struct op *op = job->ops + index;
  const struct rows rows = rows_of(job, index);
  const void *last = row(rows, rows.first + job->step->count * op->rate);
  memcpy(job->state + op->state_at, last, op->keep * rows.stride);
}

static void run_task(const struct job *job, int index, struct plan plan, int number) {
  if (number == 0) {
    if (index) keep_rows(job, index - 1); /* Only now is it sure to be whole. */
    open_tensor(job, index, plan);
  }
  if (plan.start == plan.stop) return;
  struct task task = {job, job->ops + index, .start_row = plan.start_row, .stop_row = plan.stop_row};
  task.start = plan.start + number / count_across(plan) * plan.task_size;
  task.stop = smaller(task.start + plan.task_size, plan.stop);
  task.column = number % count_across(plan) * plan.task_columns;
  task.end_column = smaller(task.column + plan.task_columns, plan.width);
  KERNELS[task.op->kind](&task);
}

static void wait_for(struct step *step, int num_tasks) {
  for (int spins = SPINS; atomic_load(&step->num_done) < num_tasks;) {
    if (spins)
      spins--;
    else
      sched_yield();
  }
}

/* Nothing waits for a thread that has yet to come, and one that comes late finds nothing to do. */
void run_step(struct step *step, const struct op *ops, const char *constants, char *state,
              char *scratch, const float *input, float *output) {
  const struct job job = {step, ops, constants, state, scratch, input, output};
  int num_before = 0, claimed = atomic_fetch_add(&step->num_claimed, 1);
  for (int index = 0; index < step->num_ops; index++) {
    const struct plan plan = plan_op(&job, ops + index);
    const int num_tasks = count_tasks(plan);
    while (claimed < num_before + num_tasks) {
      wait_for(step, num_before);
      run_task(&job, index, plan, claimed - num_before);
      atomic_fetch_add(&step->num_done, 1);
      claimed = atomic_fetch_add(&step->num_claimed, 1);
    }
    num_before += num_tasks;
  }
  wait_for(step, num_before);
}
