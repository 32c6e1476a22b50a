#include "io/canvas.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <cairo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "io/polyline.h"
#include "kernel/copy.h"

enum {
  LARGEST_SIDE = 16000,
  MOST_SHAPED_DOTS = 5000,  // more are drawn as one picture, which keeps SVG and PDF files small
  STROKE_LENGTH = 64,       // cairo's time grows with the square of the crossings within one stroke
};
static const double FARTHEST = 1e5;  // cairo's fixed-point coordinates wrap around beyond a few million

// Collects what cairo writes.
typedef struct {
  FILE *stream;
  char *data;
  size_t size;
} Sink;

struct Canvas {
  cairo_t *pen;
  double width, height, scale;
  Tensor *pixels;
  Sink *sink;
};

static void close_sink(void *object) {
  Sink *sink = object;
  fclose(sink->stream);
  free(sink->data);
}

static Sink *sink_new(void) {
  Sink *sink = scratch_zeros(1, sizeof *sink);
  if (!sink) return NULL;
  sink->stream = open_memstream(&sink->data, &sink->size);
  return sink->stream ? scratch_defer(sink, close_sink) : FAIL_NULL("out of memory");
}

static cairo_status_t sink_write(void *sink, const unsigned char *data, unsigned size) {
  return fwrite(data, 1, size, ((Sink *)sink)->stream) == size ? CAIRO_STATUS_SUCCESS : CAIRO_STATUS_NO_MEMORY;
}

static bool sink_bytes(Sink *sink, Bytes *out) {
  if (fflush(sink->stream) != 0) return FAIL("out of memory");
  *out = (Bytes){sink->data, sink->size};
  return true;
}

static bool succeeded(cairo_status_t status) {
  return status == CAIRO_STATUS_SUCCESS || FAIL("cannot draw: %s", cairo_status_to_string(status));
}

static bool check(const Canvas *canvas) { return succeeded(cairo_status(canvas->pen)); }

static bool within_reach(const double *numbers, int count) {
  for (int i = 0; i < count; i++)
    if (!(fabs(numbers[i]) <= FARTHEST)) return false;
  return true;
}

static void destroy_pen(void *pen) { cairo_destroy(pen); }

static void set_colour(cairo_t *pen, uint32_t colour, double opacity) {
  cairo_set_source_rgba(pen, (colour >> 16 & 255) / 255.0, (colour >> 8 & 255) / 255.0, (colour & 255) / 255.0,
                        opacity);
}

static cairo_surface_t *surface_over(void *pixels, cairo_format_t format, int64_t rows, int64_t columns) {
  return cairo_image_surface_create_for_data(pixels, format, (int)columns, (int)rows, 4 * (int)columns);
}

Canvas *canvas_new(CanvasFormat format, double width, double height, double scale) {
  if (!(scale > 0 && scale <= 32 && width * scale >= 1 && height * scale >= 1 &&
        fmax(width, height) * scale <= LARGEST_SIDE && fmax(width, height) <= FARTHEST))
    return FAIL_NULL("a picture must have from 1 to %d pixels a side", LARGEST_SIDE);
  Canvas *canvas = scratch_alloc(1, sizeof *canvas);
  if (!canvas) return NULL;
  *canvas = (Canvas){.width = width, .height = height, .scale = scale};
  cairo_surface_t *surface;
  if (format == CANVAS_PIXELS) {
    int columns = (int)(width * scale + 1e-6), rows = (int)(height * scale + 1e-6);
    canvas->pixels = tensor_new(U8, SHAPE(rows, columns, 4));
    if (!canvas->pixels) return NULL;
    surface = surface_over(canvas->pixels->data, CAIRO_FORMAT_RGB24, rows, columns);
  } else {
    canvas->sink = sink_new();
    if (!canvas->sink) return NULL;
    surface = (format == CANVAS_SVG ? cairo_svg_surface_create_for_stream : cairo_pdf_surface_create_for_stream)(
        sink_write, canvas->sink, width, height);
    if (format == CANVAS_SVG) cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PT);
  }
  cairo_t *c = canvas->pen = cairo_create(surface);
  cairo_surface_destroy(surface);
  if (!scratch_defer(c, destroy_pen)) return NULL;
  set_colour(c, 0xffffff, 1);
  cairo_paint(c);
  if (canvas->pixels) cairo_scale(c, scale, scale);
  cairo_set_line_join(c, CAIRO_LINE_JOIN_ROUND);
  cairo_select_font_face(c, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  cairo_font_options_t *options = cairo_font_options_create();
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);  // text is as wide at any scale
  cairo_set_font_options(c, options);
  cairo_font_options_destroy(options);
  return check(canvas) ? canvas : NULL;
}

// Saves cairo's state, takes up the pen, and gives the points as a line of their own.
static bool begin(Canvas *canvas, Tensor *points, const Pen *pen, Polyline *line) {
  points = kernel_clone(points, F64);
  if (!points) return false;
  if (points->shape.rank != 2 || points->shape.at[1] != 2)
    return FAIL("expected points {n, 2}, got shape %s", SHAPE_TEXT(points->shape));
  if (!(pen->width >= 0 && pen->width <= 100)) return FAIL("a line or a dot must be from 0 to 100 points wide");
  if (pen->clip && !within_reach(pen->clip, 4)) return FAIL("a line is out of reach");
  *line = (Polyline){points->data, points->shape.at[0]};
  cairo_save(canvas->pen);
  if (pen->clip) {
    cairo_rectangle(canvas->pen, pen->clip[0], pen->clip[1], pen->clip[2], pen->clip[3]);
    cairo_clip(canvas->pen);
  }
  set_colour(canvas->pen, pen->colour, pen->opacity);
  return true;
}

static bool end(Canvas *canvas) {
  cairo_restore(canvas->pen);
  return check(canvas);
}

static void fill(cairo_t *c, Polyline line) {
  for (int64_t i = 0; i < line.count; i++) {
    const double *point = line.at[i];
    if (point_is_finite(point))
      cairo_line_to(c, fmin(fmax(point[0], -FARTHEST), FARTHEST), fmin(fmax(point[1], -FARTHEST), FARTHEST));
    else
      cairo_new_sub_path(c);
  }
  cairo_fill(c);
}

static bool stroke(Canvas *canvas, Polyline line, const Pen *pen) {
  cairo_t *c = canvas->pen;
  cairo_set_line_width(c, pen->width);
  cairo_set_line_cap(c, pen->dashed ? CAIRO_LINE_CAP_BUTT : CAIRO_LINE_CAP_ROUND);
  const double low[2] = {-pen->width, -pen->width}, high[2] = {canvas->width + pen->width, canvas->height + pen->width};
  double last[2] = {NAN, NAN}, travelled = 0;
  for (int64_t first = 0; first < line.count; first += STROKE_LENGTH) {
    cairo_set_dash(c, (double[]){5, 3}, pen->dashed ? 2 : 0, travelled);
    for (int64_t i = first; i < first + STROKE_LENGTH && i < line.count; i++) {
      // The first point after a break is a segment of no length, so that a lone point shows.
      double segment[2][2];
      memcpy(segment[0], line.at[i > 0 && point_is_finite(line.at[i - 1]) ? i - 1 : i], sizeof *segment);
      memcpy(segment[1], line.at[i], sizeof *segment);
      if (!segment_clip(segment, low, high)) continue;
      if (i == first || segment[0][0] != last[0] || segment[0][1] != last[1])
        cairo_move_to(c, segment[0][0], segment[0][1]);
      cairo_line_to(c, segment[1][0], segment[1][1]);
      memcpy(last, segment[1], sizeof last);
      travelled += hypot(segment[1][0] - segment[0][0], segment[1][1] - segment[0][1]);
    }
    cairo_stroke(c);
    if (!keep_going()) return false;
  }
  return true;
}

bool canvas_path(Canvas *canvas, Tensor *points, const Pen *pen) {
  Polyline line;
  if (!begin(canvas, points, pen, &line)) return false;
  if (pen->series) polyline_thin(&line, canvas->scale);
  if (pen->width == 0)
    fill(canvas->pen, line);
  else if (!stroke(canvas, line, pen))
    return false;
  return end(canvas);
}

static void paint(Canvas *canvas, cairo_surface_t *image, const double *box) {
  cairo_t *c = canvas->pen;
  double across = box[2] / cairo_image_surface_get_width(image), down = box[3] / cairo_image_surface_get_height(image);
  bool shrinks = canvas->pixels && fmin(across, down) * canvas->scale < 0.99;
  cairo_save(c);
  cairo_rectangle(c, box[0], box[1], box[2], box[3]);
  cairo_clip(c);
  cairo_translate(c, box[0], box[1]);
  cairo_scale(c, across, down);
  cairo_set_source_surface(c, image, 0, 0);
  cairo_pattern_set_filter(cairo_get_source(c), shrinks ? CAIRO_FILTER_GOOD : CAIRO_FILTER_NEAREST);
  if (canvas->pixels) cairo_pattern_set_extend(cairo_get_source(c), CAIRO_EXTEND_PAD);
  cairo_paint(c);
  cairo_restore(c);
  cairo_surface_destroy(image);
}

// Blends the dots into a transparent picture of the pen's clip box: thirty times as fast as cairo's circles.
static bool stamp_dots(Canvas *canvas, Polyline dots, const int64_t *colours, const Pen *pen) {
  const double *box = pen->clip, scale = canvas->scale, reach = pen->width * scale / 2 + 0.5;
  int64_t columns = (int64_t)ceil(box[2] * scale), rows = (int64_t)ceil(box[3] * scale);
  if (columns < 1 || rows < 1 || columns > LARGEST_SIDE || rows > LARGEST_SIDE) return FAIL("dots are out of reach");
  float(*blend)[4] = scratch_zeros(rows * columns, sizeof *blend);
  uint32_t *packed = scratch_zeros(rows * columns, sizeof *packed);
  if (!blend || !packed) return false;
  for (int64_t i = 0; i < dots.count; i++) {
    if (i % 4096 == 0 && !keep_going()) return false;
    if (!within_reach(dots.at[i], 2)) continue;
    double x = (dots.at[i][0] - box[0]) * scale - 0.5, y = (dots.at[i][1] - box[1]) * scale - 0.5;
    uint32_t colour = colours ? (uint32_t)colours[i] : pen->colour;
    float ink[4] = {(float)(colour & 255), (float)(colour >> 8 & 255), (float)(colour >> 16 & 255), 255};
    int64_t left = x > reach ? (int64_t)(x - reach) + 1 : 0, top = y > reach ? (int64_t)(y - reach) + 1 : 0;
    for (int64_t row = top; row < rows && (double)row < y + reach; row++)
      for (int64_t column = left; column < columns && (double)column < x + reach; column++) {
        double dx = (double)column - x, dy = (double)row - y, inside = reach - sqrt(dx * dx + dy * dy);
        float cover = (float)(pen->opacity * (inside < 0 ? 0 : inside > 1 ? 1 : inside));
        float *pixel = blend[row * columns + column];
        for (int k = 0; k < 4; k++) pixel[k] += cover * (ink[k] - pixel[k]);
      }
  }
  for (int64_t i = 0; i < rows * columns; i++)
    for (int k = 0; k < 4; k++) packed[i] |= (uint32_t)(blend[i][k] + 0.5F) << 8 * k;
  paint(canvas, surface_over(packed, CAIRO_FORMAT_ARGB32, rows, columns),
        (double[]){box[0], box[1], (double)columns / scale, (double)rows / scale});
  return true;
}

bool canvas_dots(Canvas *canvas, Tensor *points, Tensor *colours, const Pen *pen) {
  Polyline dots;
  if (!begin(canvas, points, pen, &dots)) return false;
  if (!(pen->opacity >= 0 && pen->opacity <= 1)) return FAIL("opacity must be from 0 to 1");
  const int64_t *own = NULL;
  if (colours) {
    colours = kernel_dense(colours, I64);
    if (!colours) return false;
    if (tensor_count(colours) != dots.count) return FAIL("expected one colour for each dot");
    own = colours->data;
  }
  if (dots.count > MOST_SHAPED_DOTS && pen->clip) return stamp_dots(canvas, dots, own, pen) && end(canvas);
  for (int64_t i = 0; i < dots.count; i++) {
    if (!within_reach(dots.at[i], 2)) continue;
    if (own) set_colour(canvas->pen, (uint32_t)own[i], pen->opacity);
    cairo_arc(canvas->pen, dots.at[i][0], dots.at[i][1], pen->width / 2, 0, 2 * M_PI);
    cairo_fill(canvas->pen);
    if (!keep_going()) return false;
  }
  return end(canvas);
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
  set_colour(c, l->colour, 1);
  cairo_show_text(c, text);
  cairo_new_path(c);
  cairo_restore(c);
  return check(canvas);
}

bool canvas_text_width(Canvas *canvas, const char *text, double size, double *width) {
  if (!(size >= 1 && size <= 200)) return FAIL("a label is out of reach");
  cairo_text_extents_t extents;
  cairo_set_font_size(canvas->pen, size);
  cairo_text_extents(canvas->pen, text, &extents);
  *width = extents.x_advance;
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
  paint(canvas, surface_over(packed, CAIRO_FORMAT_RGB24, size[0], size[1]), box);
  return check(canvas);
}

Tensor *canvas_pixels(Canvas *canvas) {
  cairo_surface_flush(cairo_get_target(canvas->pen));
  return canvas->pixels;
}

bool canvas_document(Canvas *canvas, Bytes *out) {
  cairo_surface_t *surface = cairo_get_target(canvas->pen);
  cairo_surface_finish(surface);
  return succeeded(cairo_surface_status(surface)) && sink_bytes(canvas->sink, out);
}

bool pixels_png(Tensor *pixels, Tensor *previous, Bytes *out) {
  const int64_t *size = pixels->shape.at;
  if (pixels->shape.rank != 3 || size[2] != 4 || size[0] > LARGEST_SIDE || size[1] > LARGEST_SIDE ||
      (previous && tensor_count(previous) != tensor_count(pixels)))
    return FAIL("expected the pixels of a canvas, got shape %s", SHAPE_TEXT(pixels->shape));
  Sink *sink = sink_new();
  Tensor *now = kernel_clone(pixels, U8), *before = previous ? kernel_clone(previous, U8) : now;
  if (!sink || !now || !before) return false;
  uint32_t *colours = now->data;
  for (int64_t i = 0; previous && i < size[0] * size[1]; i++)
    colours[i] = (colours[i] ^ ((uint32_t *)before->data)[i]) & 0xffffff ? colours[i] | 0xff000000 : 0;
  cairo_surface_t *image = surface_over(colours, previous ? CAIRO_FORMAT_ARGB32 : CAIRO_FORMAT_RGB24, size[0], size[1]);
  cairo_status_t status = cairo_surface_write_to_png_stream(image, sink_write, sink);
  cairo_surface_destroy(image);
  return succeeded(status) && sink_bytes(sink, out);
}
