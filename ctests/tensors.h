// Short ways for a test to make and inspect tensors.
#ifndef TENSORS_H
#define TENSORS_H

#include "check.h"

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define COUNT(...) (sizeof LIST(__VA_ARGS__) / sizeof(int64_t))
// The two arguments `num_dims, dims`.
#define DIMS(...) COUNT(__VA_ARGS__), LIST(__VA_ARGS__)
#define FLOATS(...) ((const float[]){__VA_ARGS__})

static inline tc_shape shape_of(size_t num_dims, const int64_t* dims) {
  tc_shape shape = {num_dims, {0}};
  for (size_t axis = 0; axis < num_dims; axis++) shape.dims[axis] = dims[axis];
  return shape;
}

static inline tc_layout layout_of(size_t num_dims, const int64_t* dims, const int64_t* strides, int64_t offset) {
  tc_layout layout = {shape_of(num_dims, dims), {0}, offset};
  for (size_t axis = 0; axis < num_dims; axis++) layout.strides[axis] = strides[axis];
  return layout;
}

// Pointers to a shape and to a layout, as in `LAYOUT((2, 3), (3, 1), 0)`.
#define SHAPE(...) (&(const tc_shape){COUNT(__VA_ARGS__), {__VA_ARGS__}})
#define UNWRAP(...) __VA_ARGS__
#define LAYOUT(dims, strides, offset) (&(const tc_layout){{COUNT dims, {UNWRAP dims}}, {UNWRAP strides}, offset})

static inline tc_storage_info storage_info_of(tc_storage_t storage) {
  tc_storage_info info = {.struct_size = sizeof info};
  OK(tc_get_storage_info(storage, &info));
  return info;
}

static inline tc_tensor_info info_of(tc_tensor_t tensor) {
  tc_tensor_info info = {.struct_size = sizeof info};
  OK(tc_get_tensor_info(tensor, &info));
  return info;
}

static inline float* floats_of(tc_tensor_t tensor) { return info_of(tensor).data; }

static inline tc_tensor_t new_tensor(tc_datatype datatype, size_t num_dims, const int64_t* dims) {
  tc_tensor_t tensor = NULL;
  OK(tc_create_tensor(datatype, num_dims, dims, NULL, &tensor));
  return tensor;
}

// A contiguous tensor with a copy of `values`.
static inline tc_tensor_t tensor_of(tc_datatype datatype, size_t num_dims, const int64_t* dims, const void* values) {
  tc_tensor_t tensor = new_tensor(datatype, num_dims, dims);
  tc_tensor_info info = info_of(tensor);
  if (info.data) memcpy(info.data, values, info.storage_size);
  return tensor;
}

// fp32, holding 0, 1, 2, ...
static inline tc_tensor_t counting(size_t num_dims, const int64_t* dims) {
  tc_tensor_t tensor = new_tensor(tc_datatype_fp32, num_dims, dims);
  tc_tensor_info info = info_of(tensor);
  for (int64_t index = 0; index < info.num_elements; index++) ((float*)info.data)[index] = (float)index;
  return tensor;
}

static inline tc_tensor_t view_of(tc_tensor_t base, size_t num_dims, const int64_t* dims, const int64_t* strides,
                                  int64_t offset) {
  tc_layout layout = layout_of(num_dims, dims, strides, offset);
  tc_tensor_t view = NULL;
  OK(tc_create_view(base, &layout, 0, &view));
  return view;
}

static inline tc_tensor_t tensor_with(tc_tensor_options options, size_t num_dims, const int64_t* dims) {
  tc_tensor_t tensor = NULL;
  options.struct_size = sizeof options;
  OK(tc_create_tensor(tc_datatype_fp32, num_dims, dims, &options, &tensor));
  return tensor;
}

// fp32 and one dim, on the caller's floats.
static inline tc_tensor_t wrapping(float* values, int64_t count, const tc_allocator* owner, uint32_t flags) {
  tc_storage_t storage = NULL;
  tc_tensor_t tensor = NULL;
  OK(tc_wrap_storage(values, (size_t)count * sizeof *values, owner, flags, &storage));
  OK(tc_create_tensor_on_storage(storage, tc_datatype_fp32, LAYOUT((count), (1), 0), 0, &tensor));
  OK(tc_delete_storage(storage));
  return tensor;
}

// Whether the tensor's layout, data pointer, storage size and flags are what `before` says.
static inline bool is_still(tc_tensor_t tensor, tc_tensor_info before) {
  tc_tensor_info now = info_of(tensor);
  return !memcmp(&now, &before, offsetof(tc_tensor_info, device) + sizeof now.device) &&
         are_same_layouts(&now.layout, &before.layout);
}

static inline bool shape_is(tc_shape shape, size_t num_dims, const int64_t* dims) {
  return shape.num_dims == num_dims && (num_dims == 0 || !memcmp(shape.dims, dims, num_dims * sizeof *dims));
}

static inline bool strides_are(tc_layout layout, size_t num_dims, const int64_t* strides) {
  return layout.shape.num_dims == num_dims && !memcmp(layout.strides, strides, num_dims * sizeof *strides);
}

#define HAS_SHAPE(tensor, ...) shape_is(info_of(tensor).layout.shape, DIMS(__VA_ARGS__))
#define HAS_STRIDES(tensor, ...) strides_are(info_of(tensor).layout, DIMS(__VA_ARGS__))
// The memory from the tensor's first element on has the bits of these values.
#define STARTS_WITH(tensor, type, ...) \
  (!memcmp(info_of(tensor).data, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})))

static inline void delete_tensors(size_t count, const tc_tensor_t* tensors) {
  for (size_t index = 0; index < count; index++) OK(tc_delete_tensor(tensors[index]));
}

#define DELETE(...) \
  delete_tensors(sizeof((tc_tensor_t[]){__VA_ARGS__}) / sizeof(tc_tensor_t), (tc_tensor_t[]){__VA_ARGS__})

#endif
