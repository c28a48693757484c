// Any operator in every way of calling it, and then with one field or index made arbitrary.
#include "../ctests/operator_ways.h"

#include "fuzz.h"

// No change gives an array more room than it has, or a count more items.
static void spoil(sample* it) {
  tc_array* array = below(2) ? &it->inputs[below(it->num_inputs)] : &it->outputs[below(it->num_outputs)];
  tc_layout* layout = &it->layouts[below(3 + it->num_inputs)];
  const int choice = below(11), axis = below(MAX_RANK);
  next_input = choices;
  const int64_t number = (int64_t)next_integer();
  choices = next_input;
  switch (choice) {
    case 0: it->op.type = (uint32_t)number; break;
    case 1: it->op.op = (uint32_t)number; break;
    case 2: it->op.flags ^= 1u << below(16); break;
    case 3: it->axes[axis] = number; break;
    case 4: it->params[below(9)] = below(2) ? tc_scalar_int(number) : tc_scalar_float((double)number); break;
    case 5: it->op.num_axes = below(MAX_RANK + 1), it->op.num_params = below(10); break;
    case 6: array->datatype = below(19); break;
    case 7: array->num_dims = below(MAX_RANK + 1); break;
    // A large dim with a stride of 0 would be a valid call that takes years.
    case 8: layout->shape.dims[axis] = number > 64 && number < (1ll << 62) ? number % 64 : number; break;
    case 9: layout->strides[axis] = number; break;
    default:
      if (array->size >= sizeof number) memcpy(array->data, &number, sizeof number);
  }
}

static void try_input(void) {
  state = next_byte();
  choices = next_input;
  end_of_choices = end_of_input;
  const tc_operator_type type = 1 + below(last_type());
  sample it;
  make_sample(&it, type, last_op(type) ? 1 + below(last_op(type)) : 0);
  OK(run_sample(&it, NULL));
  try_every_way(&it, NULL);
  for (int count = 1 + below(3); count > 0; count--) spoil(&it);
  bool is_small = true;
  for (size_t index = 0; index < it.num_inputs; index++) {
    for (size_t axis = 0; axis < it.inputs[index].num_dims && it.inputs[index].dims; axis++) {
      is_small &= it.inputs[index].dims[axis] < 1 << 20 || it.inputs[index].strides[axis] != 0;
    }
  }
  tc_array outputs[3];
  copy_outputs(&it, outputs);
  const tc_status status = is_small ? tc_run_operator(&it.op, it.num_inputs, it.inputs, it.num_outputs, outputs, 0, NULL) : 0;
  CHECK(status != tc_status_internal_error);
  for (size_t index = 0; index < it.num_outputs; index++) {
    CHECK(status == tc_status_success || is_untouched(&outputs[index]));
    free(outputs[index].data);
  }
  free_sample(&it);
}
