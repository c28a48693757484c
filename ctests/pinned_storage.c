// What a storage whose bytes cannot move may still do.
#include "host.h"
#include "lists.h"

static tc_status negate_list(tc_tensor_t input, tc_tensor_t output) {
  return tc_foreach_unary(tc_unary_op_negate, 0, NULL, TENSORS(input), TENSORS(output), 0, NULL);
}

TEST(a_pinned_storage_grows_to_the_end_of_its_block_and_outlives_its_tensors) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t base = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(10));
  OK(tc_resize(base, DIMS(11), tc_memory_format_default));
  int64_t room = (int64_t)(record.live_size / sizeof(float));
  tc_tensor_t output = view_of(base, DIMS(11), LIST(1), 0), fits = counting(DIMS(room)), more = counting(DIMS(room + 1));
  float* data = floats_of(base);
  tc_foreach_plan_t pin = NULL;
  OK(tc_create_foreach_plan(LISTS(TENSORS(base)), 0, 0, &pin));
  FAILS(negate_list(more, output), invalid_state, "pinned");
  OK(negate_list(fits, output));
  CHECK(room > 11 && floats_of(output) == data && data[room - 1] == 1 - room);
  DELETE(base, output, fits, more);
  CHECK(record.releases == 0);
  OK(tc_delete_foreach_plan(pin));
  CHECK(is_settled(record));
}

TEST(an_output_is_resized_within_a_fixed_storage) {
  tc_tensor_t input = VECTOR(1, 2), output = tensor_with((tc_tensor_options){.flags = TC_FLAG_FIXED_STORAGE}, DIMS(3));
  OK(tc_unary(tc_unary_op_negate, 0, NULL, input, output, 0, NULL));
  CHECK(HAS_SHAPE(output, 2) && HOLDS(output, -1, -2));
  DELETE(input, output);
}
