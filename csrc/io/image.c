#include "io/image.h"

#include <arpa/inet.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <string.h>
#include <zlib.h>

#include "kernel/copy.h"

static const size_t LARGEST_FILE = (size_t)1 << 30;
static const double MOST_PIXELS = 128e6, MOST_PIXELS_PER_BYTE = 10000;  // deflate packs at most 8,256 into a byte
static const char PNG_MAGIC[] = "\x89PNG\r\n\x1a\n";
enum { MAGIC_SIZE = 8, CHUNK_OVERHEAD = 12, HEADER_SIZE = 13, BIT_DEPTH = 24, COLOUR_TYPE = 25 };

static uint32_t big_endian_at(const uint8_t *bytes) {
  uint32_t value;
  memcpy(&value, bytes, sizeof value);
  return ntohl(value);
}

static uint32_t chunk_checksum(const uint8_t *chunk) { return (uint32_t)crc32(0, chunk + 4, big_endian_at(chunk) + 4); }

// stb_image skips the checksums, and would turn a damaged file into wrong pixels.
static bool check_png(Bytes file, const char *path) {
  const uint8_t *chunk = (const uint8_t *)file.data + MAGIC_SIZE;
  for (size_t left = file.size - MAGIC_SIZE; left >= CHUNK_OVERHEAD && big_endian_at(chunk) <= left - CHUNK_OVERHEAD;) {
    size_t size = (size_t)big_endian_at(chunk) + CHUNK_OVERHEAD;
    if (chunk_checksum(chunk) != big_endian_at(chunk + size - 4))
      return FAIL("%s is damaged: a checksum does not match", path);
    if (memcmp(chunk + 4, "IEND", 4) == 0) return true;
    chunk += size;
    left -= size;
  }
  return FAIL("%s is cut off", path);
}

// A JPEG's last scan must be followed by its end marker.
static bool check_jpeg(Bytes file, const char *path) {
  const uint8_t *bytes = file.data;
  bool ended = false;
  for (size_t at = 2; at + 1 < file.size && !ended; at++) {
    if (bytes[at] != 0xff || bytes[at + 1] == 0xff) continue;
    uint8_t marker = bytes[at + 1];
    ended = marker == 0xd9;
    bool has_length = marker >= 0xc0 && (marker < 0xd0 || marker > 0xd9);  // its segment may hold a thumbnail
    if (has_length && at + 3 < file.size) at += 1 + (size_t)(bytes[at + 2] << 8 | bytes[at + 3]);
  }
  return ended || FAIL("%s is cut off", path);
}

Tensor *image_read(const char *path) {
  Bytes file;
  if (!file_read(path, LARGEST_FILE, &file)) return NULL;
  bool is_png = file.size > MAGIC_SIZE && memcmp(file.data, PNG_MAGIC, MAGIC_SIZE) == 0;
  if (!is_png && (file.size < 3 || memcmp(file.data, "\xff\xd8\xff", 3) != 0))
    return FAIL_NULL("%s is neither a PNG nor a JPEG file", path);
  if (!(is_png ? check_png : check_jpeg)(file, path)) return NULL;

  int width, height, channels, size = (int)file.size;
  if (!stbi_info_from_memory(file.data, size, &width, &height, &channels))
    return FAIL_NULL("%s is damaged, or of a kind that is not supported", path);
  double pixels = (double)width * height;
  if (pixels > MOST_PIXELS)
    return FAIL_NULL("%s has %d x %d pixels, over the limit of %.0f million", path, width, height, MOST_PIXELS / 1e6);
  if (pixels > MOST_PIXELS_PER_BYTE * size) return FAIL_NULL("%s is too short for %d x %d pixels", path, width, height);
  bool deep = stbi_is_16_bit_from_memory(file.data, size);
  void *values = deep ? (void *)stbi_load_16_from_memory(file.data, size, &width, &height, &(int){0}, channels)
                      : (void *)stbi_load_from_memory(file.data, size, &width, &height, &(int){0}, channels);
  if (!values)
    return FAIL_NULL("%s cannot be decoded: %s", path, stbi_failure_reason() ? stbi_failure_reason() : "it is damaged");
  if (!scratch_defer(values, stbi_image_free)) return NULL;
  DType dtype = deep ? U16 : U8;
  return kernel_clone(tensor_over(values, dtype, SHAPE(height, width, channels)), dtype);
}

static void keep_encoded(void *context, void *data, int size) {
  void *copy = scratch_alloc(size, 1);
  *(Bytes *)context = (Bytes){copy ? memcpy(copy, data, (size_t)size) : NULL, (size_t)size};
}

bool png_encode(Tensor *image, Bytes *out) {
  const Shape *shape = &image->shape;
  if (image->dtype != U8 && image->dtype != U16)
    return FAIL("an image must be u8 or u16, got %s; scale it and use to(\"u8\")", DTYPE_NAMES[image->dtype]);
  int64_t channels = shape->rank == 3 ? shape->at[2] : 1, pixel_bytes = channels * (int64_t)dtype_size(image->dtype);
  if (shape->rank < 2 || shape->rank > 3 || pixel_bytes > 4 || shape_count(shape) == 0)
    return FAIL("expected {height, width}, with up to 4 channels of u8 or 2 of u16, got shape %s", SHAPE_TEXT(*shape));
  if ((double)shape_product(shape, 0, 2) > MOST_PIXELS || shape->at[1] >= 1 << 24 || shape->at[0] >= 1 << 24)
    return FAIL("shape %s is over the limit of %.0f million pixels", SHAPE_TEXT(*shape), MOST_PIXELS / 1e6);
  Tensor *dense = kernel_clone(image, image->dtype);
  if (!dense) return false;
  uint16_t *deep = image->dtype == U16 ? dense->data : NULL;
  for (int64_t i = 0; deep && i < tensor_count(dense); i++) deep[i] = htons(deep[i]);
  *out = (Bytes){0};
  if (!stbi_write_png_to_func(keep_encoded, out, (int)shape->at[1], (int)shape->at[0], (int)pixel_bytes, dense->data,
                              0) ||
      !out->data)
    return FAIL("out of memory");
  if (!deep) return true;
  // stb writes 8 bits only. PNG filters work on bytes, so 16-bit samples differ from pairs of them in the header alone.
  uint8_t *png = (uint8_t *)out->data, *header = png + MAGIC_SIZE;
  png[BIT_DEPTH] = 16;
  png[COLOUR_TYPE] = channels == 1 ? 0 : 4;
  memcpy(header + 8 + HEADER_SIZE, &(uint32_t){htonl(chunk_checksum(header))}, 4);
  return true;
}
