#include "io/canvas.h"

#include <cairo.h>
#include <math.h>

#include "io/image.h"
#include "kernel/copy.h"
#include "tensor/view.h"

enum { LARGEST_SIDE = 16000 };
static const double FARTHEST = 1e5;  // cairo's fixed-point coordinates wrap around beyond a few million

struct Canvas {
  cairo_t *pen;
  Tensor *pixels;  // {height, width, 4}: blue, green, red and an unused byte
};

static bool check(const Canvas *canvas) {
  cairo_status_t status = cairo_status(canvas->pen);
  return status == CAIRO_STATUS_SUCCESS || FAIL("cannot draw: %s", cairo_status_to_string(status));
}

static bool within_reach(const double *numbers, int count) {
  for (int i = 0; i < count; i++)
    if (!(fabs(numbers[i]) <= FARTHEST)) return false;
  return true;
}

static void destroy_pen(void *pen) { cairo_destroy(pen); }

static void set_colour(cairo_t *pen, uint32_t colour) {
  cairo_set_source_rgb(pen, (colour >> 16 & 255) / 255.0, (colour >> 8 & 255) / 255.0, (colour & 255) / 255.0);
}

Canvas *canvas_new(double width, double height, double scale) {
  if (!(scale > 0 && scale <= 16 && width * scale >= 1 && height * scale >= 1 &&
        fmax(width, height) * scale <= LARGEST_SIDE))
    return FAIL_NULL("a picture must have from 1 to %d pixels a side", LARGEST_SIDE);
  int columns = (int)(width * scale), rows = (int)(height * scale);
  Canvas *canvas = scratch_alloc(1, sizeof *canvas);
  Tensor *pixels = tensor_new(U8, SHAPE(rows, columns, 4));
  if (!canvas || !pixels) return NULL;
  cairo_surface_t *surface =
      cairo_image_surface_create_for_data(pixels->data, CAIRO_FORMAT_RGB24, columns, rows, 4 * columns);
  *canvas = (Canvas){cairo_create(surface), pixels};
  cairo_surface_destroy(surface);
  if (!scratch_defer(canvas->pen, destroy_pen)) return NULL;
  set_colour(canvas->pen, 0xffffff);
  cairo_paint(canvas->pen);
  cairo_scale(canvas->pen, scale, scale);
  cairo_set_line_join(canvas->pen, CAIRO_LINE_JOIN_ROUND);
  cairo_select_font_face(canvas->pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  cairo_font_options_t *options = cairo_font_options_create();
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_set_font_options(canvas->pen, options);
  cairo_font_options_destroy(options);
  return check(canvas) ? canvas : NULL;
}

bool canvas_path(Canvas *canvas, Tensor *points, const Pen *pen) {
  points = kernel_dense(points, F64);
  if (!points) return false;
  if (points->shape.rank != 2 || points->shape.at[1] != 2)
    return FAIL("expected points {n, 2}, got shape %s", SHAPE_TEXT(points->shape));
  if (!within_reach(&pen->width, 1) || (pen->clip && !within_reach(pen->clip, 4)))
    return FAIL("a line is out of reach");
  cairo_t *c = canvas->pen;
  cairo_save(c);
  if (pen->clip) {
    cairo_rectangle(c, pen->clip[0], pen->clip[1], pen->clip[2], pen->clip[3]);
    cairo_clip(c);
  }
  for (int64_t i = 0; i < points->shape.at[0]; i++) {
    const double *point = tensor_at(points, 2 * i);
    if (within_reach(point, 2))
      cairo_line_to(c, point[0], point[1]);
    else
      cairo_new_sub_path(c);
  }
  set_colour(c, pen->colour);
  cairo_set_line_width(c, pen->width);
  cairo_set_dash(c, (double[]){5, 3}, pen->dashed ? 2 : 0, 0);
  (pen->width > 0 ? cairo_stroke : cairo_fill)(c);
  cairo_restore(c);
  return check(canvas);
}

bool canvas_text(Canvas *canvas, const char *text, const Lettering *l) {
  if (!within_reach((double[]){l->x, l->y, l->align, l->angle}, 4) || !(l->size >= 1 && l->size <= 200))
    return FAIL("a label is out of reach");
  cairo_t *c = canvas->pen;
  cairo_text_extents_t extents;
  cairo_save(c);
  cairo_set_font_size(c, l->size);
  cairo_text_extents(c, text, &extents);
  cairo_translate(c, l->x, l->y);
  cairo_rotate(c, -l->angle * M_PI / 180);
  cairo_move_to(c, -l->align * extents.x_advance, 0.36 * l->size);  // centres the capitals on y
  set_colour(c, l->colour);
  cairo_show_text(c, text);
  cairo_new_path(c);
  cairo_restore(c);
  return check(canvas);
}

bool canvas_image(Canvas *canvas, Tensor *colours, const double *box) {
  colours = kernel_dense(colours, I64);
  if (!colours) return false;
  const int64_t *size = colours->shape.at;
  if (colours->shape.rank != 2 || size[0] < 1 || size[1] < 1 || size[0] > LARGEST_SIDE || size[1] > LARGEST_SIDE)
    return FAIL("expected a map {height, width} of 1 to %d pixels a side, got shape %s", LARGEST_SIDE,
                SHAPE_TEXT(colours->shape));
  if (!within_reach(box, 4)) return FAIL("a map is out of reach");
  uint32_t *packed = scratch_alloc(size[0] * size[1], sizeof *packed);
  if (!packed) return false;
  for (int64_t i = 0; i < size[0] * size[1]; i++) packed[i] = (uint32_t)((int64_t *)colours->data)[i];

  cairo_t *c = canvas->pen;
  cairo_surface_t *image = cairo_image_surface_create_for_data((unsigned char *)packed, CAIRO_FORMAT_RGB24,
                                                               (int)size[1], (int)size[0], 4 * (int)size[1]);
  cairo_save(c);
  cairo_rectangle(c, box[0], box[1], box[2], box[3]);
  cairo_translate(c, box[0], box[1]);
  cairo_scale(c, box[2] / (double)size[1], box[3] / (double)size[0]);
  cairo_set_source_surface(c, image, 0, 0);
  cairo_pattern_set_filter(cairo_get_source(c), CAIRO_FILTER_NEAREST);
  cairo_pattern_set_extend(cairo_get_source(c), CAIRO_EXTEND_PAD);
  cairo_fill(c);
  cairo_restore(c);
  cairo_surface_destroy(image);
  return check(canvas);
}

bool canvas_png(Canvas *canvas, Bytes *out) {
  cairo_surface_flush(cairo_get_target(canvas->pen));
  Tensor *red_green_blue = view_span(canvas->pixels, (Span){2, 2, 3, -1});
  return red_green_blue && png_encode(red_green_blue, out);
}
