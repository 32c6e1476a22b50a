#include "kernel/map.h"

#include "base/threads.h"
#include "kernel/copy.h"

#define UNARY_NAME(name, ...) #name,
const char *const UNARY_NAMES[] = {UNARY_FUNCTIONS(UNARY_NAME) NULL};

#define DEFINE_ARITHMETIC(name, value) DEFINE_BINARY_LOOP(name, int64_t, int64_t, value)
#define DEFINE_COMPARISON(name, value) DEFINE_BINARY_LOOP(name, int64_t, uint8_t, value)
EXACT_FUNCTIONS(DEFINE_ARITHMETIC)
COMPARISONS(DEFINE_COMPARISON)

static void where_loop(void *out, const uint8_t *condition, const void *x, const void *y, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((int64_t *)out)[i] = ((const int64_t *)(condition[i] ? x : y))[i];
}

static const MapKernels INTEGER_KERNELS = {
    .binary = {EXACT_FUNCTIONS(BINARY_LOOP_ROW) COMPARISONS(BINARY_LOOP_ROW)},
    .where = where_loop,
};

enum { MOST_INPUTS = 3 };

typedef struct Map {
  void (*on_tile)(const struct Map *map, void *out, const void *const *in, int64_t count);
  int input_count;
  Tensor *in[MOST_INPUTS];
  DType in_type[MOST_INPUTS];
  Derivative derivative;
  Binary function;
  const MapKernels *kernels;
  Tensor *out;
} Map;

// Tiles start at multiples of TILE for any number of threads, so a value always meets the same instructions.
static void map_tiles(const void *context, int64_t begin, int64_t end) {
  const Map *map = context;
  _Alignas(64) double buffers[MOST_INPUTS][TILE];
  Walk walks[MOST_INPUTS];
  const void *in[MOST_INPUTS] = {0};
  int inputs = map->input_count;
  for (int i = 0; i < inputs; i++) walks[i] = walk_over(map->in[i], &map->out->shape);
  int64_t total = tensor_count(map->out);
  for (int64_t tile = begin; tile < end; tile++) {
    int64_t start = tile * TILE, count = min_i64(TILE, total - start);
    for (int i = 0; i < inputs; i++) {
      bool unchanged = tile > begin && walks[i].rank == 1 && walks[i].stride[0] == 0;
      if (!unchanged) in[i] = walk_read(&walks[i], start, count, map->in_type[i], buffers[i]);
    }
    map->on_tile(map, tensor_at(map->out, start), in, count);
  }
}

static Tensor *run(Map *map, DType out_type) {
  Shape shape = map->in[0]->shape;
  for (int i = 1; i < map->input_count; i++)
    if (!shape_broadcast(&shape, &map->in[i]->shape)) return NULL;
  if (!map->out) map->out = tensor_new(out_type, shape);
  if (!map->out) return NULL;
  map->kernels = map->in_type[0] == I64 ? &INTEGER_KERNELS : KERNELS(map_kernels, map->in_type[0]);
  parallel_for(ceil_div(tensor_count(map->out), TILE), TILE, map_tiles, map);
  return map->out;
}

static void unary_tile(const Map *map, void *out, const void *const *in, int64_t count) {
  map->kernels->unary[map->derivative.function](out, in[0], count, map->derivative.argument, map->derivative.order);
  if (map->input_count == 2) map->kernels->binary[BINARY_mul](out, out, in[1], count);
}

Tensor *kernel_unary(Derivative derivative, Tensor *x, Tensor *factor) {
  if (!x) return NULL;
  if (derivative.order < 0 || derivative.order > HIGHEST_DERIVATIVE)
    return FAIL_NULL("%s has derivatives up to order %d only", UNARY_NAMES[derivative.function], HIGHEST_DERIVATIVE);
  DType dtype = tensor_real_type((Tensor *[]){x, factor}, 2);
  return run(&(Map){unary_tile, factor ? 2 : 1, {x, factor}, {dtype, dtype}, .derivative = derivative}, dtype);
}

static void binary_tile(const Map *map, void *out, const void *const *in, int64_t count) {
  map->kernels->binary[map->function](out, in[0], in[1], count);
}

// Narrow integers compute as i64, so that they never wrap around.
static DType widened(DType dtype) { return dtype < I64 ? I64 : dtype; }

Tensor *kernel_binary(Binary function, Tensor *x, Tensor *y) {
  if (!x || !y) return NULL;
  Tensor *in[] = {x, y};
  bool compares = (int)function >= FIRST_COMPARISON, needs_reals = !compares && (int)function >= FIRST_REAL_FUNCTION;
  DType dtype = needs_reals ? tensor_real_type(in, 2) : widened(tensor_common_type(in, 2));
  return run(&(Map){binary_tile, 2, {x, y}, {dtype, dtype}, .function = function}, compares ? BOOL : dtype);
}

void kernel_accumulate(Tensor *sum, Tensor *x) {
  run(&(Map){binary_tile, 2, {sum, x}, {sum->dtype, sum->dtype}, .function = BINARY_add, .out = sum}, sum->dtype);
}

static void where_tile(const Map *map, void *out, const void *const *in, int64_t count) {
  map->kernels->where(out, in[2], in[0], in[1], count);
}

Tensor *kernel_where(Tensor *condition, Tensor *x, Tensor *y) {
  if (!condition || !x || !y) return NULL;
  DType common = tensor_common_type((Tensor *[]){x, y}, 2), dtype = widened(common);
  return kernel_dense(run(&(Map){where_tile, 3, {x, y, condition}, {dtype, dtype, BOOL}, .out = NULL}, dtype), common);
}
