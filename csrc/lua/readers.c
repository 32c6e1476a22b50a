// Parsers of users' files, for lua/weft/read.
#include "io/delimited.h"
#include "lua/binding.h"

// (text, offset from 0, line, separator)
static Scanner check_scanner(lua_State *L, const char **origin) {
  size_t size;
  *origin = luaL_checklstring(L, 1, &size);
  int64_t offset = check_integer(L, 2, "the offset");
  if (offset < 0 || (size_t)offset > size) RAISE(L, "the offset is outside the text");
  return (Scanner){*origin + offset, *origin + size, *luaL_checkstring(L, 4), check_integer(L, 3, "the line")};
}

static void push_text(lua_State *L, Field field) {
  lua_pushlstring(L, field.text, field.length);
  if (!field.quoted) return;
  luaL_gsub(L, lua_tostring(L, -1), "\"\"", "\"");
  lua_remove(L, -2);
}

// Returns one record's fields, those that are numbers as numbers, and the next record's offset and line.
static int scan_record(lua_State *L) {
  enum { MOST_FIELDS = 100000 };
  const char *origin;
  Scanner scanner = check_scanner(L, &origin);
  MUST(L, use_plain_numbers());
  lua_newtable(L);
  lua_newtable(L);
  Field field = {0};
  for (int count = 1; !field.ends_record; count++) {
    if (count > MOST_FIELDS) RAISE(L, "a row can have at most %d values", MOST_FIELDS);
    field = scan_field(&scanner);
    push_text(L, field);
    lua_rawseti(L, -3, count);
    double value;
    if (!parse_number(field.text, field.length, '.', &value) && !parse_number(field.text, field.length, ',', &value))
      continue;
    lua_pushnumber(L, value);
    lua_rawseti(L, -2, count);
  }
  lua_pushinteger(L, scanner.at - origin);
  lua_pushinteger(L, scanner.line);
  return 4;
}

// The same arguments, then the number of columns and the name to report.
static int scan_table(lua_State *L) {
  const char *origin;
  Scanner scanner = check_scanner(L, &origin);
  Cells cells;
  MUST(L, scan_cells(scanner, origin, check_integer(L, 5, "columns"), check_text(L, 6, "the name"), &cells));
  push_tensor(L, cells.values);
  push_tensor(L, cells.kinds);
  push_tensor(L, cells.rows);
  static const char *const KINDS[] = {"empty", "whole", "point", "comma", "text"};
  lua_newtable(L);
  for (int kind = 0; kind < CELL_KIND_COUNT; kind++) {
    lua_pushinteger(L, cells.count[kind]);
    lua_setfield(L, -2, KINDS[kind]);
  }
  return 4;
}

// The same first four arguments, then a position. Returns that field of the record, or "".
static int scan_cell(lua_State *L) {
  const char *origin;
  Scanner scanner = check_scanner(L, &origin);
  Field field = {0};
  int64_t left = check_integer(L, 5, "the position");
  for (; left > 0 && !field.ends_record; left--) field = scan_field(&scanner);
  push_text(L, left == 0 && field.text ? field : (Field){.text = ""});
  return 1;
}

const luaL_Reg READER_FUNCTIONS[] = {
    {"_scan_record", scan_record}, {"_scan_table", scan_table}, {"_scan_cell", scan_cell}, {0}};
