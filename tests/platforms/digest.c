// Prints a digest of each operator's results on fixed inputs, which must be the same on every platform.
// With a type and an op as arguments, it prints that operator's samples one by one.
#define FUZZING
#include "operator_table.h"

enum { NUM_SAMPLES = 150 };

static bool is_complex(tc_datatype datatype) { return datatype >= tc_datatype_complex64; }

static bool has_magnitude_from(const tc_array* array, double least) {
  const tc_operator convert = {.struct_size = sizeof convert, .type = tc_operator_type_unary, .op = tc_unary_op_convert};
  const size_t count = (size_t)count_of(array);
  double* values = malloc(count * sizeof *values + 1);
  const tc_array wide = {values, count * sizeof *values, tc_datatype_fp64, 0, array->num_dims, array->dims, NULL};
  OK(tc_run_operator(&convert, 1, array, 1, &wide, 0, NULL));
  bool found = false;
  for (size_t index = 0; index < count; index++) found |= fabs(values[index]) >= least;
  free(values);
  return found;
}

// The exceptions of docs/operators.md, "The same bits everywhere".
static bool is_left_to_the_c_library(const sample* it) {
  const uint32_t op = it->op.op;
  const tc_datatype input = it->inputs[0].datatype, result = it->inferred[0];
  if (it->op.type == tc_operator_type_binary) return op == tc_binary_op_pow && is_complex(result);
  if (it->op.type != tc_operator_type_unary) return false;
  if (is_complex(input)) {
    return op != tc_unary_op_convert && op != tc_unary_op_negate && op != tc_unary_op_square && op != tc_unary_op_reciprocal &&
           op != tc_unary_op_abs && result != tc_datatype_bool;
  }
  return (op == tc_unary_op_sine || op == tc_unary_op_cosine) && input == tc_datatype_fp64 && has_magnitude_from(it->inputs, 1 << 30);
}

// FNV-1a, of the gaps too, with each number's bytes from the lowest up.
static uint64_t digest_of(const sample* it, uint64_t digest) {
  for (size_t index = 0; index < it->num_outputs; index++) {
    const unsigned char* bytes = it->outputs[index].data;
    const tc_datatype datatype = it->outputs[index].datatype;
    const bool is_reversed = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ && bytes != NULL;
    const size_t flip = is_reversed ? size_of(datatype) / (1 + is_complex(datatype)) - 1 : 0;
    for (size_t byte = 0; byte < it->outputs[index].size; byte++) digest = (digest ^ bytes[byte ^ flip]) * UINT64_C(0x100000001B3);
  }
  return digest;
}

int main(int argc, char** argv) {
  FOR_EACH_OPERATOR(type, op) {
    if (argc == 3 && (type != (uint32_t)atoi(argv[1]) || op != (uint32_t)atoi(argv[2]))) continue;
    uint64_t digest = 1;
    int num_counted = 0;
    for (int number = 0; number < NUM_SAMPLES; number++) {
      sample it;
      state = (type * 100 + op) * 1000 + number;
      make_sample(&it, type, op);
      if (!is_left_to_the_c_library(&it)) {
        OK(run_sample(&it, NULL));
        digest = digest_of(&it, digest);
        num_counted++;
        if (argc == 3) {
          printf("sample %d, datatypes %u and %u to %u: %016llx\n", number, it.inputs[0].datatype, it.inputs[1].datatype,
                 it.outputs[0].datatype, (unsigned long long)digest_of(&it, 1));
        }
      }
      free_sample(&it);
    }
    printf("type %u, op %u, %d samples: %016llx\n", type, op, num_counted, (unsigned long long)digest);
  }
  return num_failed_checks != 0;
}
