// The optional module weft.mpi. Loading it joins the job that mpirun or srun started.
#include <lauxlib.h>
#include <lua.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ranks.h"

enum { LEAVING = -1, LARGEST_MESSAGE = 1 << 28 };

static bool out_of_step;

// Every exchange starts with this, so that a rank which went another way is an error and never a hang.
static bool all_expect(int64_t message) {
  int64_t extremes[2] = {message, -message};
  if (!out_of_step) MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  out_of_step |= extremes[0] != -extremes[1];
  return !out_of_step;
}

static bool sum(void *values, int64_t count, bool doubles) {
  if (!all_expect(2 * count + doubles)) return false;
  for (int64_t done = 0; done < count; done += LARGEST_MESSAGE)
    MPI_Allreduce(MPI_IN_PLACE, (char *)values + done * (doubles ? 8 : 4),
                  (int)(count - done < LARGEST_MESSAGE ? count - done : LARGEST_MESSAGE),
                  doubles ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return true;
}

// A rank that leaves without MPI_Finalize makes the launcher end all the others.
static void leave(int status, void *unused) {
  (void)unused;
  if (status == 0 && all_expect(LEAVING)) MPI_Finalize();
}

static int count_on_this_machine(void) {
  MPI_Comm machine;
  int count;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &count);
  MPI_Comm_free(&machine);
  return count;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

int luaopen_weft_mpi(lua_State *L) {
  static int rank, size, neighbours;
  int provided;
  if (size == 0) {
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
      return luaL_error(L, "MPI could not start");
    on_exit(leave, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    neighbours = count_on_this_machine();
  }
  lua_newtable(L);
  set_integer(L, "rank", rank + 1);
  set_integer(L, "size", size);
  set_integer(L, "cores_each", sysconf(_SC_NPROCESSORS_ONLN) / neighbours);
  *(RankLink *)lua_newuserdata(L, sizeof(RankLink)) = (RankLink){sum};
  luaL_newmetatable(L, RANK_LINK_TYPE);
  lua_setmetatable(L, -2);
  lua_setfield(L, -2, "link");
  return 1;
}
