// The optional module weft.hdf5: the names in a group, and the numbers in a data set. It stands apart from the core,
// so that the core loads without the library.
#include <hdf5.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

static const double MOST_VALUES = 1e9, BEST_COMPRESSION = 1100;  // deflate stays below it
static const char HANDLE[] = "weft.hdf5 file";

// Closing the file also closes whatever an error left open in it.
static int close_file(lua_State *L) {
  hid_t *file = luaL_checkudata(L, 1, HANDLE);
  if (*file >= 0) H5Fclose(*file);
  *file = -1;
  return 0;
}

static int open_file(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  hid_t *file = lua_newuserdata(L, sizeof *file);
  *file = -1;
  luaL_getmetatable(L, HANDLE);
  lua_setmetatable(L, -2);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
  *file = H5Fopen(path, H5F_ACC_RDONLY, access);
  H5Pclose(access);
  return *file >= 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the library fixes the signature
static herr_t refuse_link(const char *parent, const char *group, const char *file, const char *object, unsigned *flags,
                          hid_t access, void *context) {
  (void)parent, (void)group, (void)file, (void)object, (void)flags, (void)access, (void)context;
  return -1;
}

// The object that (file, name) gives, if it is of that type. Links to other files are not followed.
static hid_t open_object(lua_State *L, H5I_type_t type) {
  hid_t file = *(hid_t *)luaL_checkudata(L, 1, HANDLE);
  const char *name = luaL_checkstring(L, 2);
  hid_t access = H5Pcreate(H5P_LINK_ACCESS);
  H5Pset_elink_cb(access, refuse_link, NULL);
  hid_t object = H5Oopen(file, name, access);
  H5Pclose(access);
  return object >= 0 && H5Iget_type(object) == type ? object : -1;
}

// In alphabetical order; none if there is no such group.
static int list_group(lua_State *L) {
  hid_t group = open_object(L, H5I_GROUP);
  char name[256];
  lua_newtable(L);
  for (int i = 0; H5Lget_name_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name, H5P_DEFAULT) > 0;
       i++) {
    lua_pushstring(L, name);
    lua_rawseti(L, -2, i + 1);
  }
  H5Oclose(group);
  return 1;
}

static bool is_stored_here(hid_t set) {
  hid_t creation = H5Dget_create_plist(set);
  bool here = H5Pget_external_count(creation) == 0 && H5Pget_layout(creation) != H5D_VIRTUAL;
  H5Pclose(creation);
  return here;
}

// Returns the bytes of doubles and the shape; nothing if there is no such data set; or nil, nil and what is wrong.
static int read_numbers(lua_State *L) {
  hid_t set = open_object(L, H5I_DATASET);
  if (set < 0) return 0;
  hsize_t sizes[H5S_MAX_RANK], file_size = 0;
  hid_t space = H5Dget_space(set), type = H5Dget_type(set);
  int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
  double count = H5Sget_simple_extent_type(space) == H5S_NULL ? 0 : 1, value_bytes = (double)H5Tget_size(type);
  H5Sclose(space);
  H5Tclose(type);
  H5Fget_filesize(*(hid_t *)lua_touserdata(L, 1), &file_size);
  for (int axis = 0; axis < rank; axis++) count *= (double)sizes[axis];
  const char *fault = rank < 0 || !is_stored_here(set) ? "is not stored in the file"
                      : count > MOST_VALUES            ? "is over the limit of 1e9 values"
                      : count * value_bytes > BEST_COMPRESSION * (double)file_size
                          ? "is larger than the file could hold"
                          : NULL;
  size_t size = fault ? 0 : (size_t)count * sizeof(double);
  void *values = lua_newuserdata(L, size);
  if (size > 0 && H5Dread(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
    fault = "is damaged, or does not hold numbers";
  H5Oclose(set);
  if (fault) {
    lua_pushnil(L);
    lua_pushnil(L);
    lua_pushstring(L, fault);
    return 3;
  }
  lua_pushlstring(L, values, size);
  lua_newtable(L);
  for (int axis = 0; axis < rank; axis++) {
    lua_pushinteger(L, (lua_Integer)sizes[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  return 2;
}

int luaopen_weft_hdf5(lua_State *L) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  H5PLset_loading_state(0);  // a file must not make the library load a filter's code
  luaL_newmetatable(L, HANDLE);
  lua_pushcfunction(L, close_file);
  lua_setfield(L, -2, "__gc");
  lua_newtable(L);
  luaL_setfuncs(
      L,
      (luaL_Reg[]){
          {"open", open_file}, {"close", close_file}, {"list", list_group}, {"read", read_numbers}, {NULL, NULL}},
      0);
  return 1;
}
