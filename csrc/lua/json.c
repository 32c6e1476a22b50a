// Lua values to JSON and back. Null is nil inside an object and NaN inside a list; an empty table is a list.
#include "io/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lua/binding.h"

enum { DEEPEST = 100 };

static void push_item(lua_State *L, const cJSON *item, const char *name) {
  luaL_checkstack(L, 4, "JSON is nested too deeply");
  double number = item->valuedouble;
  if (cJSON_IsString(item)) {
    lua_pushstring(L, item->valuestring);
  } else if (cJSON_IsBool(item)) {
    lua_pushboolean(L, cJSON_IsTrue(item));
  } else if (cJSON_IsNumber(item) && number == floor(number) && fabs(number) < 0x1p53) {
    lua_pushinteger(L, (lua_Integer)number);
  } else if (cJSON_IsNumber(item) || cJSON_IsNull(item)) {
    lua_pushnumber(L, cJSON_IsNull(item) ? NAN : number);
  } else {
    lua_newtable(L);
    int length = 0;
    for (const cJSON *child = item->child; child; child = child->next) {
      if (child->string && cJSON_IsNull(child)) continue;
      if (child->string && !lua_isnil(L, push_field(L, -1, child->string)))
        RAISE(L, "%s: the field '%s' is given twice", name, child->string);
      if (child->string) lua_pop(L, 1);
      push_item(L, child, name);
      if (child->string)
        lua_setfield(L, -2, child->string);
      else
        lua_rawseti(L, -2, ++length);
    }
  }
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

static int count_keys(lua_State *L, int index) {
  int count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) count++;
  return count;
}

// Sorted, so that the same value always gives the same text.
static const char **sorted_keys(lua_State *L, int index, int count) {
  const char **keys = scratch_alloc(count, sizeof *keys);
  MUST(L, keys);
  lua_pushnil(L);
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    if (!lua_next(L, index) || lua_type(L, -2) != LUA_TSTRING)
      RAISE(L, "JSON cannot hold a table that mixes a list with named fields");
    keys[i] = check_text(L, -2, "a field's name");
  }
  lua_pop(L, 1);
  qsort(keys, (size_t)count, sizeof *keys, by_text);
  return keys;
}

// Adds the value on top of the stack to `parent`, and pops it.
static void add_value(lua_State *L, cJSON *parent, const char *key, int depth) {
  int index = lua_gettop(L), type = lua_type(L, index);
  if (depth > DEEPEST) RAISE(L, "the tables are nested too deeply, or hold themselves");
  luaL_checkstack(L, 4, "JSON is nested too deeply");
  if (type == LUA_TTABLE) {
    int count = count_keys(L, index);
    const char **keys = (size_t)count == lua_rawlen(L, index) ? NULL : sorted_keys(L, index, count);
    cJSON *container = json_add(parent, key, keys ? cJSON_CreateObject() : cJSON_CreateArray());
    MUST(L, container);
    for (int i = 0; i < count; i++) {
      if (keys)
        push_field(L, index, keys[i]);
      else
        lua_rawgeti(L, index, i + 1);
      add_value(L, container, keys ? keys[i] : NULL, depth + 1);
    }
  } else if (type == LUA_TSTRING) {
    MUST(L, json_add(parent, key, cJSON_CreateString(check_text(L, index, "a JSON string"))));
  } else if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) {
    MUST(L, json_add(
                parent, key,
                type == LUA_TNUMBER ? json_number(lua_tonumber(L, index)) : cJSON_CreateBool(lua_toboolean(L, index))));
  } else {
    RAISE(L, "JSON cannot hold %s (in field %s)", describe(L, index), key ? key : "of a list");
  }
  lua_pop(L, 1);
}

cJSON *check_json(lua_State *L, int index) {
  cJSON *holder = json_defer(cJSON_CreateArray());
  MUST(L, holder);
  lua_pushvalue(L, index);
  add_value(L, holder, NULL, 0);
  return holder->child;
}

// (value, indented)
static int encode(lua_State *L) {
  lua_settop(L, 2);
  const char *text = json_print(check_json(L, 1), lua_toboolean(L, 2));
  MUST(L, text);
  lua_pushstring(L, text);
  return 1;
}

// (text, the name to report)
static int decode(lua_State *L) {
  Bytes text;
  text.data = luaL_checklstring(L, 1, &text.size);
  const char *name = check_text(L, 2, "the name");
  const cJSON *root = json_parse(text, name);
  MUST(L, root);
  push_item(L, root, name);
  return 1;
}

const luaL_Reg JSON_FUNCTIONS[] = {{"_json_encode", encode}, {"_json_decode", decode}, {0}};
