// What `tc_run_operator` and its kin refuse, and what they do with odd arrays.
#define _GNU_SOURCE
#include "arrays.h"
#include "operator_table.h"

#define ADD OPERATOR(binary, .op = tc_binary_op_add)

static float x[6] = {1, 2, 3, 4, 5, 6}, y[6];

static tc_status add_into(tc_array b, tc_array output) {
  memset(y, 0, sizeof y);
  const tc_status status = tc_run_operator(ADD, ARRAYS(ARRAY(x, fp32, 2, 3), b), 1, &output, 0, NULL);
  CHECK(status == tc_status_success || HOLDS(y, float, 0, 0, 0, 0, 0, 0));
  return status;
}

#define WITH(array, field, value) (changed = array, changed.field = value, changed)

TEST(an_array_is_checked_as_a_tensor_is) {
  const tc_array b = ARRAY(x, fp32, 2, 3), output = ARRAY(y, fp32, 2, 3);
  tc_array changed;
  OK(add_into(b, output));
  CHECK(HOLDS(y, float, 2, 4, 6, 8, 10, 12));
  REFUSED(add_into(WITH(b, size, 23), output),
          "inputs[1]: shape [2, 3] of fp32 with strides (3, 1) needs 24 bytes, but the array's `size` is 23");
  REFUSED(add_into(b, WITH(output, size, 23)), "outputs[0]: shape [2, 3]");
  REFUSED(add_into(WITH(b, strides, LIST(4, 1)), output), "needs 28 bytes");
  REFUSED(add_into(WITH(b, data, (char*)x + 2), output), "inputs[1]: data at");
  REFUSED(add_into(b, WITH(output, data, NULL)), "outputs[0]: data is NULL");
  REFUSED(add_into(b, WITH(output, data, (void*)(UINTPTR_MAX - 15))), "pass the end of the address space");
  REFUSED(add_into(WITH(b, dims, NULL), output), "inputs[1]: dims is NULL");
  REFUSED(add_into(WITH(b, dims, LIST(2, -3)), output), "[2, -3] has a negative dim");
  REFUSED(add_into(WITH(b, dims, LIST(1ll << 32, 1ll << 32)), output), "passes PTRDIFF_MAX");
  REFUSED(add_into(WITH(b, strides, LIST(INT64_MAX, 1)), output), "reach past PTRDIFF_MAX");
  REFUSED(add_into(b, WITH(output, strides, LIST(1, 1))), "outputs[0]: the output, of shape [2, 3] and strides (1, 1), may overlap");
  REFUSED(add_into(b, WITH(output, dims, LIST(3, 2))), "outputs[0]: it has shape [3, 2], but the result has [2, 3]");
  REFUSED(add_into(WITH(b, dims, LIST(3, 2)), output), "[2, 3] and [3, 2] do not broadcast");
  REFUSED(add_into(WITH(b, datatype, 0), output), "inputs[1]: 0 is not a tc_datatype");
  REFUSED(add_into(WITH(b, datatype, tc_datatype_qdint8), output), "inputs[1]: qdint8");
  REFUSED(add_into(b, WITH(output, datatype, tc_datatype_int32)), "fp32 cannot be stored in an output of int32");
  REFUSED(add_into((tc_array){0}, output), "binary needs inputs[1], which is absent");
  REFUSED(add_into(b, (tc_array){0}), "binary needs outputs[0], which is absent");
  FAILS(add_into(WITH(b, reserved, 7), output), unsupported_parameter, "inputs[1]: the field `reserved` is 7");
  FAILS(add_into(WITH(b, num_dims, 17), output), unsupported_parameter, "inputs[1]: 17 dims");
  FAILS(add_into(WITH(b, strides, LIST(-3, 1)), output), unsupported_parameter, "(-3, 1) has a negative stride");
}

TEST(an_array_without_elements_needs_no_data_whatever_its_size) {
  const tc_array empty = {NULL, 48, tc_datatype_fp32, 0, DIMS(0, 3), NULL}, strided = {NULL, 48, tc_datatype_fp32, 0, DIMS(0, 3), LIST(6, 2)};
  OK(tc_run_operator(ADD, ARRAYS(empty, strided), 1, &empty, 0, NULL));
  OK(tc_run_operator(OPERATOR(softmax, AXIS(1)), 1, &empty, 1, &strided, 0, NULL));
  OK(tc_run_operator(OPERATOR(concatenate, AXIS(0)), ARRAYS(empty, ARRAY(x, fp32, 2, 3)), 1, &ARRAY(y, fp32, 2, 3), 0, NULL));
  CHECK(HOLDS(y, float, 1, 2, 3, 4, 5, 6));
}

TEST(a_flag_in_the_wrong_place_is_named) {
  const tc_array input = ARRAY(x, fp32, 6), output = ARRAY(y, fp32, 1);
  REFUSED(tc_run_operator(OPERATOR(reduce, .op = tc_reduce_op_sum), 1, &input, 1, &output, TC_FLAG_KEEP_DIMS, NULL),
          "TC_FLAG_KEEP_DIMS = 0x400, which this function does not take: put it in the field `flags` of the tc_operator");
  REFUSED(tc_run_operator(OPERATOR(reduce, .op = tc_reduce_op_sum, .flags = TC_FLAG_STRICT_OUTPUT | TC_FLAG_SMALLEST), 1, &input, 1,
                          &output, 0, NULL),
          "TC_FLAG_STRICT_OUTPUT | TC_FLAG_SMALLEST = 0x2008, which reduce does not take");
  REFUSED(tc_run_operator(ADD, 1, &input, 1, &output, TC_FLAG_NO_FUSION | 1u << 31, NULL), "TC_FLAG_NO_FUSION | 0x80000000, which");
}

static tc_status run_on(const tc_operator* op, size_t num_inputs, size_t num_outputs) {
  const tc_array input = ARRAY(x, fp32, 6), output = ARRAY(y, fp32, 6);
  return tc_run_operator(op, num_inputs, (tc_array[]){input, input, input}, num_outputs, (tc_array[]){output, output}, 0, NULL);
}

TEST(a_field_that_the_type_does_not_read_must_be_zero) {
  REFUSED(run_on(NULL, 2, 1), "op is NULL");
  REFUSED(run_on(&(tc_operator){.struct_size = sizeof(tc_operator)}, 2, 1), "0 is not a tc_operator_type");
  REFUSED(run_on(OPERATOR(binary, .op = 999), 2, 1), "999 is not a tc_binary_op");
  REFUSED(run_on(ADD, 3, 1), "binary takes 1 to 2 inputs, but got 3");
  REFUSED(run_on(ADD, 2, 2), "binary takes 1 outputs, but got 2");
  REFUSED(run_on(ADD, 1, 1), "binary with one input takes 1 params, but got 0");
  REFUSED(run_on(OPERATOR(binary, .op = 1, PARAM(tc_scalar_int(1))), 2, 1), "two inputs takes 0 params, but got 1");
  REFUSED(run_on(OPERATOR(binary, .op = 1, AXIS(0)), 2, 1), "binary takes 0 axes, but got 1");
  REFUSED(run_on(OPERATOR(binary, .op = 1, .flags = TC_FLAG_KEEP_DIMS), 2, 1), "0x400, which binary does not take");
  REFUSED(run_on(OPERATOR(add_scaled, .op = 1, PARAM(tc_scalar_int(1))), 2, 1), "`op` is 1, but must be 0 for add_scaled");
  REFUSED(run_on(OPERATOR(concatenate, AXIS(1)), 1, 1), "axis 1 is out of range for 1 dims");
  FAILS(run_on(OPERATOR(where, .op = 0), 3, 1), unsupported_parameter, "the condition of where has no meaning for fp32");
  FAILS(run_on(OPERATOR(binary, .op = 1, .reserved = 1), 2, 1), unsupported_parameter, "`reserved` is 1");
}

static void check_blame(const char* operand, const tc_operator* op, size_t num_inputs, const tc_array* inputs,
                        size_t num_outputs, const tc_array* outputs) {
  CHECK(tc_run_operator(op, num_inputs, inputs, num_outputs, outputs, 0, NULL) && strstr(tc_get_last_error(), operand));
  if (operand[0] == 'i') CHECK(tc_infer_operator(op, num_inputs, inputs, 1, NULL, NULL) && strstr(tc_get_last_error(), operand));
  tc_tensor_t tensors[32];
  for (size_t index = 0; index < num_inputs + num_outputs; index++) {
    const tc_array* array = index < num_inputs ? &inputs[index] : &outputs[index - num_inputs];
    tensors[index] = new_tensor(array->datatype, array->num_dims, array->dims);
  }
  CHECK(tc_apply_operator(op, num_inputs, tensors, num_outputs, tensors + num_inputs, 0, NULL) && strstr(tc_get_last_error(), operand));
  for (size_t index = 0; index < num_inputs + num_outputs; index++) OK(tc_delete_tensor(tensors[index]));
}

TEST(a_message_names_the_operand_that_does_not_suit_the_others) {
  static int64_t room[4][3];
  const tc_array two = ARRAY(room[0], fp32, 2), three = ARRAY(room[0], fp32, 3), square = ARRAY(room[0], fp32, 2, 2);
  const tc_array mask = ARRAY(room[0], bool, 2), bytes = ARRAY(room[0], int8, 2), words = ARRAY(room[0], uint16, 2);
  const tc_array at = ARRAY(room[0], int64, 2), more = ARRAY(room[0], int64, 3), output = ARRAY(room[1], fp32, 2);
  const tc_operator *where = OPERATOR(where, .op = 0), *dequantize = OPERATOR(dequantize, .op = 0), *join = OPERATOR(concatenate, AXIS(0));
  check_blame("inputs[1]: shapes [2] and [3]", ADD, ARRAYS(two, three), 1, &output);
  check_blame("inputs[1]: int8 and uint16", ADD, ARRAYS(bytes, words), 1, &output);
  check_blame("inputs[0]: the condition", where, ARRAYS(two, two, two), 1, &output);
  check_blame("inputs[1]: shapes", where, ARRAYS(mask, three, two), 1, &output);
  check_blame("inputs[2]: shapes", where, ARRAYS(mask, two, three), 1, &output);
  check_blame("inputs[2]: int8 and uint16", where, ARRAYS(mask, bytes, words), 1, &output);
  check_blame("inputs[2]: shapes [2] and [3]", OPERATOR(index, AXIS(0)), ARRAYS(square, at, more), 1, &output);
  check_blame("inputs[1]: the values", OPERATOR(index_put, AXIS(0)), ARRAYS(two, bytes, at), 1, &output);
  check_blame("inputs[1]: indices", OPERATOR(gather, AXIS(0)), ARRAYS(square, at), 1, &output);
  check_blame("inputs[2]: indices", OPERATOR(scatter, AXIS(0)), ARRAYS(two, two, more), 1, &output);
  check_blame("inputs[0]: dequantize", dequantize, ARRAYS(two, two), 1, &output);
  check_blame("inputs[1]: the shape of the scale", dequantize, ARRAYS(bytes, three, more), 1, &output);
  check_blame("inputs[2]: the shape of the zero point", dequantize, ARRAYS(bytes, two, more), 1, &output);
  check_blame("outputs[0]: the output", OPERATOR(quantize, .op = 0), ARRAYS(two, two), 1, &output);
  check_blame("outputs[0]: a result", OPERATOR(top_k, AXIS(0)), 1, &two, ARRAYS(ARRAY(room[1], int32, 2)));
  check_blame("outputs[2]: a result", OPERATOR(layer_norm, AXIS(0), PARAM(tc_scalar_int(1))), 1, &two,
              ARRAYS(output, ARRAY(room[2], fp32, 1), ARRAY(room[3], int32, 1)));
  check_blame("inputs[2]: int8 and uint16", join, ARRAYS(bytes, bytes, words), 1, &output);
  check_blame("inputs[2]: shapes [2] and [2, 2]", join, ARRAYS(ARRAY(room[0], fp32, 0), two, square), 1, &output);
  tc_array many[25];
  for (size_t index = 0; index < 25; index++) many[index] = index == 23 ? square : two;
  check_blame("inputs[23]: shapes", join, 25, many, 1, &output);
}

TEST(outputs_may_not_overlap_one_another) {
  const tc_operator* norm = OPERATOR(layer_norm, AXIS(1), PARAM(tc_scalar_float(0)));
  float statistics[4];
  const tc_array input = ARRAY(x, fp32, 2, 3), output = ARRAY(y, fp32, 2, 3);
  tc_array mean = ARRAY(statistics, fp32, 2, 1), deviation = mean;
  REFUSED(tc_run_operator(norm, 1, &input, ARRAYS(output, mean, deviation), 0, NULL), "outputs[2]: it overlaps outputs[1]");
  // These two take turns.
  mean.strides = deviation.strides = LIST(2, 1);
  deviation.data = statistics + 1;
  deviation.size -= sizeof(float);
  OK(tc_run_operator(norm, 1, &input, ARRAYS(output, mean, deviation), 0, NULL));
  CHECK(statistics[0] == 2 && statistics[2] == 5);

  tc_tensor_t a = counting(DIMS(2, 3)), b = new_tensor(tc_datatype_fp32, DIMS(0)), c = new_tensor(tc_datatype_fp32, DIMS(0));
  tc_tensor_t view = view_of(c, DIMS(0), LIST(1), 0), fixed = tensor_with((tc_tensor_options){.flags = TC_FLAG_FIXED_STORAGE}, DIMS(0));
  REFUSED(tc_apply_operator(norm, 1, &a, 3, (tc_tensor_t[]){b, c, c}, 0, NULL), "outputs[2]: it overlaps outputs[1]");
  REFUSED(tc_apply_operator(norm, 1, &a, 3, (tc_tensor_t[]){b, c, view}, 0, NULL), "outputs[2]: it overlaps outputs[1]");
  FAILS(tc_apply_operator(norm, 1, &a, 3, (tc_tensor_t[]){b, c, fixed}, 0, NULL), invalid_state, "outputs[2]");
  CHECK(HAS_SHAPE(b, 0) && HAS_SHAPE(c, 0) && info_of(b).storage_size == 0);
  DELETE(a, b, c, view, fixed);
  REFUSED(tc_apply_operator(norm, 1, &a, 1, &(tc_tensor_t){NULL}, 0, NULL), "inputs[0]");
}

TEST(logical_operands_need_no_common_datatype) {
  uint16_t words[] = {0, 256, 0, 65535};
  int8_t bytes[] = {0, 0, -1, -128};
  uint8_t truths[4];
  const uint8_t expected[][4] = {{0, 0, 0, 1}, {0, 1, 1, 1}, {0, 1, 1, 0}};
  for (uint32_t index = 0; index < 3; index++) {
    OK(tc_run_operator(OPERATOR(binary, .op = tc_binary_op_logical_and + index), ARRAYS(ARRAY(words, uint16, 4), ARRAY(bytes, int8, 4)),
                       ARRAYS(ARRAY(truths, bool, 4)), 0, NULL));
    CHECK(!memcmp(truths, expected[index], sizeof truths));
  }
}

TEST(inference_looks_at_no_memory) {
  const tc_array half = {(void*)1, SIZE_MAX, tc_datatype_fp16, 0, DIMS(4, 1), (const int64_t*)1};
  const tc_array row = {.datatype = tc_datatype_fp32, .num_dims = 1, .dims = LIST(3)}, scalar = {.datatype = tc_datatype_fp64};
  tc_datatype datatype;
  tc_shape shape;
  OK(tc_infer_operator(ADD, ARRAYS(half, row), 1, &datatype, &shape));
  CHECK(datatype == tc_datatype_fp32 && shape_is(shape, DIMS(4, 3)));
  OK(tc_infer_operator(ADD, ARRAYS(half, scalar), 1, &datatype, NULL));
  CHECK(datatype == tc_datatype_fp16);
  OK(tc_infer_operator(OPERATOR(binary, .op = tc_binary_op_less), ARRAYS(half, row), 1, &datatype, NULL));
  CHECK(datatype == tc_datatype_bool);
  OK(tc_infer_operator(OPERATOR(unary, .op = tc_unary_op_convert), 1, &half, 1, &datatype, NULL));
  OK(tc_infer_operator(OPERATOR(full_like, PARAM(tc_scalar_float(1e300))), 1, &half, 1, NULL, &shape));
  CHECK(datatype == tc_datatype_fp16);
  OK(tc_run_operator(OPERATOR(full_like, PARAM(tc_scalar_int(7))), 1, &row, 1, &ARRAY(y, fp32, 3), 0, NULL));
  CHECK(HOLDS(y, float, 7, 7, 7));
}

TEST(concatenation_promotes_and_passes_over_placeholders) {
  int8_t bytes[] = {-1, -2};
  const tc_array nothing = {.datatype = tc_datatype_fp32, .num_dims = 1, .dims = LIST(0)};
  OK(tc_run_operator(OPERATOR(concatenate, AXIS(-1)), ARRAYS(nothing, ARRAY(x, fp32, 2, 2), ARRAY(bytes, int8, 2, 1)), 1,
                     &ARRAY(y, fp32, 2, 3), 0, NULL));
  CHECK(HOLDS(y, float, 1, 2, -1, 3, 4, -2));
  const tc_array scalar = {x + 4, 4, tc_datatype_fp32, 0, 0, NULL, NULL};
  OK(tc_run_operator(OPERATOR(concatenate, AXIS(0)), ARRAYS(scalar, ARRAY(bytes, int8, 2)), 1, &ARRAY(y, fp32, 3), 0, NULL));
  CHECK(HOLDS(y, float, 5, -1, -2));
}

TEST(descriptions_may_lie_in_the_output) {
  enum { MANY = 40 };
  int64_t numbers[MANY] = {MANY / 2, 2}, huge[] = {INT64_MAX, INT64_MAX};
  const tc_array output = {numbers, sizeof numbers, tc_datatype_int64, 0, 2, numbers, NULL}, row = ARRAY(huge, int64, 2);
  OK(tc_run_operator(OPERATOR(binary, .op = tc_binary_op_maximum), ARRAYS(output, row), 1, &output, 0, NULL));
  CHECK(numbers[0] == INT64_MAX && numbers[MANY - 1] == INT64_MAX);
  for (size_t count = 2; count <= MANY; count += MANY - 2) {
    tc_array inputs[MANY];
    numbers[0] = 1;
    numbers[count - 1] = count == 2 ? 1 : 0;
    for (size_t index = 0; index < count; index++) inputs[index] = (tc_array){huge, 8, tc_datatype_int64, 0, 1, numbers, NULL};
    OK(tc_run_operator(OPERATOR(concatenate, AXIS(0)), count, inputs, 1, &ARRAY(numbers, int64, (int64_t)count), 0, NULL));
    CHECK(numbers[0] == INT64_MAX && numbers[count - 1] == INT64_MAX);
  }
}

TEST(handles_may_lie_in_an_output_that_moves) {
  tc_tensor_t a = counting(DIMS(1 << 20)), output = new_tensor(tc_datatype_fp32, DIMS(1 << 19));
  tc_tensor_t* handles = info_of(output).data;
  handles[0] = handles[1] = a;
  handles[2] = output;
  OK(tc_apply_operator(ADD, 2, handles, 1, handles + 2, 0, NULL));
  CHECK(STARTS_WITH(output, float, 0, 2, 4, 6, 8, 10));
  DELETE(a, output);
}

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

// Taking a lock is a write. A call without handles could find one only in the library's own variables.
static uintptr_t variables, variables_end;
static volatile sig_atomic_t num_writes;

static int find_variables(struct dl_phdr_info* object, size_t size, void* context) {
  (void)size, (void)context;
  for (int index = 0; index < object->dlpi_phnum && strstr(object->dlpi_name, "libtensorcore"); index++) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[index];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
    variables = (object->dlpi_addr + segment->p_vaddr) & -(uintptr_t)sysconf(_SC_PAGESIZE);
    variables_end = object->dlpi_addr + segment->p_vaddr + segment->p_memsz;
  }
  return 0;
}

static void protect(int access) { CHECK(!mprotect((void*)variables, variables_end - variables, access)); }

static void count_write(int number) {
  (void)number;
  num_writes++;
  protect(PROT_READ | PROT_WRITE);
}

TEST(a_call_on_arrays_takes_no_lock) {
  dl_iterate_phdr(find_variables, NULL);
  if (!variables || getenv("EXCUSE_SIGNS_OF_ZERO")) SKIP("the library's variables cannot be protected here");
  signal(SIGSEGV, count_write);
  FOR_EACH_OPERATOR(type, op) {
    sample it;
    make_sample(&it, type, op);
    OK(run_sample(&it, NULL));  // A first use may note which instructions the processor has.
    protect(PROT_READ);
    const tc_status status = run_sample(&it, NULL);
    protect(PROT_READ | PROT_WRITE);
    OK(status);
    free_sample(&it);
  }
  CHECK(num_writes == 0);
  // This one does take a lock.
  protect(PROT_READ);
  OK(tc_set_log_callback(NULL, NULL));
  CHECK(num_writes == 1);
  signal(SIGSEGV, SIG_DFL);
}
#else
TEST(a_call_on_arrays_takes_no_lock) { SKIP("the library's variables cannot be protected here"); }
#endif
