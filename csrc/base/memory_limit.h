// How much memory this process may use before the system refuses it or kills it.
#pragma once

#include <stddef.h>

// The least of the machine's memory, the limits of the process's control groups, and what `ulimit -v` and `ulimit -d`
// leave, less a margin for Lua and the libraries. /proc and /sys are looked for under `root`, which is "" but in tests.
size_t memory_find_limit(const char *root);
