#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "lua/binding.h"

enum { LONGEST_NAME = 63, LONGEST_LIST = 1 << 30 };

const char *describe(lua_State *L, int index) {
  static _Thread_local char text[64];
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER)
    snprintf(text, sizeof text, "%.14g", lua_tonumber(L, index));
  else if (type == LUA_TSTRING)
    snprintf(text, sizeof text, "\"%.40s\"", lua_tostring(L, index));
  else if (type <= LUA_TNIL)
    return "nil";
  else
    snprintf(text, sizeof text, "a %s", is_tensor(L, index) ? "tensor" : lua_typename(L, type));
  return text;
}

double check_number(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TNUMBER) RAISE(L, "%s must be a number, got %s", name, describe(L, index));
  return lua_tonumber(L, index);
}

int64_t check_integer(lua_State *L, int index, const char *name) {
  double value = lua_type(L, index) == LUA_TNUMBER ? lua_tonumber(L, index) : NAN;
  if (value != floor(value) || fabs(value) > 0x1p53)
    RAISE(L, "%s must be a whole number, got %s", name, describe(L, index));
  return (int64_t)value;
}

const char *check_text(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TSTRING) RAISE(L, "%s must be a string, got %s", name, describe(L, index));
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) RAISE(L, "%s cannot hold a zero byte", name);
  // A copy, which outlives whatever a finaliser does to the table that held the string.
  char *copy = scratch_alloc(1, length + 1);
  MUST(L, copy);
  return memcpy(copy, text, length + 1);
}

int check_choice(lua_State *L, int index, const char *name, const char *const *choices) {
  const char *text = check_text(L, index, name);
  for (int i = 0; choices[i]; i++)
    if (strcmp(text, choices[i]) == 0) return i;
  raise_unknown(L, name, text, choices);
}

int check_list(lua_State *L, int index, const char *name) {
  if (!lua_istable(L, index)) RAISE(L, "%s must be a list, got %s", name, describe(L, index));
  if (lua_rawlen(L, index) > LONGEST_LIST) RAISE(L, "%s is too long a list", name);
  return (int)lua_rawlen(L, index);
}

Shape check_integers(lua_State *L, int index, int last, const char *name) {
  bool listed = lua_istable(L, index);
  if (listed && last > index) RAISE(L, "expected nothing after the %s, got %s", name, describe(L, index + 1));
  Shape list = {.rank = listed ? check_list(L, index, name) : last - index + 1};
  if (list.rank > MAX_RANK) RAISE(L, "a tensor can have at most %d axes, got %d", MAX_RANK, list.rank);
  for (int i = 0; i < list.rank; i++) {
    if (listed) lua_rawgeti(L, index, i + 1);
    list.at[i] = check_integer(L, listed ? -1 : index + i, name);
    if (listed) lua_pop(L, 1);
  }
  return list;
}

int check_axis(lua_State *L, int64_t axis, const Shape *shape) {
  int64_t from_zero = axis < 0 ? axis + shape->rank : axis - 1;
  if (from_zero < 0 || from_zero >= shape->rank)
    RAISE(L, "shape %s has no axis %lld%s", SHAPE_TEXT(*shape), (long long)axis,
          axis == 0 ? "; axes count from 1" : "");
  return (int)from_zero;
}

Tensor **check_tensors(lua_State *L, int index, const char *name, int *count) {
  if (is_tensor(L, index)) RAISE(L, "%s must be a list of tensors, got one tensor", name);
  *count = check_list(L, index, name);
  Tensor **tensors = scratch_alloc(*count, sizeof(Tensor *));
  MUST(L, tensors);
  for (int i = 0; i < *count; i++) {
    lua_rawgeti(L, index, i + 1);
    tensors[i] = check_tensor(L, -1, "each item of the list");
    lua_pop(L, 1);
  }
  return tensors;
}

int push_field(lua_State *L, int index, const char *key) {
  if (!lua_istable(L, index)) RAISE(L, "expected a table with the field %s, got %s", key, describe(L, index));
  index = lua_absindex(L, index);
  luaL_checkstack(L, 4, "too many fields");
  lua_pushstring(L, key);
  lua_rawget(L, index);
  return lua_gettop(L);
}

double number_field(lua_State *L, int index, const char *key) {
  double value = check_number(L, push_field(L, index, key), key);
  lua_pop(L, 1);
  return value;
}

// Levenshtein's, without regard to case.
static int64_t edit_distance(const char *a, const char *b) {
  int64_t row[LONGEST_NAME + 1], length = (int64_t)strnlen(b, LONGEST_NAME);
  for (int64_t j = 0; j <= length; j++) row[j] = j;
  for (int64_t i = 0; i < LONGEST_NAME && a[i]; i++) {
    int64_t diagonal = row[0]++;
    for (int64_t j = 1; j <= length; j++) {
      int64_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
      diagonal = row[j];
      row[j] = min_i64(replaced, min_i64(row[j], row[j - 1]) + 1);
    }
  }
  return row[length];
}

void raise_unknown(lua_State *L, const char *what, const char *name, const char *const *known) {
  const char *nearest = NULL;
  int64_t least = (int64_t)strlen(name) / 2 + 1;
  char all[600] = "";
  for (size_t used = 0; *known; known++) {
    int64_t distance =
        strlen(*known) > 2 && (strstr(name, *known) || (strlen(name) > 2 && strstr(*known, name))) ? 2 : INT64_MAX;
    distance = min_i64(distance, edit_distance(name, *known));
    if (distance < least) {
      least = distance;
      nearest = *known;
    }
    if (used < sizeof all) used += (size_t)snprintf(all + used, sizeof all - used, "%s%s", used ? ", " : "", *known);
  }
  if (nearest) RAISE(L, "unknown %s '%.60s'; did you mean '%s'?", what, name, nearest);
  RAISE(L, "unknown %s '%.60s'; %s%s", what, name, *all ? "choose from " : "there are none", all);
}
