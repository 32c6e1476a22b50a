#include "io/delimited.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "tensor/view.h"

static bool ends_line(char c) { return c == '\n' || c == '\r'; }
static bool is_blank(char c) { return c == ' ' || c == '\t'; }

// The bytes of padding at `at`: a blank that does not separate, or a no-break space.
static int padding_at(const Scanner *s, const char *at) {
  if (at < s->end && is_blank(*at)) return *at != s->separator || *at == ' ';
  return at + 1 < s->end && at[0] == '\xc2' && at[1] == '\xa0' ? 2 : 0;
}

static void skip_padding(Scanner *s) {
  for (int size; (size = padding_at(s, s->at)) > 0;) s->at += size;
}

static bool at_field_end(const Scanner *s) {
  return s->at == s->end || ends_line(*s->at) || *s->at == s->separator || (s->separator == ' ' && *s->at == '\t');
}

static void scan_quoted(Scanner *s, Field *field) {
  const char *start = s->at + 1, *at = start;
  int64_t lines = 0;
  for (; at < s->end && (*at != '"' || (at + 1 < s->end && at[1] == '"')); at += *at == '"' ? 2 : 1)
    lines += *at == '\n';
  field->unclosed = at == s->end;
  if (field->unclosed) return;
  Scanner after = {at + 1, s->end, s->separator, s->line + lines};
  if (s->separator != ' ') skip_padding(&after);
  if (!at_field_end(&after)) return;  // the quote was part of the text
  *field = (Field){start, (size_t)(at - start), .quoted = true};
  *s = after;
}

Field scan_field(Scanner *s) {
  skip_padding(s);
  Field field = {.text = s->at};
  if (s->at < s->end && *s->at == '"') scan_quoted(s, &field);
  if (!field.quoted) {
    while (!at_field_end(s)) s->at++;
    field.length = (size_t)(s->at - field.text);
  }
  for (; field.length > 0 && is_blank(*field.text); field.length--) field.text++;
  while (field.length > 0) {
    const char *end = field.text + field.length;
    size_t padding = is_blank(end[-1]) ? 1 : field.length > 1 && padding_at(s, end - 2) == 2 ? 2 : 0;
    if (padding == 0) break;
    field.length -= padding;
  }

  if (s->separator == ' ') skip_padding(s);
  field.ends_record = s->at == s->end || ends_line(*s->at);
  if (s->at == s->end || (s->separator == ' ' && !field.ends_record)) return field;
  if (*s->at == '\r' && s->at + 1 < s->end && s->at[1] == '\n') s->at++;
  s->at++;
  s->line += field.ends_record;
  return field;
}

static inline const char *add_digits(const char *at, const char *end, uint64_t *value) {
  for (; at < end && (unsigned)(*at - '0') < 10; at++) *value = 10 * *value + (unsigned)(*at - '0');
  return at;
}

// Reads digits with at most one decimal mark, which is a point or `other_mark`, and returns where they end; or NULL.
// Up to 15 digits and their power of ten are both exact, so one division rounds correctly.
static inline const char *parse_short(const char *at, const char *end, char other_mark, double *out, CellKind *kind) {
  static const double POWERS[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  bool negative = at < end && *at == '-';
  uint64_t value = 0;
  const char *first = at + negative, *mark = at = add_digits(first, end, &value);
  *kind = at == end ? CELL_WHOLE : *at == '.' ? CELL_POINT : *at == other_mark ? CELL_COMMA : CELL_WHOLE;
  if (*kind != CELL_WHOLE) at = add_digits(at + 1, end, &value);
  int64_t decimals = at > mark ? at - mark - 1 : 0, digits = mark - first + decimals;
  if (digits == 0 || digits > 15) return NULL;
  *out = (negative ? -(double)(int64_t)value : (double)(int64_t)value) / POWERS[decimals];
  return at;
}

bool parse_number(const char *text, size_t length, char decimal_mark, double *out) {
  char plain[64], *end;
  if (length == 0 || length >= sizeof plain) return false;
  if (parse_short(text, text + length, decimal_mark, out, &(CellKind){0}) == text + length) return true;
  size_t used = 0;
  for (size_t i = 0; i < length; i++) {
    char c = text[i];
    if (c == 'x' || c == 'X' || (c == '.' && decimal_mark != '.')) return false;
    bool is_minus_sign = length - i >= 3 && memcmp(text + i, "\xe2\x88\x92", 3) == 0;
    plain[used++] = (char)(is_minus_sign ? '-' : c == decimal_mark ? '.' : c);
    if (is_minus_sign) i += 2;
  }
  plain[used] = 0;
  *out = strtod(plain, &end);
  return end == plain + used;
}

static CellKind read_cell(Field field, double *value) {
  bool has_comma = memchr(field.text, ',', field.length);
  if (parse_number(field.text, field.length, has_comma ? ',' : '.', value))
    return has_comma ? CELL_COMMA : memchr(field.text, '.', field.length) ? CELL_POINT : CELL_WHOLE;
  *value = NAN;
  return field.length ? CELL_TEXT : CELL_EMPTY;
}

// Takes the run of bare numbers at the scanner, each with its separator, and returns the new count of cells.
// Most of a large file goes this way.
static int64_t scan_bare_numbers(Scanner *s, double *values, uint8_t *kinds, int64_t count, int64_t columns) {
  const char *at = s->at, *end = s->end, separator = s->separator;
  for (; count < columns && separator != ' ' && separator != '.'; count++) {
    CellKind kind;
    const char *after = parse_short(at, end, separator == ',' ? '.' : ',', &values[count], &kind);
    if (!after || after == end || *after != separator) break;
    kinds[count] = (uint8_t)kind;
    at = after + 1;
  }
  s->at = at;
  return count;
}

static int64_t count_of(const uint8_t *bytes, int64_t size, uint8_t wanted) {
  int64_t total = 0;
  for (int64_t first = 0; first < size; first += UINT8_MAX) {
    uint8_t count = 0;  // a narrow counter fits a whole vector of bytes
    for (int64_t i = first; i < min_i64(first + UINT8_MAX, size); i++) count += bytes[i] == wanted;
    total += count;
  }
  return total;
}

static bool is_comment(const Scanner *s) {
  return s->at + 1 < s->end && (*s->at == '#' || *s->at == '%') && (is_blank(s->at[1]) || ends_line(s->at[1]));
}

bool scan_cells(Scanner scanner, const char *origin, int64_t columns, const char *name, Cells *out) {
  const uint8_t *bytes = (const uint8_t *)scanner.at;
  int64_t size = scanner.end - scanner.at, rows = 0;
  int64_t most_rows = 1 + count_of(bytes, size, '\n') + count_of(bytes, size, '\r');
  if (columns < 1 || (double)most_rows * (double)columns > 4 * (double)size + 1e6)
    return FAIL("%s: most rows are far shorter than %lld values", name, (long long)columns);
  *out = (Cells){tensor_new(F64, SHAPE(most_rows, columns)), tensor_new(I64, SHAPE(most_rows, 4)),
                 tensor_new(U8, SHAPE(most_rows, columns))};
  if (!out->values || !out->rows || !out->kinds || !use_plain_numbers()) return false;

  while (scanner.at < scanner.end && rows < most_rows) {
    if (is_comment(&scanner))
      while (scanner.at < scanner.end && !ends_line(*scanner.at)) scanner.at++;
    double *values = tensor_at(out->values, rows * columns);
    uint8_t *kinds = tensor_at(out->kinds, rows * columns);
    int64_t line = scanner.line, offset = scanner.at - origin, count = 0, filled = 0;
    for (Field field = {0}; !field.ends_record; count++) {
      int64_t bare = scan_bare_numbers(&scanner, values, kinds, count, columns);
      if (bare > count) filled = count = bare;
      field = scan_field(&scanner);
      if (field.unclosed) return FAIL("%s:%lld: a quote is never closed", name, (long long)line);
      if (field.length > 0) filled = count + 1;
      if (count < columns) kinds[count] = (uint8_t)read_cell(field, &values[count]);
    }
    if (filled == 0) continue;
    for (int64_t i = count; i < columns; i++) kinds[i] = (uint8_t)read_cell((Field){.text = ""}, &values[i]);
    memcpy(tensor_at(out->rows, 4 * rows++), (int64_t[]){line, offset, count, filled}, 4 * sizeof(int64_t));
  }
  Span used = {0, 0, rows, 1};
  const uint8_t *kinds = out->kinds->data;
  *out = (Cells){view_span(out->values, used), view_span(out->rows, used), view_span(out->kinds, used)};
  for (int kind = 0; kind < CELL_KIND_COUNT; kind++) out->count[kind] = count_of(kinds, rows * columns, (uint8_t)kind);
  return out->values && out->rows && out->kinds;
}
