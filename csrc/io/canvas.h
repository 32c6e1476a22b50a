// The drawing surface behind plots. Coordinates are points from the top left; colours are 0xRRGGBB.
#pragma once

#include "io/file.h"
#include "tensor/tensor.h"

typedef struct Canvas Canvas;
typedef enum { CANVAS_PIXELS, CANVAS_SVG, CANVAS_PDF } CanvasFormat;

// Lives until the scratch scope ends. `scale` is the number of pixels to a point.
Canvas *canvas_new(CanvasFormat format, double width, double height, double scale);

typedef struct {
  uint32_t colour;
  double opacity;
  double width;  // of a line, where 0 fills the outline; or of a dot
  bool dashed;
  bool series;         // neighbouring points that share a column of pixels may be drawn as their extremes
  const double *clip;  // x, y, width and height, or NULL
} Pen;

// `points` is {n, 2}. A point that is not finite breaks the line.
bool canvas_path(Canvas *canvas, Tensor *points, const Pen *pen);
// `colours` is {n}, or NULL for the pen's.
bool canvas_dots(Canvas *canvas, Tensor *points, Tensor *colours, const Pen *pen);

typedef struct {
  double x, y, size;
  double align;  // 0 starts the text at x, 1 ends it there
  double angle;  // degrees, anticlockwise
  uint32_t colour;
} Lettering;

bool canvas_text(Canvas *canvas, const char *text, const Lettering *lettering);
bool canvas_text_width(Canvas *canvas, const char *text, double size, double *width);
// Stretches {height, width} colours over `box`: x, y, width and height.
bool canvas_image(Canvas *canvas, Tensor *colours, const double *box);

// {height, width, 4} of u8: blue, green, red and an unused byte.
Tensor *canvas_pixels(Canvas *canvas);
// Ends an SVG or PDF canvas.
bool canvas_document(Canvas *canvas, Bytes *out);
// Encodes what canvas_pixels gave. Pixels that are the same in `previous`, if that is given, become transparent.
bool pixels_png(Tensor *pixels, Tensor *previous, Bytes *out);
