// Prepares a batch of images as a host runtime would: crop the centre, normalise, append as fp16.
// Run it with `examples/run [image.ppm ...]`.
#include "check.h"
#include "ppm.h"

enum { CROP = 224 };  // or the shortest side of any image, if that is less

// In the units of a sample that goes from 0 to 1.
static float mean_values[3] = {0.485f, 0.456f, 0.406f}, deviation_values[3] = {0.229f, 0.224f, 0.225f};

static void print_shape(const char* label, tc_tensor_t tensor) {
  tc_shape shape = describe(tensor).layout.shape;
  printf("%s [", label);
  for (size_t axis = 0; axis < shape.num_dims; axis++) printf("%s%lld", axis ? ", " : "", (long long)shape.dims[axis]);
  printf("]\n");
}

// A tensor on the image's own memory, without a copy.
static tc_tensor_t wrap_image(const image* image) {
  tc_datatype datatype = image->maxval > 255 ? tc_datatype_uint16 : tc_datatype_uint8;
  tc_storage_t storage;
  tc_layout layout;
  tc_tensor_t tensor;
  check(tc_wrap_storage(image->pixels, image_size(image), NULL, TC_FLAG_READ_ONLY, &storage));
  check(tc_layout_from_format(&(tc_shape){3, {image->height, image->width, 3}}, tc_memory_format_contiguous, &layout));
  check(tc_create_tensor_on_storage(storage, datatype, &layout, 0, &tensor));
  check(tc_delete_storage(storage));  // the tensor keeps it alive
  return tensor;
}

static tc_status crop(tc_tensor_t pixels, int64_t top, int64_t left, int64_t side) {
  tc_layout layout = describe(pixels).layout;
  layout.offset += top * layout.strides[0] + left * layout.strides[1];
  layout.shape.dims[0] = layout.shape.dims[1] = side;
  return tc_set_strided(pixels, &layout);
}

static void view_as_chw(tc_tensor_t pixels) {
  tc_layout layout = describe(pixels).layout;
  check(tc_layout_permute(&layout, 3, (int64_t[]){2, 0, 1}, &layout));
  check(tc_set_strided(pixels, &layout));
}

// Leaves (pixels / maxval - mean) / deviation in `scratch`, whose needs so far are in `extent`.
static void normalise(tc_tensor_t pixels, int64_t maxval, tc_tensor_t scratch, tc_value_extent* extent) {
  tc_shape shapes[2] = {describe(pixels).layout.shape, {3, {3, 1, 1}}};
  bool must_grow = check(tc_propagate_elementwise(2, shapes, 0, 0, extent)) == tc_status_reallocation_required;
  printf("  propagation: %s %zu bytes\n", must_grow ? "reallocation required for" : "fits the existing", extent->size);
  check(tc_resize(scratch, extent->shape.num_dims, extent->shape.dims, tc_memory_format_contiguous));

  check(tc_copy(pixels, scratch, 0, NULL));
  check(tc_binary_scalar(tc_binary_op_divide, scratch, tc_scalar_int(maxval), scratch, 0, NULL));

  // The constants need no handles: an operator also runs on plain arrays.
  tc_array planes = {describe(scratch).data, extent->size, tc_datatype_fp32, 0, 3, extent->shape.dims, NULL};
  tc_array mean = {mean_values, sizeof mean_values, tc_datatype_fp32, 0, 3, shapes[1].dims, NULL};
  tc_array deviation = {deviation_values, sizeof deviation_values, tc_datatype_fp32, 0, 3, shapes[1].dims, NULL};
  tc_operator op = {.struct_size = sizeof op, .type = tc_operator_type_binary, .op = tc_binary_op_subtract};
  check(tc_run_operator(&op, 2, (tc_array[]){planes, mean}, 1, &planes, 0, NULL));
  op.op = tc_binary_op_divide;
  check(tc_run_operator(&op, 2, (tc_array[]){planes, deviation}, 1, &planes, 0, NULL));
}

static void append(tc_tensor_t batch, tc_tensor_t item) {
  check(tc_resize_axis(batch, 0, describe(batch).layout.shape.dims[0] + 1));
  tc_layout layout = describe(batch).layout;
  tc_tensor_t last;
  check(tc_layout_select(&layout, 0, -1, &layout));
  check(tc_create_view(batch, &layout, 0, &last));
  check(tc_copy(item, last, 0, NULL));
  check(tc_delete_tensor(last));
}

static void print_summary(tc_tensor_t batch) {
  tc_tensor_info info = describe(batch);
  const int64_t* dims = info.layout.shape.dims;
  float means[3], corner[3];
  tc_array all = {info.data, info.storage_size, info.datatype, 0, 4, dims, info.layout.strides};
  tc_operator mean = {.struct_size = sizeof mean, .type = tc_operator_type_reduce, .op = tc_reduce_op_mean,
                      .num_axes = 3, .axes = (int64_t[]){0, 2, 3}};
  check(tc_run_operator(&mean, 1, &all, 1, &(tc_array){means, sizeof means, tc_datatype_fp32, 0, 1, &dims[1], NULL}, 0, NULL));
  printf("channel means: %.6f %.6f %.6f\n", means[0], means[1], means[2]);

  // One pixel's channels are an array with the stride of a plane.
  size_t skipped = (size_t)(dims[3] - 1) * sizeof(uint16_t);
  tc_array pixel = {(char*)all.data + skipped, all.size - skipped, all.datatype, 0, 1, &dims[1], &all.strides[1]};
  tc_operator convert = {.struct_size = sizeof convert, .type = tc_operator_type_unary, .op = tc_unary_op_convert};
  check(tc_run_operator(&convert, 1, &pixel, 1, &(tc_array){corner, sizeof corner, tc_datatype_fp32, 0, 1, &dims[1], NULL}, 0, NULL));
  printf("top right of the first crop: %.6f %.6f %.6f\n", corner[0], corner[1], corner[2]);
}

static void* allocate(size_t size) {
  void* memory = malloc(size);
  EXPECT(memory != NULL);
  return memory;
}

static image draw(int64_t width, int64_t height) {
  uint8_t* pixel = allocate((size_t)(width * height * 3));
  image image = {"a drawn gradient", width, height, 255, pixel};
  for (int64_t y = 0; y < height; y++) {
    for (int64_t x = 0; x < width; x++) {
      *pixel++ = (uint8_t)(255 * x / width);
      *pixel++ = (uint8_t)(255 * y / height);
      *pixel++ = (uint8_t)(x ^ y);
    }
  }
  return image;
}

int main(int argc, char** argv) {
  int count = argc > 1 ? argc - 1 : 3;
  image* images = allocate(count * sizeof *images);
  int64_t side = CROP;
  for (int index = 0; index < count; index++) {
    images[index] = argc > 1 ? read_ppm(argv[index + 1]) : draw(320 + 160 * index, 240 + 120 * index);
    if (images[index].width < side) side = images[index].width;
    if (images[index].height < side) side = images[index].height;
  }
  printf("tensorcore %s on %s\n", tc_get_version(), tc_get_isa());

  tc_tensor_t batch, scratch;
  tc_value_extent extent = {.datatype = tc_datatype_fp32};
  check(tc_create_tensor(tc_datatype_fp16, 4, (int64_t[]){0, 3, side, side}, NULL, &batch));
  check(tc_create_tensor(tc_datatype_fp32, 1, (int64_t[]){0}, NULL, &scratch));
  for (const image* image = images; image < images + count; image++) {
    tc_tensor_t pixels = wrap_image(image);
    print_shape(image->name, pixels);
    check(crop(pixels, (image->height - side) / 2, (image->width - side) / 2, side));
    view_as_chw(pixels);
    print_shape("  centre, as CHW", pixels);
    normalise(pixels, image->maxval, scratch, &extent);
    append(batch, scratch);
    print_shape("  batch", batch);
    check(tc_delete_tensor(pixels));
  }
  print_summary(batch);

  tc_tensor_t pixels = wrap_image(images);
  tc_status status = crop(pixels, images->height - side + 1, 0, side);
  printf("a crop past the bottom edge gives %s:\n  %s\n", tc_status_name(status), tc_get_last_error());

  check(tc_delete_tensor(pixels));
  check(tc_delete_tensor(scratch));
  check(tc_delete_tensor(batch));
  for (int index = 0; index < count; index++) free(images[index].pixels);
  free(images);
  return EXIT_SUCCESS;
}
