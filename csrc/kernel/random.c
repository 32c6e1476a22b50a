#include "kernel/random.h"

#include "base/threads.h"
#include "kernel/copy.h"

typedef struct {
  Distribution distribution;
  uint64_t key;
  Tensor *out;
} Draw;

static void draw_tiles(const void *context, int64_t begin, int64_t end) {
  const Draw *job = context;
  const RandomKernels *kernels = KERNELS(random_kernels, job->out->dtype);
  int64_t total = tensor_count(job->out);
  for (int64_t start = begin * TILE; start < end * TILE; start += TILE)
    kernels->draw(job->distribution, job->key, start, min_i64(TILE, total - start), tensor_at(job->out, start));
}

Tensor *kernel_random(Distribution distribution, uint64_t key, DType dtype, Shape shape) {
  if (!dtype_is_real(dtype)) return FAIL_NULL("dtype must be f32 or f64, got %s", DTYPE_NAMES[dtype]);
  Draw job = {distribution, key, tensor_new(dtype, shape)};
  if (job.out) parallel_for(ceil_div(tensor_count(job.out), TILE), 4 * (int64_t)TILE, draw_tiles, &job);
  return job.out;
}
