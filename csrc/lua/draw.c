// Renders the list of marks that lua/weft/plot makes.
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/canvas.h"
#include "io/polyline.h"
#include "kernel/copy.h"
#include "lua/binding.h"

static const double *box_field(lua_State *L, int mark, const char *key) {
  const Tensor *box = kernel_dense(check_operand(L, push_field(L, mark, key), key), F64);
  MUST(L, box);
  if (tensor_count(box) != 4) RAISE(L, "%s must be { x, y, width, height }", key);
  return box->data;
}

static uint32_t colour_field(lua_State *L, int mark) {
  return (uint32_t)check_integer(L, push_field(L, mark, "colour"), "colour");
}

static bool has_field(lua_State *L, int mark, const char *key) { return lua_toboolean(L, push_field(L, mark, key)); }

static bool draw_mark(lua_State *L, Canvas *canvas, int mark) {
  if (has_field(L, mark, "text")) {
    const char *text = check_text(L, -1, "a label");
    return canvas_text(
        canvas, text,
        &(Lettering){number_field(L, mark, "x"), number_field(L, mark, "y"), number_field(L, mark, "size"),
                     number_field(L, mark, "align"), number_field(L, mark, "angle"), colour_field(L, mark)});
  }
  Tensor *colours = has_field(L, mark, "colours") ? check_tensor(L, -1, "colours") : NULL;
  if (colours && has_field(L, mark, "box")) return canvas_image(canvas, colours, box_field(L, mark, "box"));
  Pen pen = {.colour = colour_field(L, mark),
             .opacity = number_field(L, mark, "opacity"),
             .width = number_field(L, mark, "width"),
             .dashed = has_field(L, mark, "dashed"),
             .series = has_field(L, mark, "series"),
             .clip = has_field(L, mark, "clip") ? box_field(L, mark, "clip") : NULL};
  Tensor *points = check_operand(L, push_field(L, mark, "points"), "points");
  return has_field(L, mark, "dots") ? canvas_dots(canvas, points, colours, &pen) : canvas_path(canvas, points, &pen);
}

static int push_bytes(lua_State *L, Bytes bytes) {
  lua_pushlstring(L, bytes.data, bytes.size);
  return 1;
}

// (marks, format, width, height, scale)
static int render(lua_State *L) {
  CanvasFormat format = check_choice(L, 2, "format", (const char *[]){"pixels", "svg", "pdf", NULL});
  Canvas *canvas =
      canvas_new(format, check_number(L, 3, "width"), check_number(L, 4, "height"), check_number(L, 5, "scale"));
  MUST(L, canvas);
  for (int i = 1, count = check_list(L, 1, "the marks"), top = lua_gettop(L); i <= count; i++, lua_settop(L, top)) {
    lua_rawgeti(L, 1, i);
    if (!lua_istable(L, -1)) RAISE(L, "a mark must be a table");
    MUST(L, draw_mark(L, canvas, top + 1));
  }
  if (format == CANVAS_PIXELS) return push_tensor(L, canvas_pixels(canvas));
  Bytes document;
  MUST(L, canvas_document(canvas, &document));
  return push_bytes(L, document);
}

// (pixels, previous)
static int png(lua_State *L) {
  Bytes file;
  Tensor *previous = lua_isnoneornil(L, 2) ? NULL : check_tensor(L, 2, "the previous pixels");
  MUST(L, pixels_png(check_tensor(L, 1, "the pixels"), previous, &file));
  return push_bytes(L, file);
}

// (text, size)
static int text_width(lua_State *L) {
  Canvas *canvas = canvas_new(CANVAS_PIXELS, 1, 1, 2);
  double width;
  MUST(L, canvas && canvas_text_width(canvas, check_text(L, 1, "a label"), check_number(L, 2, "size"), &width));
  lua_pushnumber(L, width);
  return 1;
}

// (values, level)
static int contour(lua_State *L) {
  return push_tensor(L, polyline_contour(check_tensor(L, 1, "values"), check_number(L, 2, "level")));
}

// Columns and rows, which are 0 if unknown; or nothing, unless standard output is a terminal.
static int terminal_size(lua_State *L) {
  struct winsize size;
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  lua_pushinteger(L, size.ws_col);
  lua_pushinteger(L, size.ws_row);
  return 2;
}

static int base64(lua_State *L) {
  static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t size, used = 0;
  const uint8_t *bytes = (const uint8_t *)luaL_checklstring(L, 1, &size);
  char *text = scratch_alloc((int64_t)size / 3 + 1, 4);
  MUST(L, text);
  for (size_t at = 0; at < size; at += 3) {
    uint32_t group = 0;
    for (size_t i = 0; i < 3; i++) group = group << 8 | (at + i < size ? bytes[at + i] : 0);
    for (size_t i = 0; i < 4; i++) text[used++] = (char)(at + i <= size ? DIGITS[group >> (18 - 6 * i) & 63] : '=');
  }
  lua_pushlstring(L, text, used);
  return 1;
}

const luaL_Reg DRAW_FUNCTIONS[] = {{"_render", render},
                                   {"_pixels_png", png},
                                   {"_text_width", text_width},
                                   {"_contour", contour},
                                   {"_terminal_size", terminal_size},
                                   {"_base64", base64},
                                   {0}};
