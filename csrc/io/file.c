#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/scratch.h"

static bool fail_system(const char *action, const char *path) {
  return FAIL("cannot %s %s: %s", action, path, strerror(errno));
}

static void close_stream(void *stream) { fclose(stream); }

bool input_open(Input *input, const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return fail_system("open", path);
  if (!S_ISREG(status.st_mode))
    return FAIL("%s is %s", path, S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  FILE *stream = fopen(path, "rb");
  if (!stream) return fail_system("open", path);
  *input = (Input){stream, path, (size_t)status.st_size};
  return scratch_defer(stream, close_stream) != NULL;
}

bool input_read(const Input *input, size_t offset, size_t size, void *out) {
  if (fseeko(input->stream, (off_t)offset, SEEK_SET) == 0 && fread(out, 1, size, input->stream) == size) return true;
  return feof(input->stream) ? FAIL("%s is cut off", input->path) : fail_system("read", input->path);
}

bool file_read(const char *path, size_t limit, Bytes *out) {
  Input input = {0};
  if (!input_open(&input, path)) return false;
  if (input.size > limit) return FAIL("%s has %zu MB, over the limit of %zu MB", path, input.size >> 20, limit >> 20);
  char *data = scratch_alloc(1, input.size + 1);
  if (!data || !input_read(&input, 0, input.size, data)) return false;
  data[input.size] = 0;
  *out = (Bytes){data, input.size};
  return true;
}

static bool write_parts(int file, const Bytes *parts, int count) {
  for (int i = 0; i < count; i++) {
    for (size_t done = 0; done < parts[i].size;) {
      ssize_t written = write(file, (const char *)parts[i].data + done, parts[i].size - done);
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) done += (size_t)written;
    }
  }
  return fsync(file) == 0;
}

bool file_write(const char *path, const Bytes *parts, int count) {
  char resolved[PATH_MAX], temporary[PATH_MAX + 64];
  struct stat old;
  bool replaces = realpath(path, resolved) && stat(resolved, &old) == 0;  // a link stays, and its target changes
  if (replaces && !S_ISREG(old.st_mode)) return FAIL("cannot write %s: it is not a regular file", path);
  if (replaces && access(resolved, W_OK) != 0) return fail_system("write", path);
  const char *target = replaces ? resolved : path, *slash = strrchr(target, '/');

  int file = -1;
  errno = EEXIST;
  for (int attempt = 0; file < 0 && errno == EEXIST; attempt++) {
    snprintf(temporary, sizeof temporary, "%.*s.weft-%d-%d.tmp", slash ? (int)(slash - target) + 1 : 0, target,
             (int)getpid(), attempt);
    file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  }
  if (file < 0) return fail_system("write", path);
  if (replaces) fchmod(file, old.st_mode & 0777);  // some file systems have no modes
  bool done = write_parts(file, parts, count) || fail_system("write", path);
  if (close(file) != 0 && done) done = fail_system("write", path);
  if (done && rename(temporary, target) != 0) done = fail_system("write", path);
  if (!done) unlink(temporary);
  return done;
}

bool folder_make(const char *path) {
  char partial[PATH_MAX];
  size_t length = strlen(path);
  if (length == 0 || length >= sizeof partial) return FAIL("cannot make a folder whose name is empty or too long");
  for (size_t end = 1; end <= length; end++) {
    if (end < length && path[end] != '/') continue;
    memcpy(partial, path, end);
    partial[end] = 0;
    struct stat status;
    if (stat(partial, &status) != 0 && mkdir(partial, 0777) != 0 && errno != EEXIST)
      return fail_system("make the folder", partial);
    if (stat(partial, &status) != 0 || !S_ISDIR(status.st_mode))
      return FAIL("cannot make the folder %s: a file has that name", partial);
  }
  return true;
}

static void restore_locale(void *previous) { uselocale(previous); }

bool use_plain_numbers(void) {
  static _Thread_local locale_t plain;
  if (!plain) plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  return plain ? scratch_defer(uselocale(plain), restore_locale) != NULL : FAIL("out of memory");
}
