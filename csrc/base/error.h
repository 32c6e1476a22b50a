// How the core reports failure: a function returns false or NULL, and leaves a status and a message here.
#pragma once

#include <stdbool.h>

// The binding sets STATUS_INVALID before each call, and runs a call again that ends with STATUS_NO_MEMORY.
typedef enum { STATUS_INVALID, STATUS_NO_MEMORY, STATUS_FINAL } Status;

// A failure as a value, so that a worker thread can hand it to the calling thread.
typedef struct {
  Status status;
  char message[1024];
} Error;

// The calling thread's latest failure.
Error *last_error(void);

__attribute__((format(printf, 2, 3))) void set_error(Status status, const char *format, ...);

// Call it before a change that must not be made twice: whatever fails later, the call is not run again.
void forbid_retry(void);

#define FAIL(...) (set_error(STATUS_INVALID, __VA_ARGS__), false)
#define FAIL_NULL(...) (set_error(STATUS_INVALID, __VA_ARGS__), NULL)
