// Renders the list of marks that lua/weft/plot makes.
#include "io/canvas.h"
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
  if (has_field(L, mark, "colours")) {
    Tensor *colours = check_tensor(L, -1, "colours");
    return canvas_image(canvas, colours, box_field(L, mark, "box"));
  }
  Pen pen = {colour_field(L, mark), number_field(L, mark, "width"), has_field(L, mark, "dashed"),
             has_field(L, mark, "clip") ? box_field(L, mark, "clip") : NULL};
  return canvas_path(canvas, check_operand(L, push_field(L, mark, "points"), "points"), &pen);
}

// (marks, width, height, scale)
static int render_png(lua_State *L) {
  Canvas *canvas = canvas_new(check_number(L, 2, "width"), check_number(L, 3, "height"), check_number(L, 4, "scale"));
  MUST(L, canvas);
  for (int i = 1, count = check_list(L, 1, "the marks"), top = lua_gettop(L); i <= count; i++, lua_settop(L, top)) {
    lua_rawgeti(L, 1, i);
    MUST(L, draw_mark(L, canvas, top + 1));
  }
  Bytes png;
  MUST(L, canvas_png(canvas, &png));
  lua_pushlstring(L, png.data, png.size);
  return 1;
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

const luaL_Reg DRAW_FUNCTIONS[] = {{"_render_png", render_png}, {"_base64", base64}, {0}};
