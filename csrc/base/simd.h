// Vector code chosen at run time. The Makefile compiles each NAME.simd.c once per instruction set and precision; the
// file fills one table of functions, and its callers pick the copy that suits the processor.
#pragma once

typedef enum { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } SimdLevel;

// The best level of this processor, or the lower one that WEFT_SIMD names.
SimdLevel simd_level(void);
const char *simd_level_name(void);

#ifdef __x86_64__
#define SIMD_DECLARE(Type, name) extern const Type name##_baseline, name##_avx2, name##_avx512
#define SIMD_PICK(name) \
  (simd_level() == SIMD_AVX512 ? &name##_avx512 : simd_level() == SIMD_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define SIMD_DECLARE(Type, name) extern const Type name##_baseline
#define SIMD_PICK(name) (&name##_baseline)
#endif

#define DECLARE_KERNELS(Type, name) \
  SIMD_DECLARE(Type, name##_f32);   \
  SIMD_DECLARE(Type, name##_f64)
#define KERNELS(name, dtype) ((dtype) == F32 ? SIMD_PICK(name##_f32) : SIMD_PICK(name##_f64))

#ifdef SIMD_TARGET
#if SIMD_BITS == 32
typedef float real;
#else
typedef double real;
#endif
#define SIMD_JOIN(name, bits, target) name##_f##bits##_##target
#define SIMD_NAME(name, bits, target) SIMD_JOIN(name, bits, target)
#define DEFINE_KERNELS(Type, name) const Type SIMD_NAME(name, SIMD_BITS, SIMD_TARGET)
#endif
