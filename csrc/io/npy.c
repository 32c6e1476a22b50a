// A magic string, a version, the length of a header that is written as a Python dict, and the values.
#include <stdlib.h>
#include <string.h>

#include "io/stored_type.h"
#include "io/tensor_file.h"
#include "kernel/copy.h"
#include "tensor/view.h"

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof MAGIC - 1, LARGEST_HEADER = 4096 };

// The text after `key` and its colon; empty if there is none.
static const char *value_of(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool read_shape(const char *text, Shape *shape) {
  *shape = (Shape){0};
  if (*text++ != '(') return false;
  while (*(text += strspn(text, ", L")) != ')') {
    char *end;
    long long size = strtoll(text, &end, 10);
    if (end == text || shape->rank == MAX_RANK) return false;
    shape->at[shape->rank++] = size;
    text = end;
  }
  return true;
}

static const StoredType *find_type(const char *description) {
  if (strspn(description, "<>|=") != 1) return NULL;
  for (const StoredType *type = STORED_TYPES; type->numpy; type++)
    if (*type->numpy && strncmp(description + 1, type->numpy, 2) == 0 && strspn(description + 3, "'\"") > 0)
      return type;
  return NULL;
}

Tensor *npy_read(const char *path) {
  Input input;
  uint8_t opening[12] = {0};
  char header[LARGEST_HEADER] = {0};
  if (!input_open(&input, path) || (input.size >= sizeof opening && !input_read(&input, 0, sizeof opening, opening)))
    return NULL;
  if (memcmp(opening, MAGIC, MAGIC_SIZE) != 0) return FAIL_NULL("%s is not a .npy file", path);
  size_t start = opening[MAGIC_SIZE] == 1 ? 10 : 12, length = 0;
  memcpy(&length, opening + 8, start - 8);
  if (length >= sizeof header) return FAIL_NULL("%s has too long a header for a plain array", path);
  if (!input_read(&input, start, length, header)) return NULL;

  const char *description = value_of(header, "descr");
  const StoredType *type = find_type(description);
  if (!type)
    return FAIL_NULL("%s does not hold plain real numbers; objects, records, text and complex numbers are not read",
                     path);
  Shape shape, reversed = {0}, order = {0};
  if (!read_shape(value_of(header, "shape"), &shape))
    return FAIL_NULL("%s has no shape of at most %d axes", path, MAX_RANK);
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    reversed.at[reversed.rank++] = shape.at[axis];
    order.at[order.rank++] = axis;
  }
  bool column_major = *value_of(header, "fortran_order") == 'T';
  Tensor *tensor = read_stored(&input, start + length, input.size - start - length, type,
                               column_major ? reversed : shape, *description == '>');
  return column_major ? kernel_dense(view_permute(tensor, &order), type->loads_as) : tensor;
}

bool npy_write(const char *path, Tensor *tensor) {
  tensor = kernel_dense(tensor, tensor->dtype);
  if (!tensor) return false;
  char header[320];
  const StoredType *type = &STORED_TYPES[tensor->dtype];
  ShapeText shape = shape_text(&tensor->shape);
  size_t used =
      (size_t)snprintf(header, sizeof header, "%s\1...{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                       MAGIC, type->size == 1 ? '|' : '<', type->numpy, (int)strlen(shape.text) - 2, shape.text + 1,
                       tensor->shape.rank == 1 ? "," : "");
  size_t size = (used / 64 + 1) * 64;
  memset(header + used, ' ', size - used);
  header[size - 1] = '\n';
  header[MAGIC_SIZE + 1] = 0;
  memcpy(header + 8, &(uint16_t){(uint16_t)(size - 10)}, 2);
  return file_write(path, (Bytes[]){{header, size}, {tensor->data, tensor_bytes(tensor)}}, 2);
}
