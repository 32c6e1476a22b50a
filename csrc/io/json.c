#include "io/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/scratch.h"

static void *checked(void *allocated) {
  if (!allocated) set_error(STATUS_NO_MEMORY, "out of memory");
  return allocated;
}

static void delete_tree(void *root) { cJSON_Delete(root); }

cJSON *json_defer(cJSON *root) { return scratch_defer(checked(root), delete_tree); }

cJSON *json_parse(Bytes text, const char *name) {
  const char *start = text.data, *stop = start + text.size, *end = start;
  cJSON *root = use_plain_numbers() ? cJSON_ParseWithLengthOpts(start, text.size, &end, false) : NULL;
  if (root && !json_defer(root)) return NULL;
  while (root && end < stop && *end && strchr(" \t\r\n", *end)) end++;
  if (root && end == stop) return root;
  if (memchr(start, 0, text.size)) return FAIL_NULL("%s is not UTF-8 text; save it as UTF-8", name);
  long line = 1;
  for (const char *at = start; at < end; at++) line += *at == '\n';
  int shown = 0;
  while (shown < 20 && end + shown < stop && (unsigned char)end[shown] >= ' ') shown++;
  return FAIL_NULL("%s:%ld: not valid JSON near '%.*s'; check the commas, quotes and brackets there", name, line, shown,
                   end);
}

char *json_print(const cJSON *root, bool indented) {
  return scratch_defer(checked(indented ? cJSON_Print(root) : cJSON_PrintUnformatted(root)), cJSON_free);
}

cJSON *json_number(double value) {
  if (!isfinite(value)) return cJSON_CreateNull();
  char text[32];
  size_t mark = scratch_mark();
  if (!use_plain_numbers()) return NULL;
  for (int digits = 15; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  scratch_release(mark);
  return cJSON_CreateRaw(text);
}

cJSON *json_add(cJSON *parent, const char *key, cJSON *item) {
  if (parent && item && (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item)))
    return item;
  cJSON_Delete(item);
  return checked(NULL);
}
