// Every pointwise function, stated once. Kernels, gradient rules and the binding are generated from these lists.
#pragma once

#define NO_ARGUMENT ""

// X(name, declaration of the argument `a`, shared term `s`, value, first, second and third derivative)
// clang-format off
#define UNARY_FUNCTIONS(X) \
  X(identity, NO_ARGUMENT, 0, x, 1, 0, 0) \
  X(neg, NO_ARGUMENT, 0, -x, -1, 0, 0) \
  X(abs, NO_ARGUMENT, 0, fabs(x), SIGN(x), 0, 0) \
  X(sign, NO_ARGUMENT, 0, SIGN(x), 0, 0, 0) \
  X(floor, NO_ARGUMENT, 0, floor(x), 0, 0, 0) \
  X(ceil, NO_ARGUMENT, 0, ceil(x), 0, 0, 0) \
  X(round, NO_ARGUMENT, 0, rint(x), 0, 0, 0) \
  X(square, NO_ARGUMENT, 0, x * x, 2 * x, 2, 0) \
  X(sqrt, NO_ARGUMENT, sqrt(x), s, 1 / (2 * s), -1 / (4 * s * x), 3 / (8 * s * x * x)) \
  X(exp, NO_ARGUMENT, exp(x), s, s, s, s) \
  X(log, NO_ARGUMENT, 1 / x, log(x), s, -s * s, 2 * s * s * s) \
  X(log1p, NO_ARGUMENT, 1 / (1 + x), log1p(x), s, -s * s, 2 * s * s * s) \
  X(sin, NO_ARGUMENT, 0, sin(x), cos(x), -sin(x), -cos(x)) \
  X(cos, NO_ARGUMENT, 0, cos(x), -sin(x), -cos(x), sin(x)) \
  X(atan, NO_ARGUMENT, 1 / (1 + x * x), atan(x), s, -2 * x * s * s, (6 * x * x - 2) * s * s * s) \
  X(tanh, NO_ARGUMENT, tanh(x), s, 1 - s * s, -2 * s * (1 - s * s), (6 * s * s - 2) * (1 - s * s)) \
  X(sigmoid, NO_ARGUMENT, LOGISTIC(x), s, BELL(s), BELL(s) * (1 - 2 * s), BELL(s) * (1 - 6 * BELL(s))) \
  X(softplus, NO_ARGUMENT, LOGISTIC(x), (x < 0 ? 0 : x) + log1p(DECAY(x)), s, BELL(s), BELL(s) * (1 - 2 * s)) \
  X(swish, NO_ARGUMENT, LOGISTIC(x), x * s, s + x * BELL(s), BELL(s) * (2 + x * (1 - 2 * s)), \
    BELL(s) * (3 * (1 - 2 * s) + x * (1 - 6 * BELL(s)))) \
  X(gelu, NO_ARGUMENT, GAUSSIAN(x), x * NORMAL_CDF(x), NORMAL_CDF(x) + x * s, s * (2 - x * x), s * x * (x * x - 4)) \
  X(relu, NO_ARGUMENT, 0, x < 0 ? 0 : x, x > 0 ? 1 : 0, 0, 0) \
  X(leaky_relu, "slope:number=0.01", 0, x > 0 ? x : a * x, x > 0 ? 1 : a, 0, 0) \
  X(elu, "alpha:number=1", a * DECAY(x), x > 0 ? x : a * expm1(-fabs(x)), x > 0 ? 1 : s, x > 0 ? 0 : s, x > 0 ? 0 : s)

// X(name, value) over `x` and `y`. These keep integers whole; NaN passes through all of them.
#define EXACT_FUNCTIONS(X) \
  X(add, x + y) \
  X(sub, x - y) \
  X(mul, x * y) \
  X(maximum, x > y || x != x ? x : y) \
  X(minimum, x < y || x != x ? x : y)

#define REAL_FUNCTIONS(X) \
  X(div, x / y) \
  X(pow, pow(x, y)) \
  X(atan2, atan2(x, y))

#define COMPARISONS(X) \
  X(eq, x == y) \
  X(ne, x != y) \
  X(lt, x < y) \
  X(le, x <= y) \
  X(gt, x > y) \
  X(ge, x >= y) \
  X(both, (x != 0) & (y != 0)) \
  X(either, (x != 0) | (y != 0))

#define UNARY_ENUM(name, ...) UNARY_##name,
#define BINARY_ENUM(name, ...) BINARY_##name,
typedef enum { UNARY_FUNCTIONS(UNARY_ENUM) UNARY_COUNT } Unary;
typedef enum { EXACT_FUNCTIONS(BINARY_ENUM) REAL_FUNCTIONS(BINARY_ENUM) COMPARISONS(BINARY_ENUM) BINARY_COUNT } Binary;
// clang-format on

enum { FIRST_REAL_FUNCTION = BINARY_div, FIRST_COMPARISON = BINARY_eq, HIGHEST_DERIVATIVE = 3 };
