#include "base/threads.h"

#include <cblas.h>
#include <omp.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/scratch.h"

enum { WORK_PER_THREAD = 16384 };

// By default an idle OpenMP thread spins for milliseconds. If another program holds a core, it then waits for a
// partner that it keeps from running, and training slows tenfold. OpenBLAS would start a pool of threads that we never
// use, with 128 MB of addresses each. Both libraries read their setting only as they load, so the module is linked with
// -z initfirst, which runs this before that.
static const char SPIN_SETTING[] = "GOMP_SPINCOUNT", POOL_SETTING[] = "OPENBLAS_NUM_THREADS";
static bool spin_was_set, pool_was_set;

__attribute__((constructor)) static void prepare_libraries(void) {
  pool_was_set = !getenv(POOL_SETTING) && setenv(POOL_SETTING, "1", 0) == 0;
  spin_was_set = !getenv(SPIN_SETTING) && !getenv("OMP_WAIT_POLICY") && setenv(SPIN_SETTING, "1500", 0) == 0;
}

void threads_start(void) {
  if (spin_was_set) unsetenv(SPIN_SETTING);
  if (pool_was_set) unsetenv(POOL_SETTING);
  // We split products over OpenMP threads ourselves; a second pool of spinning threads would fight with them.
  if (openblas_get_parallel() == OPENBLAS_THREAD) openblas_set_num_threads(1);
}

int threads_count(void) { return omp_get_max_threads(); }

bool threads_set(int64_t count) {
  if (count < 1 || count > MAX_THREADS)
    return FAIL("the number of threads must be from 1 to %d, got %lld", MAX_THREADS, (long long)count);
  omp_set_num_threads((int)count);
  return true;
}

int thread_number(void) { return omp_get_thread_num(); }

void parallel_for(int64_t count, int64_t cost, RangeTask task, const void *context) {
  if (count <= 0) return;
  double useful = (double)count * (double)cost / WORK_PER_THREAD;
  if (count == 1 || useful < 2 || threads_count() == 1 || omp_in_parallel()) {
    task(context, 0, count);
    return;
  }
  // Always the whole team, since libgomp ends and restarts threads when a team's size changes.
#pragma omp parallel
  {
    int64_t parts = min_i64(omp_get_num_threads(), useful < MAX_THREADS ? (int64_t)useful : MAX_THREADS);
    int64_t part = omp_get_thread_num(), begin = count * part / parts, end = count * (part + 1) / parts;
    if (part < parts && begin < end) task(context, begin, end);
  }
}

bool parallel_jobs(int64_t count, bool (*job)(const void *context, int64_t number), const void *context) {
  int64_t first_failed = count;
  Error error = {0};
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int64_t number = 0; number < count; number++) {
    size_t mark = scratch_mark();
    if (!job(context, number)) {
#pragma omp critical(weft_job_error)
      if (number < first_failed) {
        first_failed = number;
        error = *last_error();
      }
    }
    scratch_release(mark);
  }
  if (first_failed < count) *last_error() = error;
  return first_failed == count;
}
