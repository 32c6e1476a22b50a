// The versions of the libraries that this process has loaded, for `weft doctor`.
#include <cJSON.h>
#include <cairo.h>
#include <cblas.h>
#include <dnnl.h>
#include <histedit.h>
#include <omp.h>
#include <tiffio.h>
#include <zlib.h>

#include "lua/binding.h"

static void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

static int libraries(lua_State *L) {
  const dnnl_version_t *onednn = dnnl_version();
  lua_newtable(L);
  lua_pushfstring(L, "%d.%d.%d", onednn->major, onednn->minor, onednn->patch);
  lua_setfield(L, -2, "oneDNN");
  lua_pushfstring(L, "interface %d.%d", LIBEDIT_MAJOR, LIBEDIT_MINOR);
  lua_setfield(L, -2, "libedit");
  set_text(L, "OpenBLAS", openblas_get_config());
  set_text(L, "cairo", cairo_version_string());
  set_text(L, "cJSON", cJSON_Version());
  set_text(L, "libtiff", TIFFGetVersion());
  set_text(L, "zlib", zlibVersion());
  lua_pushfstring(L, "GCC %s, OpenMP %d", __VERSION__, _OPENMP);
  lua_pushinteger(L, omp_get_num_procs());
  return 3;
}

const luaL_Reg LIBRARY_FUNCTIONS[] = {
    {"libraries", libraries},
    {0},
};
