// The drawing surface behind plots. Coordinates are points from the top left; colours are 0xRRGGBB.
#pragma once

#include "io/file.h"
#include "tensor/tensor.h"

typedef struct Canvas Canvas;

// Lives until the scratch scope ends. `scale` is the number of pixels to a point.
Canvas *canvas_new(double width, double height, double scale);

typedef struct {
  uint32_t colour;
  double width;  // 0 fills the outline
  bool dashed;
  const double *clip;  // x, y, width and height, or NULL
} Pen;

// `points` is {n, 2}. A point that is not finite breaks the line.
bool canvas_path(Canvas *canvas, Tensor *points, const Pen *pen);

typedef struct {
  double x, y, size;
  double align;  // 0 starts the text at x, 1 ends it there
  double angle;  // degrees, anticlockwise
  uint32_t colour;
} Lettering;

bool canvas_text(Canvas *canvas, const char *text, const Lettering *lettering);
// Stretches {height, width} colours over `box`: x, y, width and height.
bool canvas_image(Canvas *canvas, Tensor *colours, const double *box);
bool canvas_png(Canvas *canvas, Bytes *out);
