#include "io/tiff.h"

#include <string.h>
#include <tiffio.h>

#include "base/threads.h"
#include "io/file.h"

static const double MOST_VALUES = 2e9, BEST_COMPRESSION = 3000;  // LZW, the best of the usual schemes, stays below it

static _Thread_local char complaint[256];

static void note_complaint(const char *module, const char *format, va_list arguments) {
  (void)module;
  vsnprintf(complaint, sizeof complaint, format, arguments);
}

static void close_tiff(void *tiff) { TIFFClose(tiff); }
static bool fail_damaged(const char *path) { return FAIL("%s cannot be read as a TIFF file: %s", path, complaint); }

typedef struct {
  uint32_t width, height;
  uint16_t bits, format, channels, compression;
} Page;

static Page page_of(TIFF *tiff) {
  Page page = {0};
  TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.width);
  TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.height);
  TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &page.bits);
  TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &page.format);
  TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &page.channels);
  TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &page.compression);
  return page;
}

static DType type_of(Page page) {
  if (page.format == SAMPLEFORMAT_IEEEFP) return page.bits == 32 ? F32 : page.bits == 64 ? F64 : DTYPE_COUNT;
  if (page.format == SAMPLEFORMAT_UINT && page.bits <= 16)
    return page.bits == 8 ? U8 : page.bits == 16 ? U16 : DTYPE_COUNT;
  return (page.bits == 16 || page.bits == 32) && page.format <= SAMPLEFORMAT_INT ? I64 : DTYPE_COUNT;
}

static void copy_values(Page page, void *to, const void *from, int64_t count) {
  if (type_of(page) != I64) {
    memcpy(to, from, (size_t)count * page.bits / 8);
    return;
  }
  for (int64_t i = 0; i < count; i++)
    ((int64_t *)to)[i] = page.bits == 16                   ? ((const int16_t *)from)[i]
                         : page.format == SAMPLEFORMAT_INT ? ((const int32_t *)from)[i]
                                                           : (int64_t)((const uint32_t *)from)[i];
}

// A strip is a tile as wide as the page.
static bool read_page(TIFF *tiff, Page page, double most_bytes, const Tensor *out, int64_t first, const char *path) {
  uint32_t across = page.width, down = page.height;
  bool tiled = TIFFIsTiled(tiff);
  if (tiled) TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &across);
  TIFFGetField(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &down);
  if (!tiled && down > page.height) down = page.height;
  int64_t value_bytes = page.bits / 8;
  if (across == 0 || down == 0 || (double)across * down * (double)value_bytes > most_bytes)
    return FAIL("%s is too short for its tiles", path);
  int64_t row_bytes = across * value_bytes;
  char *block = scratch_alloc(down, (size_t)row_bytes);
  uint32_t number = 0;
  for (int64_t top = 0; block && top < page.height; top += down) {
    for (int64_t left = 0; left < page.width; left += across) {
      int64_t rows = min_i64(down, page.height - top);
      if ((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, number++, block, down * row_bytes) <
          rows * row_bytes)
        return fail_damaged(path);
      for (int64_t row = 0; row < rows; row++)
        copy_values(page, tensor_at(out, first + (top + row) * page.width + left), block + row * row_bytes,
                    min_i64(across, page.width - left));
    }
  }
  return block;
}

Tensor *tiff_read(const char *path) {
  Input input;
  if (!input_open(&input, path)) return NULL;
  TIFFSetWarningHandler(NULL);
  TIFFSetErrorHandler(note_complaint);
  TIFF *tiff = TIFFOpen(path, "rm");  // unmapped, so that a file that shrinks gives an error and not a signal
  if (!tiff) return fail_damaged(path), NULL;
  if (!scratch_defer(tiff, close_tiff)) return NULL;
  complaint[0] = 0;
  Page page = page_of(tiff);
  int64_t pages = TIFFNumberOfDirectories(tiff);
  if (complaint[0]) return fail_damaged(path), NULL;
  if (page.channels != 1 || type_of(page) == DTYPE_COUNT)
    return FAIL_NULL("%s has %d channels of %d bits; a thermal frame has one, of 8, 16 or 32", path, page.channels,
                     page.bits);
  double values = (double)pages * page.width * page.height;
  double most_bytes = (double)input.size * (page.compression == COMPRESSION_NONE ? 1 : BEST_COMPRESSION);
  if (values > MOST_VALUES) return FAIL_NULL("%s has %.3g values, over the limit of %.0g", path, values, MOST_VALUES);
  if (values * page.bits / 8 > most_bytes)
    return FAIL_NULL("%s is too short for %lld pages of %u x %u pixels", path, (long long)pages, page.width,
                     page.height);
  Tensor *out = tensor_new(type_of(page), SHAPE(pages, page.height, page.width));
  for (int64_t number = 0; out && number < pages; number++) {
    if (number > 0 && !TIFFReadDirectory(tiff)) return fail_damaged(path), NULL;
    Page here = page_of(tiff);
    if (memcmp(&here, &page, sizeof page) != 0)
      return FAIL_NULL("%s: page %lld differs from the first in size or type", path, (long long)number + 1);
    size_t mark = scratch_mark();
    bool done = read_page(tiff, page, most_bytes, out, number * page.height * page.width, path);
    scratch_release(mark);
    if (!done) return NULL;
  }
  return out;
}
