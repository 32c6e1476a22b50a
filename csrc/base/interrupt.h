// The flag with which Ctrl-C stops long operations.
#pragma once

#include <stdbool.h>

// Safe in a signal handler.
void interrupt_set(bool requested);
bool interrupt_requested(void);
// False, with an error, while a stop is requested. Long loops ask at least ten times a second, from any thread.
bool keep_going(void);
