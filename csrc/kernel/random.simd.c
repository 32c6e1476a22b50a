#include "kernel/random.h"

#include "base/random.h"
#include "kernel/vector_math.h"

// Cut to the precision of `real`, since rounding could reach 1.
static inline real unit(uint64_t key, uint64_t counter) {
  if (SIMD_BITS == 64) return (real)random_unit(key, counter);
  return (real)(int32_t)(random_bits(key, counter) >> 40) * (real)0x1p-24;
}

static void draw(Distribution distribution, uint64_t key, int64_t start, int64_t count, void *out) {
  real *values = out;
  for (int64_t i = 0; i < count; i++) values[i] = unit(key, (uint64_t)(start + i));
  if (distribution == RANDOM_UNIFORM) return;
  uint64_t angle_key = random_subkey(key, 0);
#pragma omp simd
  for (int64_t i = 0; i < count; i++)  // Box and Muller
    values[i] = sqrt(-2 * log(1 - values[i])) * cos((real)6.283185307179586 * unit(angle_key, (uint64_t)(start + i)));
}

DEFINE_KERNELS(RandomKernels, random_kernels) = {draw};
