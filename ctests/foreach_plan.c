// Plans, and the caller's own kernel.
#include "lists.h"

static tc_foreach_plan_t plan_of(size_t num_lists, const tc_tensor_list* lists, uint32_t written_lists) {
  tc_foreach_plan_t plan = NULL;
  OK(tc_create_foreach_plan(num_lists, lists, written_lists, MIXED, &plan));
  return plan;
}

static tc_status negate(tc_foreach_plan_t plan, size_t inputs, size_t outputs) {
  return tc_foreach_plan_unary(plan, tc_unary_op_negate, 0, NULL, inputs, outputs, 0, NULL);
}

TEST(every_operator_runs_on_a_plan) {
  tc_tensor_t a = VECTOR(1, 2), b = VECTOR(3, 4), c = VECTOR(0, 0), d = VECTOR(0, 0);
  tc_foreach_plan_t plan = plan_of(LISTS(TENSORS(a), TENSORS(b), TENSORS(c), TENSORS(d)), 0xd);
  OK(negate(plan, 1, 2));
  CHECK(HOLDS(c, -3, -4));
  OK(tc_foreach_plan_binary(plan, tc_binary_op_subtract, 0, 2, 2, 0, NULL));
  CHECK(HOLDS(c, 4, 6));
  OK(tc_foreach_plan_binary_scalar(plan, tc_binary_op_divide, 2, SCALARS(tc_scalar_int(2)), 3, 0, NULL));
  CHECK(HOLDS(d, 2, 3));
  OK(tc_foreach_plan_add_scaled(plan, 0, 1, SCALARS(tc_scalar_int(10)), 2, 0, NULL));
  CHECK(HOLDS(c, 31, 42));
  OK(tc_foreach_plan_addcmul(plan, 0, 1, 3, SCALARS(tc_scalar_int(2)), 2, 0, NULL));
  CHECK(HOLDS(c, 13, 26));
  OK(tc_foreach_plan_addcdiv(plan, 0, 1, 3, SCALARS(tc_scalar_int(6)), 2, 0, NULL));
  CHECK(HOLDS(c, 10, 10));
  OK(tc_foreach_plan_lerp(plan, 0, 1, SCALARS(tc_scalar_float(0.25)), 2, 0, NULL));
  CHECK(HOLDS(c, 1.5f, 2.5f));
  OK(tc_foreach_plan_copy(plan, 1, 2, 0, NULL));
  double norm = 0, total = 0;
  bool found = true;
  OK(tc_foreach_plan_unscale(plan, 2, 2, &found, 0, NULL));
  OK(tc_foreach_plan_norm(plan, tc_norm_one, 2, 1, &norm, NULL, 0, NULL));
  OK(tc_foreach_plan_clip_norm(plan, tc_norm_two, 2, 0, &total, 0, NULL));
  CHECK(!found && norm == 14 && total == 10 && HOLDS(c, 0, 0));

  int64_t step = 0;
  tc_adam_options adam = {.struct_size = sizeof adam, .learning_rate = 1, .no_defaults = 1};
  OK(tc_foreach_plan_fill(plan, 3, SCALARS(tc_scalar_int(0)), 0, NULL));
  OK(tc_foreach_plan_adam(plan, &adam, 0, 1, 2, 3, SIZE_MAX, 1, &step, 0, NULL));
  CHECK(HOLDS(a, 0, 1) && HOLDS(c, 3, 4) && HOLDS(d, 9, 16) && step == 1);
  tc_sgd_options sgd = {.struct_size = sizeof sgd, .learning_rate = 1, .momentum = 1};
  OK(tc_foreach_plan_sgd(plan, &sgd, 0, 1, 2, 1, &step, 0, NULL));
  CHECK(HOLDS(a, -6, -7) && step == 2);

  REFUSED(tc_foreach_plan_sgd(plan, &sgd, 0, 1, 0, 1, &step, 0, NULL), "momentum_buffers and parameters are both list 0");
  REFUSED(negate(plan, 0, 1), "outputs is list 1, which the plan's written_lists leaves out");
  REFUSED(negate(plan, 4, 0), "inputs is list 4, but the plan has 4 lists");
  OK(tc_delete_foreach_plan(plan));
  REFUSED(negate(plan, 0, 0), "not a live plan");
  OK(tc_delete_foreach_plan(NULL));
  DELETE(a, b, c, d);
}

TEST(creation_checks_the_lists) {
  tc_tensor_t base = counting(DIMS(3)), half = new_tensor(tc_datatype_fp16, DIMS(2));
  tc_tensor_t head = view_of(base, DIMS(2), LIST(1), 0), tail = view_of(base, DIMS(2), LIST(1), 1);
  tc_foreach_plan_t plan = NULL;
  REFUSED(tc_create_foreach_plan(0, NULL, 0, 0, &plan), "num_lists is 0");
  FAILS(tc_create_foreach_plan(9, &TENSORS(base), 0, 0, &plan), unsupported_parameter, "9 lists");
  REFUSED(tc_create_foreach_plan(LISTS(TENSORS(base)), 2, 0, &plan), "written_lists 0x2");
  REFUSED(tc_create_foreach_plan(LISTS(TENSORS(NULL), TENSORS(head), TENSORS(base)), 4, 0, &plan),
          "lists[2][0] has shape [3], but lists[1][0] has [2]");
  REFUSED(tc_create_foreach_plan(LISTS(TENSORS(head), TENSORS(half)), 0, 0, &plan), "lists[1][0] is fp16");
  REFUSED(tc_create_foreach_plan(LISTS(TENSORS(head), TENSORS(tail)), 2, 0, &plan),
          "lists[1][0] is written, and its byte range meets that of lists[0][0]");
  REFUSED(tc_create_foreach_plan(LISTS(TENSORS(head), TENSORS(head)), 3, 0, &plan), "meets");
  CHECK(plan == NULL);
  OK(tc_delete_foreach_plan(plan_of(LISTS(TENSORS(head), TENSORS(head)), 2)));
  OK(tc_delete_foreach_plan(plan_of(LISTS(TENSORS(head), TENSORS(tail)), 0)));
  DELETE(base, half, head, tail);
}

TEST(a_restrided_or_deleted_tensor_gets_a_status) {
  tc_tensor_t a = counting(DIMS(2, 2)), b = counting(DIMS(2, 2)), c = counting(DIMS(2, 2));
  tc_foreach_plan_t plan = plan_of(LISTS(TENSORS(a), TENSORS(b), TENSORS(c)), 7);
  FAILS(tc_resize(a, DIMS(1000), 0), invalid_state, "pinned");
  OK(tc_resize(a, DIMS(2, 2), 0));
  OK(tc_resize_strided(b, DIMS(2, 2), LIST(1, 2)));
  FAILS(negate(plan, 1, 0), invalid_state, "lists[1][0] was deleted, or given another layout");
  DELETE(c);
  tc_tensor_t successor = counting(DIMS(2, 2));
  FAILS(negate(plan, 0, 2), invalid_state, "lists[2][0] was deleted");
  OK(negate(plan, 0, 0));
  CHECK(HOLDS(a, -0.0f, -1, -2, -3) && HOLDS(successor, 0, 1, 2, 3));
  OK(tc_delete_foreach_plan(plan));
  OK(tc_resize(a, DIMS(1000), 0));
  DELETE(a, b, successor);
}

TEST(setting_the_storage_and_layout_that_a_tensor_has_keeps_its_plans) {
  tc_tensor_t tensor = VECTOR(1, 2);
  tc_foreach_plan_t plan = plan_of(LISTS(TENSORS(tensor)), 1);
  tc_storage_t storage = NULL;
  OK(tc_get_tensor_storage(tensor, &storage));
  OK(tc_set_storage(tensor, storage, LAYOUT((2), (1), 0)));
  OK(negate(plan, 0, 0));
  OK(tc_set_storage(tensor, storage, LAYOUT((1), (1), 1)));
  FAILS(negate(plan, 0, 0), invalid_state, "another layout");
  CHECK(HAS_SHAPE(tensor, 1) && HOLDS(tensor, -2));
  OK(tc_delete_foreach_plan(plan));
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}

TEST(a_norms_bits_do_not_depend_on_the_plans_other_lists) {
  for (int64_t rows = 300; rows < 310; rows++) {
    tc_tensor_t tensor = counting(DIMS(rows, 301)), other = view_of(tensor, DIMS(rows, 301), LIST(1, rows), 0);
    OK(tc_unary(tc_unary_op_sine, 0, NULL, tensor, tensor, 0, NULL));
    tc_foreach_plan_t plan = plan_of(LISTS(TENSORS(tensor), TENSORS(other)), 0);
    double alone = 0, planned = 1;
    OK(tc_foreach_norm(tc_norm_two, TENSORS(tensor), 0, NULL, &alone, 0, NULL));
    OK(tc_foreach_plan_norm(plan, tc_norm_two, 0, 0, NULL, &planned, 0, NULL));
    CHECK(alone == planned);
    OK(tc_delete_foreach_plan(plan));
    DELETE(tensor, other);
  }
}

typedef struct visits {
  size_t num_elements, longest, num_missing;
  tc_foreach_plan_t to_delete;
  tc_status status;
} visits;

// Adds list 0, which is fp64 where it is there at all, to list 1.
static tc_status accumulate(void* context, const tc_chunk* chunk) {
  visits* seen = context;
  CHECK(chunk->struct_size == sizeof *chunk && chunk->num_lists == 2 && chunk->datatypes[1] == tc_datatype_fp32);
  CHECK(chunk->datatypes[0] == (chunk->data[0] ? tc_datatype_fp64 : 0) && (chunk->index == 2) == !chunk->data[0]);
  seen->num_elements += chunk->num_elements;
  if (chunk->num_elements > seen->longest) seen->longest = chunk->num_elements;
  if (!chunk->data[0]) seen->num_missing += chunk->num_elements;
  for (size_t index = 0; chunk->data[0] && index < chunk->num_elements; index++) {
    ((float*)chunk->data[1])[index] += (float)((const double*)chunk->data[0])[index];
  }
  OK(tc_delete_foreach_plan(seen->to_delete));
  seen->to_delete = NULL;
  return seen->status;
}

TEST(the_callers_kernel_sees_every_element_once) {
  tc_tensor_t ones = filled(tc_datatype_fp64, DIMS(100), 1), dense = counting(DIMS(100)), lone = counting(DIMS(5));
  tc_tensor_t addends = tensor_of(tc_datatype_fp64, DIMS(2, 2), (double[]){10, 20, 30, 40});
  tc_tensor_t base = counting(DIMS(8)), strided = view_of(base, DIMS(2, 2), LIST(2, 4), 0);
  tc_foreach_plan_t plan = plan_of(LISTS(TENSORS(ones, addends, NULL, NULL), TENSORS(dense, strided, lone, NULL)), 2);
  visits seen = {0};
  OK(tc_foreach_plan_run(plan, accumulate, &seen, 32, 0, NULL));
  CHECK(seen.num_elements == 109 && seen.longest <= 32 && seen.num_missing == 5);
  CHECK(HOLDS(base, 10, 1, 32, 3, 24, 5, 46, 7) && floats_of(dense)[0] == 1 && floats_of(dense)[99] == 100);
  REFUSED(tc_foreach_plan_copy(plan, 0, 1, 0, NULL), "lists[0][2]: a tensor handle is NULL");
  double total = 0;
  OK(tc_foreach_plan_norm(plan, tc_norm_one, 0, 0, NULL, &total, 0, NULL));
  CHECK(total == 200);

  REFUSED(tc_foreach_plan_run(plan, NULL, NULL, 0, 0, NULL), "kernel is NULL");
  seen = (visits){.status = tc_status_out_of_memory};
  FAILS(tc_foreach_plan_run(plan, accumulate, &seen, 0, 0, NULL), out_of_memory, "returned out_of_memory for entry 0");
  CHECK(seen.num_elements == 100);
  seen = (visits){.status = 77};
  FAILS(tc_foreach_plan_run(plan, accumulate, &seen, 0, 0, NULL), invalid_state, "status 77");
  seen = (visits){.status = tc_status_reallocation_required};
  FAILS(tc_foreach_plan_run(plan, accumulate, &seen, 0, 0, NULL), invalid_state, "returned reallocation_required");

  seen = (visits){.to_delete = plan};
  OK(tc_foreach_plan_run(plan, accumulate, &seen, 0, 0, NULL));
  CHECK(seen.num_elements == 109);
  DELETE(ones, dense, lone, addends, base, strided);
}
