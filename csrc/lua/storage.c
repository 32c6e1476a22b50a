// What stored campaigns, checkpoints and run folders need from the system.
#define _XOPEN_SOURCE 700  // NOLINT: for nftw
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/interrupt.h"
#include "io/file.h"
#include "kernel/copy.h"
#include "lua/binding.h"

enum { BLOCK = 1 << 20 };

// The CRC-32 of a list of strings and tensors, one after the other.
static int checksum(lua_State *L) {
  uLong sum = 0;
  for (int i = 1, count = check_list(L, 1, "the parts"); i <= count; i++, lua_pop(L, 1)) {
    size_t mark = scratch_mark();
    Bytes bytes;
    lua_rawgeti(L, 1, i);
    if (lua_type(L, -1) == LUA_TSTRING) {
      bytes.data = lua_tolstring(L, -1, &bytes.size);
    } else {
      Tensor *tensor = check_tensor(L, -1, "a part");
      MUST(L, tensor = kernel_dense(tensor, tensor->dtype));
      bytes = (Bytes){tensor->data, tensor_bytes(tensor)};
    }
    if (bytes.size > 0) sum = crc32_z(sum, bytes.data, bytes.size);
    scratch_release(mark);
  }
  lua_pushinteger(L, (lua_Integer)sum);
  return 1;
}

static int hash_text(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size);
  lua_pushstring(L, SHA256Data((const uint8_t *)text, size, (char[SHA256_DIGEST_STRING_LENGTH]){0}));
  return 1;
}

static int hash_file(lua_State *L) {
  Input input;
  uint8_t *block = scratch_alloc(1, BLOCK);
  MUST(L, block && input_open(&input, check_text(L, 1, "the file name")));
  SHA2_CTX hash;
  SHA256Init(&hash);
  for (size_t done = 0; done < input.size; done += BLOCK) {
    size_t size = input.size - done < BLOCK ? input.size - done : BLOCK;
    MUST(L, keep_going() && input_read(&input, done, size, block));
    SHA256Update(&hash, block, size);
  }
  lua_pushstring(L, SHA256End(&hash, (char[SHA256_DIGEST_STRING_LENGTH]){0}));
  return 1;
}

// A file's size, and a text that changes whenever the file does. Nothing for a missing file or one that is not regular.
static int file_stamp(lua_State *L) {
  struct stat status;
  if (stat(check_text(L, 1, "the file name"), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  char stamp[96];
  snprintf(stamp, sizeof stamp, "%lld %lld.%ld", (long long)status.st_size, (long long)status.st_mtim.tv_sec,
           status.st_mtim.tv_nsec);
  lua_pushinteger(L, status.st_size);
  lua_pushstring(L, stamp);
  return 2;
}

// (path, offsets, tensors): fills each new, dense tensor with the bytes at its offset.
// Only that range is mapped, and only for the copy, so neither the address space nor the resident memory grows.
static int copy_mapped(lua_State *L) {
  Input input;
  int count;
  Tensor **targets = check_tensors(L, 3, "the tensors", &count);
  check_list(L, 2, "the offsets");
  MUST(L, input_open(&input, check_text(L, 1, "the file name")));
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, i + 1);
    size_t offset = (size_t)check_integer(L, -1, "an offset"), size = tensor_bytes(targets[i]);
    if (!tensor_is_dense(targets[i]) || targets[i]->origin) RAISE(L, "expected new, dense tensors");
    if (offset > input.size || size > input.size - offset) RAISE(L, "%s is cut off", input.path);
    if (size < BLOCK / 16) {  // mapping costs more than reading this much
      MUST(L, input_read(&input, offset, size, targets[i]->data));
      continue;
    }
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    char *mapped =
        mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fileno(input.stream), (off_t)(offset - lead));
    if (mapped == MAP_FAILED) RAISE(L, "cannot map %s: %s", input.path, strerror(errno));
    memcpy(targets[i]->data, mapped + lead, size);
    munmap(mapped, lead + size);
  }
  return 0;
}

static int locked_folder = -1;

static int unlock_folder(lua_State *L) {
  (void)L;
  if (locked_folder >= 0) close(locked_folder);
  locked_folder = -1;
  return 0;
}

// Holds a folder until the next call or the end of the process. False if another process holds it.
static int lock_folder(lua_State *L) {
  unlock_folder(L);
  locked_folder = open(check_text(L, 1, "the folder"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Some network file systems have no locks, and every folder there counts as free.
  bool taken = locked_folder >= 0 && flock(locked_folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  lua_pushboolean(L, !taken);
  return 1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

// With all that it holds. Links are removed, never followed.
static int remove_folder(lua_State *L) {
  const char *path = check_text(L, 1, "the folder");
  if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
    RAISE(L, "cannot remove %s: %s", path, strerror(errno));
  return 0;
}

static int bytes_to_tensor(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  Tensor *tensor = tensor_new(U8, SHAPE((int64_t)size));
  if (tensor) memcpy(tensor->data, bytes, size);
  return push_tensor(L, tensor);
}

static int absolute_path(lua_State *L) {
  char resolved[PATH_MAX];
  if (!realpath(check_text(L, 1, "the path"), resolved)) return 0;
  lua_pushstring(L, resolved);
  return 1;
}

const luaL_Reg STORAGE_FUNCTIONS[] = {
    {"_checksum", checksum},
    {"_bytes_to_tensor", bytes_to_tensor},
    {"_hash_text", hash_text},
    {"_hash_file", hash_file},
    {"_file_stamp", file_stamp},
    {"_copy_mapped", copy_mapped},
    {"_lock_folder", lock_folder},
    {"_unlock_folder", unlock_folder},
    {"_absolute_path", absolute_path},
    {"_remove_folder", remove_folder},
    {0},
};
