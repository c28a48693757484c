#include "tensors.h"

TEST(shrinking_and_growing_keeps_every_byte) {
  tc_tensor_t tensor = counting(DIMS(6));
  OK(tc_resize(tensor, DIMS(2), tc_memory_format_default));
  OK(tc_resize(tensor, DIMS(8), tc_memory_format_default));
  CHECK(STARTS_WITH(tensor, float, 0, 1, 2, 3, 4, 5));
  CHECK(info_of(tensor).storage_size == 32);
  DELETE(tensor);
}
