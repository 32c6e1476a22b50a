#include "kernel/conv.h"

#include <string.h>

#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/image.h"
#include "kernel/linear.h"
#include "kernel/map.h"
#include "kernel/onednn.h"
#include "kernel/thin_conv.h"
#include "kernel/winograd.h"

enum { LARGEST_WINDOW = 65536, UNFOLDED_VALUES = 1 << 18 };

bool check_images(const Shape *shape) {
  return shape->rank == 4 || FAIL("expected images {n, height, width, channels}, got shape %s", SHAPE_TEXT(*shape));
}

static bool check_range(const char *name, int64_t value, int64_t lowest) {
  return (value >= lowest && value <= LARGEST_WINDOW) ||
         FAIL("%s must be from %lld to %d, got %lld", name, (long long)lowest, LARGEST_WINDOW, (long long)value);
}

static int64_t reach(const Window *window, int axis) { return (window->size[axis] - 1) * window->dilation[axis] + 1; }

bool window_output(const Window *window, const Shape *in, Shape *out) {
  if (!check_images(in) || !shape_check(in)) return false;
  *out = *in;
  for (int axis = 0; axis < 2; axis++) {
    if (!check_range("the kernel size", window->size[axis], 1) || !check_range("stride", window->stride[axis], 1) ||
        !check_range("padding", window->padding[axis], 0) || !check_range("dilation", window->dilation[axis], 1))
      return false;
    int64_t slack = in->at[axis + 1] + 2 * window->padding[axis] - reach(window, axis);
    if (slack < 0)
      return FAIL("a kernel that spans %lld pixels does not fit images of shape %s with padding %lld",
                  (long long)reach(window, axis), SHAPE_TEXT(*in), (long long)window->padding[axis]);
    out->at[axis + 1] = slack / window->stride[axis] + 1;
  }
  return shape_check(out);
}

// Copies the windows of output pixels [first, first + count) into `rows`, or adds the rows back onto the images.
static void unfold(const Conv *conv, Tensor *images, int64_t first, int64_t count, char *rows, bool adding_back) {
  const int64_t *in = conv->shape[CONV_INPUT].at, *out = conv->shape[CONV_OUTPUT].at;
  const Window *window = &conv->window;
  size_t bytes = (size_t)in[3] * dtype_size(images->dtype);
  BinaryLoop add = KERNELS(map_kernels, images->dtype)->binary[BINARY_add];
  for (int64_t pixel = first; pixel < first + count; pixel++) {
    for (int64_t down = 0; down < window->size[0]; down++) {
      int64_t y = window_source(window, 0, pixel / out[2] % out[1], down), image = pixel / out[2] / out[1];
      for (int64_t across = 0; across < window->size[1]; across++, rows += bytes) {
        int64_t x = window_source(window, 1, pixel % out[2], across);
        if (y < 0 || y >= in[1] || x < 0 || x >= in[2]) {
          memset(rows, 0, bytes);
          continue;
        }
        void *source = tensor_at(images, ((image * in[1] + y) * in[2] + x) * in[3]);
        if (adding_back)
          add(source, source, rows, in[3]);
        else
          memcpy(rows, source, bytes);
      }
    }
  }
}

// Adds the pass to `arrays[wanted]`, as matrix products over bands of unfolded windows.
static bool conv_by_products(const Conv *conv, ConvArray wanted, Tensor *const *arrays) {
  DType dtype = arrays[wanted]->dtype;
  int64_t channels = conv->shape[CONV_OUTPUT].at[3], pixels = shape_product(&conv->shape[CONV_OUTPUT], 0, 3);
  int64_t depth = shape_product(&conv->shape[CONV_WEIGHT], 1, 4), band = ceil_div(UNFOLDED_VALUES, depth);
  char *rows = scratch_alloc(min_i64(band, pixels) * depth, dtype_size(dtype));
  if (!rows) return false;
  for (int64_t first = 0; first < pixels; first += band) {
    int64_t count = min_i64(band, pixels - first);
    Matrix x = {rows, depth, false}, w = {arrays[CONV_WEIGHT]->data, depth, wanted == CONV_OUTPUT};
    Matrix y = {tensor_at(arrays[CONV_OUTPUT], first * channels), channels, wanted == CONV_WEIGHT};
    Product products[] = {[CONV_INPUT] = {dtype, count, depth, channels, y, w, x, 0},
                          [CONV_WEIGHT] = {dtype, channels, depth, count, y, x, w, 1},
                          [CONV_OUTPUT] = {dtype, count, channels, depth, x, w, y, 1}};
    if (wanted != CONV_INPUT) unfold(conv, arrays[CONV_INPUT], first, count, rows, false);
    if (!kernel_product(&products[wanted])) return false;
    if (wanted == CONV_INPUT) unfold(conv, arrays[CONV_INPUT], first, count, rows, true);
  }
  return true;
}

// oneDNN 2 misreads windows that lie mostly in the padding, and indexes with 32 bits.
static bool suits_onednn(const Conv *conv) {
  const Window *window = &conv->window;
  for (int axis = 0; axis < 2; axis++)
    if (2 * window->padding[axis] > reach(window, axis) || reach(window, axis) > conv->shape[CONV_INPUT].at[axis + 1] ||
        window->stride[axis] > window->size[axis] || (window->stride[axis] > 1 && window->dilation[axis] > 1))
      return false;
  for (int array = 0; array < CONV_ARRAYS; array++)
    if (shape_count(&conv->shape[array]) >= 1 << 29) return false;
  return true;
}

// Doubles the pixels in memory, for the paths that cannot do so as they read.
static Tensor *conv_of_doubled(const Conv *conv, ConvArray wanted, Tensor *const *arrays, Tensor *bias) {
  const int64_t *in = conv->shape[CONV_INPUT].at;
  Resampling doubling = {RESAMPLE_NEAREST, {in[1], in[2]}, {2 * in[1], 2 * in[2]}};
  Conv plain = {{SHAPE(in[0], 2 * in[1], 2 * in[2], in[3]), conv->shape[CONV_WEIGHT], conv->shape[CONV_OUTPUT]},
                conv->window};
  Tensor *x = wanted == CONV_INPUT ? NULL : kernel_resample(arrays[CONV_INPUT], &doubling, false);
  if (!x && wanted != CONV_INPUT) return NULL;
  Tensor *result = kernel_conv(&plain, wanted, (Tensor *[]){x, arrays[CONV_WEIGHT], arrays[CONV_OUTPUT]}, bias);
  return wanted == CONV_INPUT ? kernel_resample(result, &doubling, true) : result;
}

Tensor *kernel_conv(const Conv *conv, ConvArray wanted, Tensor *const arrays[CONV_ARRAYS], Tensor *bias) {
  DType dtype = tensor_real_type((Tensor *[]){arrays[(wanted + 1) % 3], arrays[(wanted + 2) % 3], bias}, 3);
  bool empty =
      shape_count(&conv->shape[0]) == 0 || shape_count(&conv->shape[1]) == 0 || shape_count(&conv->shape[2]) == 0;
  bool tuned = dtype == F32 && !empty, by_winograd = tuned && winograd_suits(conv);
  if (conv->upsampled && !empty && !by_winograd) return conv_of_doubled(conv, wanted, arrays, bias);

  Tensor *dense[CONV_ARRAYS], *start = kernel_dense(bias ? bias : tensor_number(0), dtype);
  for (ConvArray array = 0; array < CONV_ARRAYS; array++) {
    dense[array] = array == wanted ? tensor_new(dtype, conv->shape[array]) : kernel_dense(arrays[array], dtype);
    if (!dense[array] || !start) return NULL;
  }
  bool done;
  if (by_winograd)
    done = winograd_conv(conv, wanted, dense, bias ? start->data : NULL);
  else if (tuned && thin_conv_suits(conv))
    done = thin_conv(conv, wanted, dense, bias);
  else if (tuned && suits_onednn(conv))
    done = onednn_conv(conv, wanted, (void *[]){dense[0]->data, dense[1]->data, dense[2]->data},
                       bias ? start->data : NULL);
  else
    done = kernel_copy(dense[wanted], start) && (empty || conv_by_products(conv, wanted, dense));
  return done ? dense[wanted] : NULL;
}
