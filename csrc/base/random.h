// Counter-based random numbers (SplitMix64): draw i of a stream depends on the stream's key and i alone.
#pragma once

#include <stdint.h>

static inline uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

// The key of an independent stream. It has 53 bits, so that a Lua number holds it under both interpreters.
static inline uint64_t random_subkey(uint64_t key, uint64_t label) {
  return random_bits(random_bits(key, 0), label) >> 11;
}

// In [0, 1).
static inline double random_unit(uint64_t key, uint64_t counter) {
  return (double)(int64_t)(random_bits(key, counter) >> 11) * 0x1p-53;
}
