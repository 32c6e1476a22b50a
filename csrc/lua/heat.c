// The heat simulator. lua/weft/thermal checks the physics and words the messages; the checks here keep memory safe.
#include "sim/heat.h"

#include <math.h>

#include "kernel/copy.h"
#include "lua/binding.h"

enum { ANY = -1, MOST_SIDE = 1 << 20, MOST_ELEMENTS = 4096, MOST_KNOTS = 1 << 20 };

// The field's values, in whatever shape. `*count` is how many there must be, or gets how many there are.
static const double *values_field(lua_State *L, int index, const char *key, int64_t *count) {
  Tensor *values = kernel_dense(check_operand(L, push_field(L, index, key), key), F64);
  MUST(L, values);
  lua_pop(L, 1);
  if (*count != ANY && *count != tensor_count(values)) RAISE(L, "%s must have %lld values", key, (long long)*count);
  *count = tensor_count(values);
  return values->data;
}

static const double *sized_field(lua_State *L, int index, const char *key, int64_t count) {
  return values_field(L, index, key, &count);
}

static int64_t whole_within(lua_State *L, const char *key, double value, int64_t lowest, int64_t highest) {
  if (!(value >= (double)lowest && value <= (double)highest))
    RAISE(L, "%s must be from %lld to %lld, got %g", key, (long long)lowest, (long long)highest, value);
  return (int64_t)value;
}

static int64_t count_field(lua_State *L, int index, const char *key, int64_t lowest, int64_t highest) {
  return whole_within(L, key, number_field(L, index, key), lowest, highest);
}

static const double *ordered_field(lua_State *L, int index, const char *key, int64_t *count, double low, double high) {
  *count = ANY;
  const double *values = values_field(L, index, key, count);
  for (int64_t i = 0; i < *count; i++)
    if (!(values[i] >= (i > 0 ? values[i - 1] : low) && values[i] <= high)) RAISE(L, "%s must ascend", key);
  return values;
}

static Factor read_factor(lua_State *L, int index, const char *key) {
  Factor factor = {0};
  int table = push_field(L, index, key);
  if (!lua_isnil(L, table)) {
    factor.at = ordered_field(L, table, "at", &factor.count, -INFINITY, INFINITY);
    factor.value = sized_field(L, table, "values", factor.count);
  }
  lua_pop(L, 1);
  return factor;
}

// With `wanted` set, a field gets zeros as its `gradient`, for the adjoint to add to.
static Field read_field(lua_State *L, int index, const char *key, const HeatProblem *problem) {
  int table = push_field(L, index, key);
  Field field = {.by_time = read_factor(L, table, "by_time")};
  if (lua_type(L, push_field(L, table, "value")) == LUA_TNUMBER)
    field.number = lua_tonumber(L, -1);
  else
    field.map = sized_field(L, table, "value", problem->rows * problem->columns);
  if (lua_toboolean(L, push_field(L, table, "wanted"))) {
    Tensor *gradient = tensor_zeros(F64, SHAPE(problem->rows, problem->columns));
    lua_pushliteral(L, "gradient");
    push_tensor(L, gradient);
    lua_rawset(L, table);
    field.gradient = gradient->data;
  }
  lua_pop(L, 3);
  return field;
}

static const char *const SIDE_NAMES[SIDES] = {"bottom", "top"};

static void read_face(lua_State *L, int index, const HeatProblem *problem, Face *face) {
  static const char *const PART_NAMES[PARTS] = {"covered", "elsewhere"};
  static const char *const FIELD_NAMES[FIELDS] = {"h", "temperature", "flux", "surroundings", "emissivity"};
  face->coverage = read_field(L, index, "coverage", problem);
  face->on_mould = !lua_isnil(L, push_field(L, index, "mould"));
  for (int part = 0; part < PARTS; part++) {
    int table = push_field(L, index, PART_NAMES[part]);
    for (int i = 0; i < FIELDS; i++) face->parts[part].fields[i] = read_field(L, table, FIELD_NAMES[i], problem);
    face->parts[part].film_by_temperature = read_factor(L, push_field(L, table, "h"), "by_temperature");
  }
}

// Returns the number of output times.
static int64_t read_stages(lua_State *L, HeatProblem *problem) {
  int list = push_field(L, 1, "stages"), count = check_list(L, list, "stages");
  Stage *stages = scratch_zeros(count, sizeof *stages);
  MUST(L, stages);
  int64_t outputs = 0;
  for (int i = 0, table = list + 1; i < count; i++, lua_settop(L, list)) {
    Stage *stage = &stages[i];
    lua_rawgeti(L, list, i + 1);
    stage->duration = number_field(L, table, "duration");
    stage->lateral_rate = number_field(L, table, "lateral_rate");
    if (!(stage->duration >= 0 && stage->lateral_rate >= 0 && isfinite(stage->duration * stage->lateral_rate)))
      RAISE(L, "stage %d needs a finite duration and a finite rate of conduction in the plane", i + 1);
    stage->times = ordered_field(L, table, "times", &stage->time_count, 0, stage->duration);
    outputs += stage->time_count;
    for (int side = 0; side < SIDES; side++)
      read_face(L, push_field(L, table, SIDE_NAMES[side]), problem, &stage->faces[side]);
  }
  problem->stage_count = count;
  problem->stages = stages;
  return outputs;
}

static void read_column(lua_State *L, HeatProblem *problem) {
  problem->elements = count_field(L, 1, "sheet_elements", 1, MOST_ELEMENTS);
  problem->nodes = problem->elements * ELEMENT_ORDER + 1;
  for (int side = 0; side < SIDES; side++) {
    int table = push_field(L, push_field(L, 1, "moulds"), SIDE_NAMES[side]);
    if (lua_isnil(L, table)) continue;
    Mould mould = {count_field(L, table, "elements", 1, MOST_ELEMENTS), read_field(L, table, "coverage", problem),
                   read_field(L, table, "temperature", problem)};
    problem->moulds[side] = mould;
    problem->elements += mould.elements;
    problem->nodes += mould.elements * ELEMENT_ORDER + 1;
  }
  problem->stiffness = sized_field(L, 1, "stiffness", (int64_t)ELEMENT_NODES * ELEMENT_NODES);
  problem->knots = ordered_field(L, 1, "knots", &problem->knot_count, -INFINITY, INFINITY);
  whole_within(L, "the number of points of the properties", (double)problem->knot_count, 1, MOST_KNOTS);
  problem->capacity = sized_field(L, 1, "capacity", problem->nodes * problem->knot_count);
  problem->lateral = sized_field(L, 1, "lateral", problem->nodes * problem->knot_count);
  problem->conductance = sized_field(L, 1, "conductance", problem->elements * problem->knot_count);
  problem->profile = sized_field(L, 1, "profile", problem->nodes);
}

// Rows of indices, each from 1 to its column's limit, as indices from 0.
static const int64_t *indices_field(lua_State *L, const char *key, Shape limits, int64_t *rows) {
  int64_t count = ANY;
  const double *values = values_field(L, 1, key, &count);
  int64_t *indices = scratch_alloc(count, sizeof *indices);
  MUST(L, indices);
  for (int64_t i = 0; i < count; i++) indices[i] = whole_within(L, key, values[i], 1, limits.at[i % limits.rank]) - 1;
  *rows = count / limits.rank;
  return indices;
}

// `*times` gets the number of output times.
static HeatProblem read_problem(lua_State *L, int64_t *times) {
  HeatProblem problem = {.rows = count_field(L, 1, "rows", 1, MOST_SIDE),
                         .columns = count_field(L, 1, "columns", 1, MOST_SIDE),
                         .x_weight = number_field(L, 1, "x_weight"),
                         .y_weight = number_field(L, 1, "y_weight"),
                         .tolerance = number_field(L, 1, "tolerance")};
  problem.image = read_field(L, 1, "image", &problem);
  read_column(L, &problem);
  *times = read_stages(L, &problem);
  problem.height_nodes = indices_field(L, "height_nodes", SHAPE(problem.nodes - ELEMENT_ORDER), &problem.height_count);
  problem.height_weights = sized_field(L, 1, "height_weights", problem.height_count * ELEMENT_NODES);
  problem.taps = indices_field(L, "taps", SHAPE(problem.rows, problem.nodes, problem.columns), &problem.tap_count);
  return problem;
}

static int64_t tape_size(lua_State *L, const HeatProblem *problem) {
  int64_t size = heat_tape_size(problem);
  MUST(L, size >= 0);
  return size;
}

// Returns the temperatures, the taps, the heat through the faces, each node's extremes, the number of steps, and a
// tape if the problem is `taped`.
static int simulate_heat(lua_State *L) {
  static const char *const TYPES[] = {"f32", "f64", NULL};
  int64_t times;
  HeatProblem problem = read_problem(L, &times);
  DType dtype = check_choice(L, push_field(L, 1, "dtype"), "dtype", TYPES) == 0 ? F32 : F64;
  bool taped = lua_toboolean(L, push_field(L, 1, "taped"));
  Tensor *tape = tensor_new(F64, SHAPE(taped ? tape_size(L, &problem) : 0));
  MUST(L, tape);
  Tensor *temperature = tensor_new(dtype, SHAPE(times, problem.height_count, problem.rows, problem.columns));
  Tensor *taps = tensor_new(F64, SHAPE(times, problem.tap_count)), *heat = tensor_new(F64, SHAPE(times, SIDES));
  Tensor *extremes = tensor_new(F64, SHAPE(problem.nodes, 2));
  MUST(L, temperature && taps && heat && extremes);
  HeatResult result = {temperature, taps->data, heat->data, extremes->data, .tape = taped ? tape->data : NULL};
  MUST(L, heat_simulate(&problem, &result));
  lua_settop(L, 1);
  push_tensor(L, temperature);
  push_tensor(L, taps);
  push_tensor(L, heat);
  push_tensor(L, extremes);
  lua_pushnumber(L, result.steps);
  push_tensor(L, tape);
  return 6;
}

// The gradient with respect to one of the results, or NULL if there is none.
static const Tensor *read_seed(lua_State *L, const char *key, int64_t count, bool any_precision) {
  if (lua_isnil(L, push_field(L, 2, key))) return NULL;
  Tensor *seed = check_tensor(L, -1, key);
  seed = kernel_dense(seed, any_precision && seed->dtype == F32 ? F32 : F64);
  MUST(L, seed);
  if (tensor_count(seed) != count) RAISE(L, "the gradient of %s must have %lld values", key, (long long)count);
  return seed;
}

// Takes a problem, and its `tape` with the gradient of its `temperature` or `taps`. Gives the fields that are `wanted`
// their gradients, and returns those of the properties, which are zero unless `properties` is set.
static int reverse_heat(lua_State *L) {
  lua_settop(L, 2);
  int64_t times;
  HeatProblem problem = read_problem(L, &times);
  const Tensor *taps = read_seed(L, "taps", times * problem.tap_count, false);
  Tensor *properties = tensor_zeros(F64, SHAPE(2 * problem.nodes + problem.elements));
  MUST(L, properties);
  HeatGradient gradient = {
      sized_field(L, 2, "tape", tape_size(L, &problem)),
      read_seed(L, "temperature", times * problem.height_count * problem.rows * problem.columns, true),
      taps ? taps->data : NULL,
      lua_toboolean(L, push_field(L, 2, "properties")) ? properties->data : NULL,
  };
  MUST(L, heat_reverse(&problem, &gradient));
  return push_tensor(L, properties);
}

const luaL_Reg HEAT_FUNCTIONS[] = {{"_simulate_heat", simulate_heat}, {"_reverse_heat", reverse_heat}, {0}};
