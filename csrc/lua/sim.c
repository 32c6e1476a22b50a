// The simulators. lua/weft/rtm checks the physics and words the messages; the checks here keep memory safe.
#include <math.h>

#include "base/threads.h"
#include "kernel/copy.h"
#include "lua/binding.h"
#include "sim/fill_history.h"
#include "sim/plate.h"
#include "sim/raster.h"

enum { ANY = -1, MOST_NODES = 20000000, MOST_GATES = 1000, MOST_SENSORS = 10000, LARGEST_SIDE = 4096 };

// The field as a dense copy of that type and shape, with finite values only.
static Tensor *array_field(lua_State *L, int index, const char *key, DType dtype, Shape shape) {
  Tensor *given = check_operand(L, push_field(L, index, key), key);
  lua_pop(L, 1);
  bool fits = given->shape.rank == shape.rank;
  for (int axis = 0; fits && axis < shape.rank; axis++)
    fits = shape.at[axis] == ANY || shape.at[axis] == given->shape.at[axis];
  if (!fits) RAISE(L, "%s has shape %s, where %s was expected", key, SHAPE_TEXT(given->shape), SHAPE_TEXT(shape));
  Tensor *values = kernel_clone(given, F64), *array = kernel_dense(values, dtype);
  MUST(L, array);
  for (int64_t i = 0, count = tensor_count(values); i < count; i++)
    if (!isfinite(((double *)values->data)[i])) RAISE(L, "%s must be finite, got %g", key, ((double *)values->data)[i]);
  return array;
}

static const double *ascending(lua_State *L, const Tensor *times, const char *name) {
  const double *time = times->data;
  for (int64_t i = 1; i < times->shape.at[0]; i++)
    if (time[i] < time[i - 1]) RAISE(L, "%s must ascend, but %g follows %g", name, time[i], time[i - 1]);
  return time;
}

// From { times, values }.
static Curve curve_field(lua_State *L, int index, const char *key) {
  int curve = push_field(L, index, key);
  const Tensor *times = array_field(L, curve, "times", F64, SHAPE(ANY));
  if (times->shape.at[0] == 0) RAISE(L, "%s needs at least one time", key);
  return (Curve){times->shape.at[0], ascending(L, times, "times"),
                 array_field(L, curve, "values", F64, times->shape)->data};
}

// Node numbers from 1, all within the mesh.
static const Tensor *nodes_field(lua_State *L, int index, const char *key, int64_t node_count) {
  const Tensor *nodes = array_field(L, index, key, I64, SHAPE(ANY));
  for (const int64_t *node = nodes->data, *end = node + nodes->shape.at[0]; node < end; node++)
    if (*node < 1 || *node > node_count) RAISE(L, "the mesh has no node %lld", (long long)*node);
  return nodes;
}

static Gate read_gate(lua_State *L, int index, Network *network, int gate) {
  const Tensor *nodes = nodes_field(L, index, "nodes", network->node_count),
               *switches = array_field(L, index, "switches", F64, SHAPE(ANY));
  for (int64_t i = 0; i < nodes->shape.at[0]; i++) {
    int64_t node = ((int64_t *)nodes->data)[i];
    int32_t *owner = &network->gate[node - 1];
    if (*owner >= 0 && *owner != gate)
      RAISE(L, "node %lld is in both inlet %d and inlet %d", (long long)node, *owner + 1, gate + 1);
    *owner = gate;
  }
  return (Gate){curve_field(L, index, "drive"), lua_toboolean(L, push_field(L, index, "by_rate")),
                switches->shape.at[0], ascending(L, switches, "the times at which an inlet opens and closes")};
}

static void read_openings(lua_State *L, FillProblem *problem) {
  Network *network = &problem->network;
  int inlets = push_field(L, 1, "inlets"), count = check_list(L, inlets, "inlets");
  if (count < 1 || count > MOST_GATES) RAISE(L, "there must be from 1 to %d inlets, got %d", MOST_GATES, count);
  Gate *gates = scratch_alloc(count, sizeof *gates);
  network->gate = scratch_alloc(network->node_count, sizeof(int32_t));
  MUST(L, gates && network->gate);
  for (int64_t node = 0; node < network->node_count; node++) network->gate[node] = -1;
  for (int gate = 0; gate < count; gate++, lua_settop(L, inlets)) {
    lua_rawgeti(L, inlets, gate + 1);
    gates[gate] = read_gate(L, inlets + 1, network, gate);
  }
  problem->gate_count = count;
  problem->gates = gates;
  if (lua_isnil(L, push_field(L, 1, "vents"))) return;
  const Tensor *vents = nodes_field(L, 1, "vents", network->node_count);
  network->vent = scratch_zeros(network->node_count, sizeof(bool));
  MUST(L, network->vent);
  for (int64_t i = 0; i < vents->shape.at[0]; i++) network->vent[((int64_t *)vents->data)[i] - 1] = true;
}

// Adds a tensor of zeros to the table on top of the stack, and returns its values.
static void *add_result(lua_State *L, const char *key, DType dtype, Shape shape) {
  Tensor *tensor = tensor_zeros(dtype, shape);
  push_tensor(L, tensor);
  lua_setfield(L, -2, key);
  return tensor->data;
}

// A history travels in an empty tensor, so that the tape and weft.scope free it. Lua cannot make one at this address.
static char HISTORY_MARK;

// Adds it to the table on top of the stack.
static FillHistory **add_history(lua_State *L, const FillProblem *problem, Mesh *mesh) {
  Tensor *holder = tensor_over(&HISTORY_MARK, U8, SHAPE(0));
  push_tensor(L, holder);
  lua_setfield(L, -2, "history");
  holder->storage->exposed = false;  // or the tape would keep a copy in its place
  FillHistory **history = (FillHistory **)&holder->storage->owned;
  MUST(L, *history = history_new(problem, mesh->triangle_count));
  mesh->slopes = (*history)->slopes;
  return history;
}

// Returns a table of tensors, the fill time, the injected volume, the pore volume and the number of dry spots.
static int fill_mesh(lua_State *L) {
  const Tensor *nodes = array_field(L, 1, "nodes", F64, SHAPE(ANY, 3)),
               *corners = array_field(L, 1, "triangles", I64, SHAPE(ANY, 3));
  const Tensor *properties = array_field(L, 1, "properties", F64, SHAPE(corners->shape.at[0], PROPERTY_COUNT));
  const Tensor *places = array_field(L, 1, "sensors", F64, SHAPE(ANY, 3)),
               *times = array_field(L, 1, "times", F64, SHAPE(ANY));
  Mesh mesh = {nodes->shape.at[0], corners->shape.at[0], nodes->data, corners->data, properties->data};
  if (mesh.node_count > MOST_NODES || places->shape.at[0] > MOST_SENSORS)
    RAISE(L, "there can be at most %d nodes and %d sensors", MOST_NODES, MOST_SENSORS);
  Sensor *sensors = scratch_alloc(places->shape.at[0], sizeof *sensors);
  FillProblem problem = {{.node_count = mesh.node_count},
                         .viscosity = curve_field(L, 1, "viscosity"),
                         .stop_share = 1,
                         .stop_time = number_field(L, 1, "stop_time"),
                         .sensor_count = (int)places->shape.at[0],
                         .sensors = sensors,
                         .time_count = times->shape.at[0],
                         .times = ascending(L, times, "times")};
  read_openings(L, &problem);
  Shape by_node = SHAPE(mesh.node_count);
  bool with_history = lua_toboolean(L, push_field(L, 1, "with_history"));
  lua_newtable(L);
  mesh.area = add_result(L, "area", F64, by_node);
  FillResult result = {
      .full_time = add_result(L, "arrival", F64, by_node),
      .half_time = add_result(L, "half_full", F64, by_node),
      .filled = add_result(L, "filled", F64, by_node),
      .spot = add_result(L, "spot", I64, by_node),
      .spot_time = add_result(L, "spot_time", F64, by_node),
      .sensor_pressure = add_result(L, "pressures", F64, SHAPE(problem.time_count, problem.sensor_count)),
      .peak_pressure = add_result(L, "peak_pressures", F64, SHAPE(problem.gate_count)),
      .history = with_history ? add_history(L, &problem, &mesh) : NULL};
  MUST(L, sensors && mesh_network(&mesh, &problem.network, places->data, sensors, problem.sensor_count) &&
              fill_network(&problem, &result));
  lua_pushnumber(L, result.end_time);
  lua_pushnumber(L, result.injected_volume);
  lua_pushnumber(L, result.pore_volume);
  lua_pushinteger(L, result.spot_count);
  return 5;
}

// Takes the history, the gradients of the arrivals, half-full times and pressures in one row, and `with_angle`.
static int fill_mesh_adjoint(lua_State *L) {
  const Tensor *holder = check_tensor(L, 1, "history");
  if (holder->data != &HISTORY_MARK) RAISE(L, "expected the history of a fill");
  const FillHistory *history = holder->storage->owned;
  int64_t nodes = history->node_count;
  const Tensor *given = kernel_dense(check_tensor(L, 2, "the gradient"), F64);
  Tensor *to_properties = tensor_zeros(F64, SHAPE(history->triangle_count, PROPERTY_COUNT));
  MUST(L, given && to_properties);
  if (tensor_count(given) != 2 * nodes + history->readings.count * history->readings.sensor_count)
    RAISE(L, "the gradient does not fit the history");
  const double *to = given->data;
  MUST(L, mesh_adjoint(history, to, to + nodes, to + 2 * nodes, lua_toboolean(L, 3), to_properties->data));
  return push_tensor(L, to_properties);
}

// Takes { points, corners, rows, columns }, and returns each pixel's triangle and the weights of its corners.
static int raster_mesh(lua_State *L) {
  const Tensor *points = array_field(L, 1, "points", F64, SHAPE(ANY, 3)),
               *corners = nodes_field(L, 1, "corners", points->shape.at[0]);
  int64_t rows = check_integer(L, push_field(L, 1, "rows"), "rows"),
          columns = check_integer(L, push_field(L, 1, "columns"), "columns");
  if (min_i64(rows, columns) < 1 || max_i64(rows, columns) > LARGEST_SIDE)
    RAISE(L, "a picture of a mesh must have from 1 to %d pixels a side", LARGEST_SIDE);
  lua_newtable(L);
  Raster raster = {rows, columns, add_result(L, "triangle", I64, SHAPE(rows, columns)),
                   add_result(L, "weights", F64, SHAPE(rows, columns, 3))};
  MUST(L, raster_triangles(&raster, points->data, corners->data, corners->shape.at[0] / 3));
  return 1;
}

typedef struct {
  Plate plate;
  const Tensor *regions, *scatter;
  Tensor *out;
} Plates;

static Plates read_plates(lua_State *L, DType out_type) {
  Plates job = {{check_integer(L, push_field(L, 1, "rows"), "rows"),
                 check_integer(L, push_field(L, 1, "columns"), "columns"), .pixel = number_field(L, 1, "pixel")},
                .regions = array_field(L, 1, "regions", F64, SHAPE(ANY, ANY, sizeof(Region) / sizeof(double)))};
  if (min_i64(job.plate.rows, job.plate.columns) < 2 || max_i64(job.plate.rows, job.plate.columns) > LARGEST_SIDE)
    RAISE(L, "a plate must have from 2 to %d pixels a side", LARGEST_SIDE);
  if (job.regions->shape.at[1] < 1 || job.regions->shape.at[1] > MOST_REGIONS)
    RAISE(L, "a preform must have from 1 to %d regions", MOST_REGIONS);
  job.out = tensor_new(out_type, SHAPE(job.regions->shape.at[0], job.plate.rows, job.plate.columns));
  MUST(L, job.out);
  return job;
}

static void *run_of(const Tensor *tensor, int64_t run) {
  return tensor ? tensor_at(tensor, run * tensor->stride[0]) : NULL;
}

static bool fill_plate(const void *context, int64_t run) {
  const Plates *job = context;
  return plate_fill(&job->plate, run_of(job->regions, run), (int)job->regions->shape.at[1], run_of(job->scatter, run),
                    run_of(job->out, run));
}

static int fill_plates(lua_State *L) {
  Plates job = read_plates(L, F32);
  static const char *const INLETS[] = {"circle", "left", "right", "top", "bottom", NULL};
  job.plate.inlet = (InletKind)check_choice(L, push_field(L, 1, "inlet"), "inlet", INLETS);
  const double *circle = array_field(L, 1, "circle", F64, SHAPE(3))->data;
  job.plate.inlet_x = circle[0];
  job.plate.inlet_y = circle[1];
  job.plate.inlet_radius = circle[2];
  job.plate.stop_share = number_field(L, 1, "stop");
  if (!lua_isnil(L, push_field(L, 1, "scatter"))) job.scatter = array_field(L, 1, "scatter", F32, job.out->shape);
  MUST(L, parallel_jobs(job.out->shape.at[0], fill_plate, &job));
  return push_tensor(L, job.out);
}

static int paint_plates(lua_State *L) {
  Plates job = read_plates(L, U8);
  for (int64_t run = 0; run < job.out->shape.at[0]; run++)
    plate_paint(&job.plate, run_of(job.regions, run), (int)job.regions->shape.at[1], 1, run_of(job.out, run));
  return push_tensor(L, job.out);
}

const luaL_Reg SIM_FUNCTIONS[] = {{"_fill_mesh", fill_mesh},       {"_fill_mesh_adjoint", fill_mesh_adjoint},
                                  {"_raster_mesh", raster_mesh},   {"_fill_plates", fill_plates},
                                  {"_paint_plates", paint_plates}, {0}};
