// Type-generic mathematics for NAME.simd.c files. glibc announces its vector functions only under -ffast-math, which
// would hide NaN, so they are announced here.
#pragma once

#include <tgmath.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 35)
#define VECTORISED_1(name)                                   \
  __attribute__((simd("notinbranch"))) double(name)(double); \
  __attribute__((simd("notinbranch"))) float name##f(float)
#define VECTORISED_2(name)                                           \
  __attribute__((simd("notinbranch"))) double(name)(double, double); \
  __attribute__((simd("notinbranch"))) float name##f(float, float)
VECTORISED_1(exp);
VECTORISED_1(expm1);
VECTORISED_1(log);
VECTORISED_1(log1p);
VECTORISED_1(sin);
VECTORISED_1(cos);
VECTORISED_1(atan);
VECTORISED_1(tanh);
VECTORISED_1(erf);
VECTORISED_2(pow);
VECTORISED_2(atan2);
#endif
#endif
