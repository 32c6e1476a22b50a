// Records of delimited text, and the numbers in them. Which separator and decimal mark a file uses is decided in Lua.
#pragma once

#include "io/file.h"
#include "tensor/tensor.h"

typedef struct {
  const char *at, *end;
  char separator;  // ' ' stands for any run of blanks
  int64_t line;    // of `at`, from 1
} Scanner;

// Without its padding and its outer quotes. Inside quotes, a quote is still doubled.
typedef struct {
  const char *text;
  size_t length;
  bool quoted, ends_record, unclosed;
} Field;

Field scan_field(Scanner *scanner);

// False for anything but a whole decimal number, "nan" or "inf". An empty field is not a number.
bool parse_number(const char *text, size_t length, char decimal_mark, double *out);

// CELL_COMMA is a number that has a decimal comma; CELL_POINT one that has a point.
typedef enum { CELL_EMPTY, CELL_WHOLE, CELL_POINT, CELL_COMMA, CELL_TEXT, CELL_KIND_COUNT } CellKind;

typedef struct {
  Tensor *values;  // {rows, columns}; NaN where a cell is empty or is text
  Tensor *rows;    // {rows, 4}: the line, the offset, the number of fields, and that number without trailing empty ones
  Tensor *kinds;   // {rows, columns} of CellKind
  int64_t count[CELL_KIND_COUNT];
} Cells;

// Reads all records that are not empty or a comment. Offsets count from `origin`.
bool scan_cells(Scanner scanner, const char *origin, int64_t columns, const char *name, Cells *out);
