// Short ways for a test to make lists of tensors.
#ifndef LISTS_H
#define LISTS_H

#include "tensors.h"

#define TENSORS(...) \
  ((tc_tensor_list){sizeof((tc_tensor_t[]){__VA_ARGS__}) / sizeof(tc_tensor_t), (tc_tensor_t[]){__VA_ARGS__}})
// The two arguments `num_lists, lists`.
#define LISTS(...) sizeof((tc_tensor_list[]){__VA_ARGS__}) / sizeof(tc_tensor_list), (tc_tensor_list[]){__VA_ARGS__}
// The two arguments `num_scalars, scalars`.
#define SCALARS(...) sizeof((tc_scalar[]){__VA_ARGS__}) / sizeof(tc_scalar), (tc_scalar[]){__VA_ARGS__}
#define VECTOR(...) \
  tensor_of(tc_datatype_fp32, DIMS(sizeof FLOATS(__VA_ARGS__) / sizeof(float)), FLOATS(__VA_ARGS__))
#define HOLDS(tensor, ...) STARTS_WITH(tensor, float, __VA_ARGS__)
#define NO_TENSORS ((tc_tensor_list){0, NULL})
#define MIXED TC_FLAG_MIXED_DATATYPES

static inline tc_tensor_t filled(tc_datatype datatype, size_t num_dims, const int64_t* dims, double value) {
  tc_tensor_t tensor = new_tensor(datatype, num_dims, dims);
  OK(tc_fill(tensor, tc_scalar_float(value), 0, NULL));
  return tensor;
}

// A vector of fp32 on the caller's memory, on a device of the given type.
static inline tc_tensor_t lent(float* data, int64_t length, int32_t device_type, uint32_t flags) {
  tc_allocator owner = {.struct_size = sizeof owner, .device = {device_type, 0}};
  tc_layout layout = layout_of(DIMS(length), LIST(1), 0);
  tc_storage_t storage = NULL;
  tc_tensor_t tensor = NULL;
  OK(tc_wrap_storage(data, length * sizeof(float), &owner, flags, &storage));
  OK(tc_create_tensor_on_storage(storage, tc_datatype_fp32, &layout, 0, &tensor));
  OK(tc_delete_storage(storage));
  return tensor;
}

#endif
