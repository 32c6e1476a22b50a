#include "metrics/fields.h"

#include <math.h>

#include "base/threads.h"
#include "kernel/copy.h"

enum { MEAN, MEDIAN, NINETIETH, SUMMARY_SIZE };

// The value that would stand at `rank` if they were sorted (Hoare's selection). It reorders them.
static double select_rank(double *values, int64_t count, int64_t rank) {
  for (int64_t low = 0, high = count - 1; low < high;) {
    double pivot = values[rank];
    int64_t left = low, right = high;
    while (left <= right) {
      while (values[left] < pivot) left++;
      while (pivot < values[right]) right--;
      if (left > right) break;
      double moved = values[left];
      values[left++] = values[right];
      values[right--] = moved;
    }
    if (right < rank) low = left;
    if (rank < left) high = right;
  }
  return values[rank];
}

typedef struct {
  const Tensor *truth;
  Tensor *errors, *out;  // `errors` starts as the predictions
  int64_t length;
  bool relative;
} Summary;

static void summarise_rows(const void *context, int64_t begin, int64_t end) {
  const Summary *job = context;
  for (int64_t row = begin; row < end; row++) {
    const double *truth = tensor_at(job->truth, row * job->length);
    double *errors = tensor_at(job->errors, row * job->length), *out = tensor_at(job->out, row * SUMMARY_SIZE), sum = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < job->length; i++) {
      if (isnan(truth[i])) continue;
      double error = fabs(errors[i] - truth[i]);
      if (job->relative && error != 0) error *= 100 / fabs(truth[i]);
      sum += errors[count++] = isnan(error) ? INFINITY : error;
    }
    out[MEAN] = sum / (double)count;
    // The inverse of the empirical distribution: the smallest error that that share of the errors does not exceed.
    out[MEDIAN] = count ? select_rank(errors, count, ceil_div(count, 2) - 1) : NAN;
    out[NINETIETH] = count ? select_rank(errors, count, ceil_div(9 * count, 10) - 1) : NAN;
  }
}

// The mean, median and 90th percentile of the absolute error, or of that in percent, along the last axis. A truth of
// NaN is a gap and is left out; a prediction of NaN is an infinite error.
static Tensor *summary_forward(Call *call) {
  const Shape *shape = &call->in[1]->shape;
  if (!shape_equal(&call->in[0]->shape, shape) || shape->rank == 0)
    return FAIL_NULL("the prediction has shape %s, but the truth has %s", SHAPE_TEXT(call->in[0]->shape),
                     SHAPE_TEXT(*shape));
  int last = shape->rank - 1;
  Summary job = {kernel_dense(call->in[1], F64), kernel_clone(call->in[0], F64),
                 tensor_new(F64, shape_with(*shape, last, SUMMARY_SIZE)), shape->at[last], call->arg[0].integer};
  if (!job.truth || !job.errors || !job.out) return NULL;
  parallel_for(shape_product(shape, 0, last), 8 * job.length, summarise_rows, &job);
  return job.out;
}

const Op ERROR_OPS[] = {{"error_summary", "predicted:tensor truth:tensor relative:flag", summary_forward, NULL, 0, 0},
                        {0}};
