#include "base/simd.h"

#include <stdlib.h>
#include <string.h>

static const char *const NAMES[] = {"baseline", "avx2", "avx512"};
static SimdLevel level = SIMD_BASELINE;

__attribute__((constructor)) static void choose_level(void) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) level = SIMD_AVX2;
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    level = SIMD_AVX512;
#endif
  const char *wanted = getenv("WEFT_SIMD");
  for (SimdLevel lower = SIMD_BASELINE; wanted && lower < SIMD_AVX512; lower++)
    if (lower < level && strcmp(wanted, NAMES[lower]) == 0) level = lower;
}

SimdLevel simd_level(void) { return level; }

const char *simd_level_name(void) { return NAMES[level]; }
