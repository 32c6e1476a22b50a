// Whole files in and out. Messages name the file.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
  const void *data;
  size_t size;
} Bytes;

// An open regular file, closed when the scratch scope ends.
typedef struct {
  FILE *stream;
  const char *path;
  size_t size;
} Input;

bool input_open(Input *input, const char *path);
bool input_read(const Input *input, size_t offset, size_t size, void *out);

// The contents are followed by a zero byte. A file over `limit` bytes is refused unread.
bool file_read(const char *path, size_t limit, Bytes *out);
// Readers see the old file or the whole new one, whatever happens on the way.
bool file_write(const char *path, const Bytes *parts, int count);
// Makes the folder and those above it.
bool folder_make(const char *path);

// Makes this thread read and write numbers with a decimal point, until the scratch scope ends.
bool use_plain_numbers(void);
