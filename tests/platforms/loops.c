// Prints, for every elementwise operator and datatype, a digest of its results on arbitrary bits, and the floating-point
// exceptions that it raises on harmless numbers. The lengths reach each unrolled loop and each tail.
#define FUZZING
#include <fenv.h>

#include "operator_table.h"

enum { MAX_LENGTH = 1100, ROOM = 16 * MAX_LENGTH };

// Two inputs of each kind, in the datatype at hand.
static _Alignas(64) unsigned char arbitrary[2][ROOM], harmless[2][ROOM], results[ROOM];

static void fill_inputs(tc_datatype datatype) {
  static double numbers[MAX_LENGTH];
  const tc_operator convert = {.struct_size = sizeof convert, .type = tc_operator_type_unary, .op = tc_unary_op_convert};
  const int64_t count = MAX_LENGTH;
  const size_t size = size_of(datatype);
  const tc_array from = {numbers, sizeof numbers, tc_datatype_fp64, 0, 1, &count, NULL};
  for (int input = 0; input < 2; input++) {
    for (int index = 0; index < MAX_LENGTH; index++) numbers[index] = 1 + below(256) / 128.0;
    OK(tc_run_operator(&convert, 1, &from, 1, &(tc_array){harmless[input], ROOM, datatype, 0, 1, &count, NULL}, 0, NULL));
    static const double edges[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, -1, 1e-40, 3e38};
    for (int index = 0; index < MAX_LENGTH; index++) numbers[index] = below(8) ? (below(8001) - 4000) / 64.0 : edges[below(9)];
    OK(tc_run_operator(&convert, 1, &from, 1, &(tc_array){arbitrary[input], ROOM, datatype, 0, 1, &count, NULL}, 0, NULL));
    for (size_t index = 0; index < MAX_LENGTH && datatype != tc_datatype_bool; index += 1 + below(3)) {
      for (size_t byte = 0; byte < size; byte++) arbitrary[input][index * size + byte] = (unsigned char)below(256);
    }
  }
}

// `repeated` is the input whose stride is 0, or 2 for neither.
static void run(const tc_operator* op, unsigned char (*data)[ROOM], tc_datatype from, tc_datatype to, int64_t length,
                int repeated) {
  const int64_t strides[] = {repeated != 0, repeated != 1};
  const tc_array inputs[] = {{data[0], ROOM, from, 0, 1, &length, &strides[0]}, {data[1], ROOM, from, 0, 1, &length, &strides[1]}};
  const tc_array output = {results, ROOM, to, 0, 1, &length, NULL};
  OK(tc_run_operator(op, 1 + (op->type == tc_operator_type_binary), inputs, 1, &output, 0, NULL));
}

static void print_digest(const tc_operator* op, tc_datatype from, tc_datatype to) {
  static const int64_t lengths[] = {1, 3, 4, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 127, 129, 255, 259, 513, MAX_LENGTH};
  const size_t size = size_of(to);
  uint64_t digest = 1;
  int raised = 0;
  for (int repeated = op->type == tc_operator_type_binary ? 0 : 2; repeated <= 2; repeated++) {
    for (size_t index = 0; index < sizeof lengths / sizeof *lengths; index++) {
      // One element more, which must stay as it is.
      const size_t watched = (size_t)(lengths[index] + (lengths[index] < MAX_LENGTH)) * size;
      memset(results, GAP, watched);
      run(op, arbitrary, from, to, lengths[index], repeated);
      for (size_t byte = 0; byte < watched; byte++) digest = (digest ^ results[byte]) * UINT64_C(0x100000001B3);
      feclearexcept(FE_ALL_EXCEPT);
      run(op, harmless, from, to, lengths[index], repeated);
      raised |= fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    }
  }
  printf("type %u, op %u, datatype %u to %u: %016llx, raises %#x\n", op->type, op->op, from, to, (unsigned long long)digest, raised);
}

int main(void) {
  const tc_scalar params[] = {tc_scalar_int(1), tc_scalar_int(3)};
  for (tc_datatype from = 1; from <= tc_datatype_complex128; from++) {
    fill_inputs(from);
    FOR_EACH_OPERATOR(type, op) {
      if (type != tc_operator_type_unary && type != tc_operator_type_binary) continue;
      const bool is_unary = type == tc_operator_type_unary;
      const tc_operator tried = {sizeof tried, type, op, 0, NULL, is_unary ? num_unary_params(op) : 0, params, 0, 0};
      const tc_array inputs[] = {{.datatype = from}, {.datatype = from}};
      tc_datatype to = 0;
      if (is_unary && op == tc_unary_op_convert) {
        while (++to <= tc_datatype_complex128) print_digest(&tried, from, to);
      } else if (tc_infer_operator(&tried, is_unary ? 1 : 2, inputs, 1, &to, NULL) == tc_status_success) {
        print_digest(&tried, from, to);
      }
    }
  }
  return num_failed_checks != 0;
}
