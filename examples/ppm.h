// Reads a binary PPM file, with comments and any maxval, or stops with a message that names the cause.
#ifndef EXAMPLES_PPM_H
#define EXAMPLES_PPM_H

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct image {
  const char* name;
  int64_t width, height, maxval;
  void* pixels;  // rows of RGB, from malloc: uint16_t when maxval is above 255, else uint8_t
} image;

static inline size_t image_size(const image* image) {
  return (size_t)(image->width * image->height) * 3 * (image->maxval > 255 ? 2 : 1);
}

static inline void ppm_fail(const char* path, const char* format, ...) {
  va_list values;
  va_start(values, format);
  fprintf(stderr, "%s: ", path);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  va_end(values);
  exit(EXIT_FAILURE);
}

static inline void ppm_read_magic(FILE* file, const char* path) {
  static const char* const others[][2] = {
      {"P1", "a PBM bitmap"},   {"P4", "a PBM bitmap"},   {"P2", "a greyscale PGM"}, {"P5", "a greyscale PGM"},
      {"P3", "an ASCII PPM"},   {"P7", "a PAM image"},    {"PF", "a PFM image"},     {"\x89P", "a PNG image"},
      {"\xff\xd8", "a JPEG image"}, {"GI", "a GIF image"}, {"BM", "a BMP image"},    {"II", "a TIFF image"},
      {"MM", "a TIFF image"},   {"\x1f\x8b", "compressed with gzip"}};
  char magic[3] = "";
  if (fread(magic, 1, 2, file) == 0) ppm_fail(path, "%s", ferror(file) ? strerror(errno) : "the file is empty");
  if (!strcmp(magic, "P6")) return;
  const char* kind = "of an unknown format";
  for (size_t index = 0; index < sizeof others / sizeof *others; index++) {
    if (!strcmp(magic, others[index][0])) kind = others[index][1];
  }
  ppm_fail(path, "the file is %s, not a binary PPM (P6). Export it from GIMP as raw PPM, or run `convert IN out.ppm`", kind);
}

// A comment reads as the line end that closes it.
static inline int ppm_header_byte(FILE* file) {
  int byte = getc(file);
  if (byte != '#') return byte;
  while (byte != '\n' && byte != '\r' && byte != EOF) byte = getc(file);
  return byte;
}

// Also takes the one whitespace byte after the number, and leaves it in `end`.
static inline int64_t ppm_read_number(FILE* file, const char* path, const char* name, int64_t limit, int* end) {
  int64_t value = 0;
  do *end = ppm_header_byte(file);
  while (isspace(*end));
  for (; isdigit(*end) && value <= limit; *end = ppm_header_byte(file)) value = 10 * value + (*end - '0');
  if (*end == EOF) ppm_fail(path, "the header is cut short at the %s", name);
  if (!isspace(*end) || value < 1 || value > limit) {
    ppm_fail(path, "the %s is not a whole number from 1 to %lld", name, (long long)limit);
  }
  return value;
}

static inline void ppm_read_end(FILE* file, const char* path, int header_end) {
  int byte = getc(file);
  if (byte != EOF && header_end == '\r') ppm_fail(path, "the file has Windows line endings, which corrupt a binary PPM");
  while (isspace(byte)) byte = getc(file);
  if (byte == EOF) return;
  if (byte == 'P' && getc(file) == '6') ppm_fail(path, "the file holds more than one image; save each by itself");
  ppm_fail(path, "the file has more bytes than its width, height and maxval account for");
}

static inline image read_ppm(const char* path) {
  FILE* file = fopen(path, "rb");
  if (!file) ppm_fail(path, "%s", strerror(errno));
  ppm_read_magic(file, path);
  image image = {.name = path};
  int end;
  image.width = ppm_read_number(file, path, "width", 1 << 24, &end);
  image.height = ppm_read_number(file, path, "height", 1 << 24, &end);
  image.maxval = ppm_read_number(file, path, "maxval", 65535, &end);

  size_t size = image_size(&image);
  uint8_t* bytes = image.pixels = malloc(size);
  if (!bytes) ppm_fail(path, "the header asks for %zu bytes of pixels, which do not fit in memory", size);
  size_t found = fread(bytes, 1, size, file);
  if (ferror(file)) ppm_fail(path, "%s", strerror(errno));
  if (found < size) ppm_fail(path, "the file is cut short: it has %zu of %zu bytes of pixels", found, size);
  ppm_read_end(file, path, end);
  fclose(file);

  int is_wide = image.maxval > 255;
  for (size_t index = 0; index < size >> is_wide; index++) {
    int sample = is_wide ? bytes[2 * index] << 8 | bytes[2 * index + 1] : bytes[index];  // big-endian
    if (sample > image.maxval) ppm_fail(path, "a sample of %d is above the maxval of %d", sample, (int)image.maxval);
    if (is_wide) ((uint16_t*)image.pixels)[index] = (uint16_t)sample;
  }
  return image;
}

#endif
