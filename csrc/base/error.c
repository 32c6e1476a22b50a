#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local Error latest;

Error *last_error(void) { return &latest; }

void forbid_retry(void) { latest.status = STATUS_FINAL; }

void set_error(Status status, const char *format, ...) {
  // Built apart, since an argument may be the previous message.
  Error next = {.status = latest.status == STATUS_FINAL ? STATUS_FINAL : status};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(next.message, sizeof next.message, format, arguments);
  va_end(arguments);
  latest = next;
}
