#include "kernel/map.h"

#include "kernel/vector_math.h"

// Past this exponent libmvec leaves its vector path, and the results are denormal or nearly so.
#define LOWEST_EXPONENT ((real)(SIMD_BITS == 32 ? -80 : -700))

static inline real decay(real x) {
  real exponent = -fabs(x), inside = (real)(exponent < LOWEST_EXPONENT ? 0 : 1);
  return inside * exp(exponent < LOWEST_EXPONENT ? LOWEST_EXPONENT : exponent);
}

#define SIGN(x) ((x) > 0 ? 1 : (x) < 0 ? -1 : (x) - (x))
#define DECAY(x) decay(x)
#define LOGISTIC(x) (((x) < 0 ? decay(x) : 1) / (1 + decay(x)))
#define BELL(s) ((s) * (1 - (s)))
#define GAUSSIAN(x) ((real)0.3989422804014327 * decay((x) * (x) / 2))
#define NORMAL_CDF(x) ((1 + erf((x) * (real)0.7071067811865476)) / 2)

#define EACH_VALUE(shared, value)                           \
  _Pragma("omp simd") for (int64_t i = 0; i < count; i++) { \
    __attribute__((unused)) real x = ((const real *)xs)[i]; \
    __attribute__((unused)) real s = (shared);              \
    ((real *)out)[i] = (value);                             \
  }                                                         \
  break

#define DEFINE_UNARY_LOOP(name, declaration, shared, value, first, second, third)                 \
  static void name##_loop(void *out, const void *xs, int64_t count, double argument, int order) { \
    __attribute__((unused)) real a = (real)argument;                                              \
    switch (order) {                                                                              \
      case 0: EACH_VALUE(shared, value);                                                          \
      case 1: EACH_VALUE(shared, first);                                                          \
      case 2: EACH_VALUE(shared, second);                                                         \
      default: EACH_VALUE(shared, third);                                                         \
    }                                                                                             \
  }
#define DEFINE_DERIVATIVES(name, declaration, shared, value, first, second, third)               \
  static void name##_derivatives(void *values, const void *xs, int64_t count, double argument) { \
    real *out = values;                                                                          \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                    \
      __attribute__((unused)) real a = (real)argument, x = ((const real *)xs)[i], s = (shared);  \
      real f0 = (value), f1 = (first), f2 = (second), f3 = (third);                              \
      out[i] = f0;                                                                               \
      out[count + i] = f1;                                                                       \
      out[2 * count + i] = f2;                                                                   \
      out[3 * count + i] = f3;                                                                   \
    }                                                                                            \
  }
#define DEFINE_ARITHMETIC(name, value) DEFINE_BINARY_LOOP(name, real, real, value)
#define DEFINE_COMPARISON(name, value) DEFINE_BINARY_LOOP(name, real, uint8_t, value)

UNARY_FUNCTIONS(DEFINE_UNARY_LOOP)
UNARY_FUNCTIONS(DEFINE_DERIVATIVES)
EXACT_FUNCTIONS(DEFINE_ARITHMETIC)
REAL_FUNCTIONS(DEFINE_ARITHMETIC)
COMPARISONS(DEFINE_COMPARISON)

static void where_loop(void *out, const uint8_t *condition, const void *xs, const void *ys, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    real x = ((const real *)xs)[i], y = ((const real *)ys)[i];
    ((real *)out)[i] = condition[i] ? x : y;
  }
}

#define UNARY_LOOP_ROW(name, ...) name##_loop,
#define DERIVATIVES_ROW(name, ...) name##_derivatives,
DEFINE_KERNELS(MapKernels, map_kernels) = {
    .unary = {UNARY_FUNCTIONS(UNARY_LOOP_ROW)},
    .derivatives = {UNARY_FUNCTIONS(DERIVATIVES_ROW)},
    .binary = {EXACT_FUNCTIONS(BINARY_LOOP_ROW) REAL_FUNCTIONS(BINARY_LOOP_ROW) COMPARISONS(BINARY_LOOP_ROW)},
    .where = where_loop,
};
