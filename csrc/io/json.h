// cJSON trees that live until the scratch scope ends.
#pragma once

#include <cjson/cJSON.h>

#include "io/file.h"

// Errors give `name` and the line.
cJSON *json_parse(Bytes text, const char *name);
cJSON *json_defer(cJSON *root);
char *json_print(const cJSON *root, bool indented);

// The shortest text that reads back as the same double, which cJSON's own numbers do not ensure. Null if not finite.
cJSON *json_number(double value);
// Adds `item`, which may be NULL after a failure, under `key`; or to an array if `key` is NULL. Returns the item.
cJSON *json_add(cJSON *parent, const char *key, cJSON *item);
