#include "base/memory_limit.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// OpenBLAS hangs, and libgomp ends the process, if they cannot map their buffers and stacks.
static const size_t ADDRESSES_FOR_LIBRARIES = (size_t)512 << 20;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

// The number after `label` at the start of a line; zero if there is none.
static size_t number_in(const char *path, const char *label) {
  char line[256];
  size_t number = 0;
  FILE *file = fopen(path, "r");
  if (!file) return 0;
  while (number == 0 && fgets(line, sizeof line, file))
    if (strncmp(line, label, strlen(label)) == 0) number = strtoull(line + strlen(label), NULL, 10);
  fclose(file);
  return number;
}

// Slurm and systemd put the limit on a group above the process's own. Shortens `group` as it climbs.
static size_t limit_of_group(const char *root, const char *mount, char *group, const char *name) {
  size_t bytes = SIZE_MAX;
  for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
    char path[2 * PATH_MAX];
    *end = 0;
    snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, mount, group, name);
    size_t stated = number_in(path, "");
    if (stated > 0) bytes = least(bytes, stated);
  }
  return bytes;
}

static size_t limit_of_groups(const char *root) {
  char line[PATH_MAX];
  size_t bytes = SIZE_MAX;
  snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *file = fopen(line, "r");
  if (!file) return bytes;
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\n")] = 0;
    char *first_version = strstr(line, ":memory:");
    if (first_version)
      bytes = least(bytes, limit_of_group(root, "/memory", first_version + 8, "memory.limit_in_bytes"));
    else if (strncmp(line, "0::", 3) == 0)
      bytes = least(bytes, limit_of_group(root, "", line + 3, "memory.max"));
  }
  fclose(file);
  return bytes;
}

// `label` names the use, in kB, that counts against the resource.
static size_t left_of_resource(int resource, const char *label) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  size_t left = limit.rlim_cur - least(limit.rlim_cur, 1024 * number_in("/proc/self/status", label));
  return left - least(left / 2, ADDRESSES_FOR_LIBRARIES);
}

size_t memory_find_limit(const char *root) {
  size_t bytes = least((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE), limit_of_groups(root));
  return least(bytes / 10 * 9, least(left_of_resource(RLIMIT_AS, "VmSize:"), left_of_resource(RLIMIT_DATA, "VmData:")));
}
