// Reading and writing files.
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "io/image.h"
#include "io/tensor_file.h"
#include "io/tiff.h"
#include "kernel/copy.h"
#include "lua/binding.h"

static const char *check_path(lua_State *L) { return check_text(L, 1, "the file name"); }

static int push_bytes(lua_State *L, Bytes bytes) {
  lua_pushlstring(L, bytes.data, bytes.size);
  return 1;
}

// (path, limit in bytes)
static int read_file(lua_State *L) {
  Bytes contents;
  MUST(L, file_read(check_path(L), (size_t)check_integer(L, 2, "the limit"), &contents));
  return push_bytes(L, contents);
}

static int write_file(lua_State *L) {
  Bytes contents;
  contents.data = luaL_checklstring(L, 2, &contents.size);
  MUST(L, file_write(check_path(L), &contents, 1));
  return 0;
}

static int make_folder(lua_State *L) {
  MUST(L, folder_make(check_path(L)));
  return 0;
}

// "file", "folder" or nil
static int path_kind(lua_State *L) {
  struct stat status;
  if (stat(check_path(L), &status) != 0) return 0;
  lua_pushstring(L, S_ISDIR(status.st_mode) ? "folder" : "file");
  return 1;
}

static void close_folder(void *folder) { closedir(folder); }

// The names in a folder, in no order, without hidden ones.
static int list_folder(lua_State *L) {
  const char *path = check_path(L);
  DIR *folder = opendir(path);
  if (!folder) RAISE(L, "cannot open %s: %s", path, strerror(errno));
  MUST(L, scratch_defer(folder, close_folder));
  lua_newtable(L);
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(folder));) {
    if (entry->d_name[0] == '.') continue;
    lua_pushstring(L, entry->d_name);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int tensor_to_bytes(lua_State *L) {
  Tensor *tensor = check_tensor(L, 1, "the values");
  tensor = kernel_dense(tensor, tensor->dtype);
  MUST(L, tensor);
  return push_bytes(L, (Bytes){tensor->data, tensor_bytes(tensor)});
}

// One axis of f64, from the bytes of doubles.
static int doubles_from_bytes(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  Tensor *tensor = tensor_new(F64, SHAPE((int64_t)(size / sizeof(double))));
  if (tensor) memcpy(tensor->data, bytes, tensor_bytes(tensor));
  return push_tensor(L, tensor);
}

static int read_tiff(lua_State *L) { return push_tensor(L, tiff_read(check_path(L))); }

// For the table on top of the stack.
static void refuse_repeat(lua_State *L, const char *path, const char *name) {
  if (!lua_isnil(L, push_field(L, -1, name))) RAISE(L, "%s is damaged: it names '%s' twice", path, name);
  lua_pop(L, 1);
}

static int read_safetensors(lua_State *L) {
  TensorFile file;
  const char *path = check_path(L);
  MUST(L, safetensors_read(path, &file));
  lua_createtable(L, 0, file.count);
  for (int i = 0; i < file.count; i++) {
    refuse_repeat(L, path, file.tensors[i].name);
    push_tensor(L, file.tensors[i].tensor);
    lua_setfield(L, -2, file.tensors[i].name);
  }
  lua_newtable(L);
  for (const cJSON *item = file.metadata ? file.metadata->child : NULL; item; item = item->next) {
    if (!cJSON_IsString(item)) RAISE(L, "%s is damaged: its metadata '%s' is not text", path, item->string);
    refuse_repeat(L, path, item->string);
    lua_pushstring(L, item->valuestring);
    lua_setfield(L, -2, item->string);
  }
  return 2;
}

// (path, names, tensors, metadata or nil)
static int write_safetensors(lua_State *L) {
  TensorFile file = {.metadata = lua_isnoneornil(L, 4) ? NULL : check_json(L, 4)};
  Tensor **tensors = check_tensors(L, 3, "the tensors", &file.count);
  check_list(L, 2, "the names");
  file.tensors = scratch_alloc(file.count, sizeof(NamedTensor));
  MUST(L, file.tensors);
  for (int i = 0; i < file.count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, i + 1);
    file.tensors[i] = (NamedTensor){check_text(L, -1, "a tensor's name"), tensors[i]};
  }
  MUST(L, safetensors_write(check_path(L), &file));
  return 0;
}

static int read_npy(lua_State *L) { return push_tensor(L, npy_read(check_path(L))); }

static int write_npy(lua_State *L) {
  MUST(L, npy_write(check_path(L), check_tensor(L, 2, "what a .npy file holds")));
  return 0;
}

static int read_image(lua_State *L) { return push_tensor(L, image_read(check_path(L))); }

static int encode_png(lua_State *L) {
  Bytes png;
  MUST(L, png_encode(check_tensor(L, 1, "the image"), &png));
  return push_bytes(L, png);
}

const luaL_Reg FILE_FUNCTIONS[] = {
    {"_read_file", read_file},
    {"_write_file", write_file},
    {"_make_folder", make_folder},
    {"_path_kind", path_kind},
    {"_read_safetensors", read_safetensors},
    {"_write_safetensors", write_safetensors},
    {"_read_npy", read_npy},
    {"_write_npy", write_npy},
    {"_list_folder", list_folder},
    {"_tensor_to_bytes", tensor_to_bytes},
    {"_doubles_from_bytes", doubles_from_bytes},
    {"_read_tiff", read_tiff},
    {"_read_image", read_image},
    {"_encode_png", encode_png},

    {0},
};
