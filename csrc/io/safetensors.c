// Eight bytes give the length of a JSON header, which gives each tensor's type, shape and place in the data after it.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/json.h"
#include "io/stored_type.h"
#include "io/tensor_file.h"
#include "kernel/copy.h"

static const size_t LARGEST_HEADER = 100000000;  // the format's own limit
static const char METADATA[] = "__metadata__";

static bool read_sizes(const cJSON *list, Shape *out) {
  *out = (Shape){0};
  if (!cJSON_IsArray(list)) return false;
  for (const cJSON *item = list->child; item; item = item->next) {
    double value = cJSON_GetNumberValue(item);
    if (out->rank == MAX_RANK || !(value >= 0 && value <= 0x1p53) || value != floor(value)) return false;
    out->at[out->rank++] = (int64_t)value;
  }
  return true;
}

typedef struct {
  int64_t begin, end;
} Extent;

static int by_place(const void *first, const void *second) {
  const Extent *a = first, *b = second;
  return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

// A damaged offset would otherwise give one tensor another's values.
static bool check_extents(Extent *extents, int count, const char *path) {
  qsort(extents, (size_t)count, sizeof *extents, by_place);
  for (int i = 1; i < count; i++)
    if (extents[i].begin < extents[i - 1].end) return FAIL("%s is damaged: two tensors overlap", path);
  return true;
}

// `unclaimed` counts down the data's bytes, so that entries which overlap cannot ask for more than the file holds.
static Tensor *read_entry(const Input *input, const cJSON *entry, size_t data_start, size_t *unclaimed,
                          Extent *extent) {
  Shape shape, span;
  const char *dtype = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
  if (!dtype || !read_sizes(cJSON_GetObjectItemCaseSensitive(entry, "shape"), &shape) ||
      !read_sizes(cJSON_GetObjectItemCaseSensitive(entry, "data_offsets"), &span) || span.rank != 2 ||
      span.at[0] > span.at[1])
    return FAIL_NULL("%s is damaged: tensor '%s' needs a dtype, data_offsets and a shape of at most %d axes",
                     input->path, entry->string, MAX_RANK);
  const StoredType *type = STORED_TYPES;
  while (type->safetensors && strcmp(type->safetensors, dtype) != 0) type++;
  if (!type->safetensors)
    return FAIL_NULL("%s: tensor '%s' has type %s, which Weft cannot hold", input->path, entry->string, dtype);
  size_t size = (size_t)(span.at[1] - span.at[0]);
  if (size > *unclaimed) return FAIL_NULL("%s is cut off: it is too short for tensor '%s'", input->path, entry->string);
  *unclaimed -= size;
  *extent = (Extent){span.at[0], span.at[1]};
  return read_stored(input, data_start + (size_t)span.at[0], size, type, shape, false);
}

bool safetensors_read(const char *path, TensorFile *out) {
  Input input;
  uint64_t header_size = 0;
  char opening = 0;
  if (!input_open(&input, path)) return false;
  if (input.size > 8 && !(input_read(&input, 0, 8, &header_size) && input_read(&input, 8, 1, &opening))) return false;
  if (opening != '{' || header_size > LARGEST_HEADER) return FAIL("%s is not a safetensors file", path);
  if (header_size > input.size - 8) return FAIL("%s is cut off inside its header", path);
  char *text = scratch_alloc(1, header_size);
  cJSON *header =
      text && input_read(&input, 8, header_size, text) ? json_parse((Bytes){text, header_size}, path) : NULL;
  if (!header) return false;

  *out = (TensorFile){.tensors = scratch_alloc(cJSON_GetArraySize(header), sizeof(NamedTensor))};
  Extent *extents = scratch_alloc(cJSON_GetArraySize(header), sizeof *extents);
  if (!out->tensors || !extents) return false;
  size_t unclaimed = input.size - 8 - header_size;
  for (cJSON *entry = header->child; entry; entry = entry->next) {
    if (strcmp(entry->string, METADATA) == 0) {
      out->metadata = cJSON_IsObject(entry) ? entry : NULL;
      continue;
    }
    Tensor *tensor = read_entry(&input, entry, 8 + header_size, &unclaimed, &extents[out->count]);
    if (!tensor) return false;
    out->tensors[out->count++] = (NamedTensor){entry->string, tensor};
  }
  if (unclaimed > 0) return FAIL("%s is damaged: %zu bytes belong to no tensor", path, unclaimed);
  return check_extents(extents, out->count, path);
}

static bool add_sizes(cJSON *entry, const char *key, Shape sizes) {
  cJSON *list = json_add(entry, key, cJSON_CreateArray());
  for (int i = 0; i < sizes.rank; i++)
    if (!json_add(list, NULL, json_number((double)sizes.at[i]))) return false;
  return list != NULL;
}

// Wider types first, which keeps every tensor aligned.
static int storage_order(const void *first, const void *second) {
  const NamedTensor *a = first, *b = second;
  int wider = (int)dtype_size(b->tensor->dtype) - (int)dtype_size(a->tensor->dtype);
  return wider ? wider : strcmp(a->name, b->name);
}

bool safetensors_write(const char *path, const TensorFile *file) {
  enum { LEADING_PARTS = 3 };
  cJSON *header = json_defer(cJSON_CreateObject());
  Bytes *parts = scratch_alloc(file->count + LEADING_PARTS, sizeof(Bytes));
  if (!header || !parts || (file->metadata && !json_add(header, METADATA, cJSON_Duplicate(file->metadata, true))))
    return false;
  qsort(file->tensors, (size_t)file->count, sizeof(NamedTensor), storage_order);
  int64_t offset = 0;
  for (int i = 0; i < file->count; i++) {
    if (strcmp(file->tensors[i].name, METADATA) == 0) return FAIL("a tensor cannot be named %s", METADATA);
    Tensor *tensor = kernel_dense(file->tensors[i].tensor, file->tensors[i].tensor->dtype);
    cJSON *entry = json_add(header, file->tensors[i].name, cJSON_CreateObject());
    if (!tensor || !json_add(entry, "dtype", cJSON_CreateString(STORED_TYPES[tensor->dtype].safetensors)) ||
        !add_sizes(entry, "shape", tensor->shape) ||
        !add_sizes(entry, "data_offsets", SHAPE(offset, offset + (int64_t)tensor_bytes(tensor))))
      return false;
    parts[LEADING_PARTS + i] = (Bytes){tensor->data, tensor_bytes(tensor)};
    offset += (int64_t)tensor_bytes(tensor);
  }
  const char *text = json_print(header, false);
  if (!text) return false;
  uint64_t length = strlen(text), padded = (length + 7) / 8 * 8;
  if (padded > LARGEST_HEADER)
    return FAIL("the names and metadata exceed the format's limit of %zu bytes", LARGEST_HEADER);
  parts[0] = (Bytes){&padded, 8};
  parts[1] = (Bytes){text, length};
  parts[2] = (Bytes){"        ", padded - length};
  return file_write(path, parts, file->count + LEADING_PARTS);
}
