// Makes a random valid call of any operator: its attributes, and arrays of any datatype, shape and strides.
// The same `state` gives the same call on every machine, since no expression makes two choices in an unspecified order.
#ifndef OPERATOR_TABLE_H
#define OPERATOR_TABLE_H

#include <math.h>

#include "choices.h"
#include "operator_names.h"

enum { MAX_RANK = 4, MAX_OPERANDS = 24, GAP = 0xa5 };

// It points into itself, so it stays where it was made.
typedef struct sample {
  tc_operator op;
  int64_t axes[MAX_RANK];
  tc_scalar params[2 * MAX_RANK + 1];
  size_t num_inputs, num_outputs;
  tc_array inputs[MAX_OPERANDS], outputs[3];
  // Those of the outputs come first.
  tc_layout layouts[3 + MAX_OPERANDS];
  // What `tc_infer_operator` gives.
  tc_datatype inferred[3];
} sample;

static inline size_t size_of(tc_datatype datatype) {
  size_t size = 0;
  OK(tc_get_element_size(datatype, &size));
  return size;
}

static inline int64_t count_of(const tc_array* array) {
  int64_t count = array->datatype != 0;
  for (size_t axis = 0; axis < array->num_dims; axis++) count *= array->dims[axis];
  return count;
}

// Element number `index`, in row-major order.
static inline unsigned char* element_at(const tc_array* array, size_t size, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = array->num_dims; axis-- > 0; index /= array->dims[axis]) {
    offset += index % array->dims[axis] * array->strides[axis];
  }
  return (unsigned char*)array->data + (size_t)offset * size;
}

// Valgrind's negated fused multiply-add gives -0 where processors give +0, so under it the sign of a
// zero depends on which form the compiler chose for a loop or its tail.
static inline bool are_excused_zeros(tc_datatype datatype, const unsigned char* a, const unsigned char* b) {
  if (datatype < tc_datatype_fp16 || !getenv("EXCUSE_SIGNS_OF_ZERO")) return false;
  size_t last = size_of(datatype) - 1;
  for (size_t byte = 0; byte <= last; byte++) {
    if ((a[byte] | b[byte]) & (byte == last ? 0x7f : 0xff)) return false;
  }
  return true;
}

// Both have strides.
static inline bool have_same_bits(const tc_array* a, const tc_array* b) {
  if (a->datatype != b->datatype || a->num_dims != b->num_dims) return false;
  if (a->num_dims && memcmp(a->dims, b->dims, a->num_dims * sizeof *a->dims)) return false;
  const size_t size = a->datatype ? size_of(a->datatype) : 0;
  for (int64_t index = 0, count = count_of(a); index < count; index++) {
    const unsigned char *x = element_at(a, size, index), *y = element_at(b, size, index);
    if (memcmp(x, y, size) && !are_excused_zeros(a->datatype, x, y)) return false;
  }
  return true;
}

static inline tc_datatype any_plain(void) { return below(3) ? 1 + below(tc_datatype_complex128) : tc_datatype_fp32; }
static inline tc_datatype any_float(void) { return below(2) ? tc_datatype_fp16 + below(4) : tc_datatype_fp32; }
static inline tc_datatype mostly(tc_datatype datatype) { return below(5) ? datatype : any_plain(); }

// Some have a long dim, and a few are large enough for a pool.
static inline tc_shape any_shape(size_t least_rank) {
  tc_shape shape = {least_rank + below(MAX_RANK + 1 - least_rank), {0}};
  int64_t count = 1;
  for (size_t axis = 0; axis < shape.num_dims; axis++) count *= shape.dims[axis] = below(40) ? 1 + below(5) : 0;
  if (!shape.num_dims || !count || below(3)) return shape;
  const int64_t factor = 1 + (below(24) ? below(80) : 70000 / count);
  shape.dims[below(shape.num_dims)] *= factor;
  return shape;
}

// A shape that broadcasts to this one.
static inline tc_shape part_of(tc_shape shape) {
  if (below(2)) return shape;
  tc_shape part = {below(shape.num_dims + 1), {0}};
  for (size_t axis = 0; axis < part.num_dims; axis++) {
    part.dims[axis] = below(3) ? shape.dims[shape.num_dims - part.num_dims + axis] : 1;
  }
  return part;
}

// Contiguous, or in any order with gaps. An input may also repeat its elements.
static inline tc_array new_array(tc_layout* layout, tc_datatype datatype, tc_shape shape, bool may_repeat) {
  const int style = below(4);
  size_t order[TC_MAX_DIMS] = {0}, size = 0;
  for (size_t axis = 0; axis < shape.num_dims; axis++) {
    const size_t other = style < 2 ? axis : (size_t)below(axis + 1);
    order[axis] = order[other];
    order[other] = axis;
  }
  *layout = (tc_layout){shape, {0}, 0};
  int64_t stride = 1;
  for (size_t place = shape.num_dims; place-- > 0;) {
    if (style == 3 && !below(3)) stride += 1 + below(2);
    if (style == 3 && may_repeat && !below(6)) continue;
    layout->strides[order[place]] = stride;
    stride *= shape.dims[order[place]] ? shape.dims[order[place]] : 1;
  }
  OK(tc_layout_storage_size(layout, datatype, &size));
  void* data = size ? memset(malloc(size), GAP, size) : NULL;
  return (tc_array){data, size, datatype, 0, shape.num_dims, layout->shape.dims, layout->strides};
}

// Its elements are `(least + below(range)) / divisor`. With a divisor, a few are special.
static inline void add_input_within(sample* it, tc_datatype datatype, tc_shape shape, int least, int range, int divisor) {
  static const double edges[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-40, 3e38, -1e10};
  const size_t position = it->num_inputs++;
  const tc_array array = it->inputs[position] = new_array(&it->layouts[3 + position], datatype, shape, true);
  const bool is_complex = datatype >= tc_datatype_complex64, has_edges = divisor > 1 && !below(4);
  const int64_t count = (int64_t)(array.size / size_of(datatype));
  const size_t num_parts = (size_t)count << is_complex;
  double* parts = malloc(num_parts * sizeof *parts + 1);
  for (size_t part = 0; part < num_parts; part++) {
    parts[part] = has_edges && !below(20) ? edges[below(8)] : (double)(least + below(range)) / divisor;
  }
  const tc_operator convert = {.struct_size = sizeof convert, .type = tc_operator_type_unary, .op = tc_unary_op_convert};
  const tc_array from = {parts, num_parts * sizeof *parts, is_complex ? tc_datatype_complex128 : tc_datatype_fp64, 0, 1, &count, NULL};
  OK(tc_run_operator(&convert, 1, &from, 1, &(tc_array){array.data, array.size, datatype, 0, 1, &count, NULL}, 0, NULL));
  free(parts);
}

static inline void add_input(sample* it, tc_datatype datatype, tc_shape shape) {
  if (datatype == tc_datatype_bool) add_input_within(it, datatype, shape, 0, 2, 1);
  else add_input_within(it, datatype, shape, -1500, 4001, 256);
}

static inline void add_optional(sample* it, tc_datatype datatype, tc_shape shape) {
  if (below(3)) add_input(it, datatype, shape);
  else it->num_inputs++;
}

static inline void add_indices(sample* it, tc_shape shape, int64_t dim) {
  const int least = it->op.flags & TC_FLAG_NEGATIVE_INDICES ? (int)-dim : 0;
  add_input_within(it, below(2) ? tc_datatype_int32 : tc_datatype_int64, shape, least, (int)dim - least, 1);
}

static inline void add_param(sample* it, tc_scalar param) { it->params[it->op.num_params++] = param; }

// Returns its position.
static inline size_t add_axis(sample* it, size_t rank, size_t axis) {
  it->axes[it->op.num_axes++] = (int64_t)axis - (below(2) ? 0 : rank ? (int64_t)rank : 1);
  return axis;
}

static inline size_t add_any_axis(sample* it, tc_shape shape) {
  return add_axis(it, shape.num_dims, shape.num_dims ? below(shape.num_dims) : 0);
}

static inline void add_some_axes(sample* it, tc_shape shape) {
  const size_t first = add_any_axis(it, shape);
  for (size_t axis = 0; axis < shape.num_dims; axis++) {
    if (axis != first && !below(3)) add_axis(it, shape.num_dims, axis);
  }
}

static inline tc_shape without_zeros(tc_shape shape) {
  for (size_t axis = 0; axis < shape.num_dims; axis++) shape.dims[axis] += !shape.dims[axis];
  return shape;
}

static inline void describe_index(sample* it, tc_datatype datatype) {
  const tc_shape shape = without_zeros(any_shape(1));
  const size_t axis = add_any_axis(it, shape), count = 1 + below(shape.num_dims - axis);
  tc_shape picked = {below(3), {0}}, result = {0};
  for (size_t place = 0; place < picked.num_dims; place++) picked.dims[place] = below(4);
  for (size_t place = 0; place < axis; place++) result.dims[result.num_dims++] = shape.dims[place];
  for (size_t place = 0; place < picked.num_dims; place++) result.dims[result.num_dims++] = picked.dims[place];
  for (size_t place = axis + count; place < shape.num_dims; place++) result.dims[result.num_dims++] = shape.dims[place];
  add_input(it, datatype, shape);
  if (it->op.type == tc_operator_type_index_put) add_input(it, datatype, part_of(result));
  for (size_t place = 0; place < count; place++) add_indices(it, place ? part_of(picked) : picked, shape.dims[axis + place]);
}

static inline void describe_gather(sample* it, tc_datatype datatype) {
  const tc_shape shape = without_zeros(any_shape(0));
  const size_t axis = add_any_axis(it, shape);
  tc_shape picked = shape;
  for (size_t place = 0; place < shape.num_dims; place++) picked.dims[place] += place == axis ? below(3) - 1 : -!below(4);
  add_input(it, datatype, shape);
  if (it->op.type == tc_operator_type_scatter) add_input(it, datatype, picked);
  add_indices(it, picked, shape.num_dims ? shape.dims[axis] : 1);
}

static inline void describe_pad(sample* it, tc_datatype datatype) {
  const tc_shape shape = without_zeros(any_shape(1));
  add_input(it, datatype, shape);
  add_some_axes(it, shape);
  for (size_t side = 0; side < 2 * it->op.num_axes; side++) {
    const int64_t axis = it->axes[side / 2], dim = shape.dims[axis < 0 ? axis + (int64_t)shape.num_dims : axis];
    const int64_t amount = dim > 4 && !below(4) ? -1 : below(it->op.op == tc_pad_op_reflect && dim < 3 ? (int)dim : 3);
    add_param(it, tc_scalar_int(amount));
  }
  if (it->op.op == tc_pad_op_constant && below(2)) add_param(it, tc_scalar_int(1));
}

static inline void describe_quantization(sample* it, tc_shape shape) {
  const tc_datatype narrowest = below(2) ? tc_datatype_uint8 : tc_datatype_int8, of_scale = any_float();
  const tc_datatype stored = narrowest + (below(2) ? 0 : below(3));
  const bool quantizes = it->op.type == tc_operator_type_quantize;
  add_input(it, quantizes ? any_float() : stored, shape);
  add_input_within(it, of_scale, part_of(shape), 1, 100, 256);
  if (below(3)) add_input_within(it, stored, part_of(shape), 0, 20, 1);
  it->outputs[0].datatype = quantizes ? stored : any_float();
  if (quantizes && below(2)) it->op.flags = TC_FLAG_RECIPROCAL_SCALE;
  if (quantizes && !below(3)) add_param(it, tc_scalar_int(1)), add_param(it, tc_scalar_int(100));
}

// Either of attention's caches, which is 0 or 1.
static inline void add_cache(sample* it, size_t which, tc_shape shape) {
  const bool is_quantized = !below(3);
  if (is_quantized) {
    const int64_t width = shape.dims[shape.num_dims - 1], blocks = width % 2 || below(2) ? 1 : 2;
    shape.dims[shape.num_dims - 1] = blocks, shape.dims[shape.num_dims++] = width / blocks;
  }
  it->num_inputs = 1 + which;
  if (!is_quantized) {
    add_input(it, tc_datatype_fp16 + below(3), shape);
    return;
  }
  add_input_within(it, tc_datatype_int8, shape, -128, 256, 1);
  shape.dims[shape.num_dims - 1] = 1;
  const tc_datatype of_scale = any_float(), of_zero_point = below(2) ? tc_datatype_int8 : tc_datatype_int32;
  it->num_inputs = 7 + which;
  add_input_within(it, of_scale, part_of(shape), 1, 8, 256);
  it->num_inputs = 9 + which;
  if (below(2)) add_input_within(it, of_zero_point, part_of(shape), -9, 19, 1);
}

static inline void describe_attention(sample* it) {
  const int64_t batch = below(12) ? 1 + below(2) : 0, key_heads = 1 + below(2), heads = key_heads * (1 + below(3));
  const int64_t queries = below(below(3) ? 4 : 24), rows = 1 + below(below(6) ? 9 : 400);
  const int64_t width = below(3) ? 1 + below(9) : 32 << below(2), value_width = below(2) ? width : 1 + below(20);
  const bool has_slots = !below(3);
  const int64_t keys = has_slots ? below(2 * (int)rows) : rows;
  add_input_within(it, tc_datatype_fp16 + below(3), (tc_shape){4, {batch, heads, queries, width}}, -200, 401, 256);
  add_cache(it, 0, below(2) ? (tc_shape){4, {batch, key_heads, rows, width}} : (tc_shape){3, {key_heads, rows, width}});
  add_cache(it, 1, (tc_shape){4, {below(2) ? batch : 1, key_heads, rows, value_width}});
  const tc_datatype of_mask = below(2) ? tc_datatype_bool : tc_datatype_fp16 + below(3);
  it->num_inputs = 3;
  if (below(2)) add_input(it, of_mask, part_of((tc_shape){4, {batch, heads, queries, keys}}));
  it->num_inputs = 4;
  if (!below(3)) add_indices(it, part_of((tc_shape){1, {batch}}), keys + 1);
  it->num_inputs = 5;
  if (!below(3)) add_input(it, tc_datatype_fp32, part_of((tc_shape){2, {batch, heads}}));
  it->num_inputs = 6;
  if (has_slots) add_indices(it, (tc_shape){2, {below(2) ? batch : 1, keys}}, rows);
  for (it->num_inputs = 11; !it->inputs[it->num_inputs - 1].datatype;) it->num_inputs--;
  const int num_params = below(4);
  if (num_params > 0) add_param(it, tc_scalar_float(0.3));
  if (num_params > 1) add_param(it, tc_scalar_int(4 * below(2)));
  if (num_params > 2) add_param(it, tc_scalar_int(below((int)rows)));
  it->op.flags = below(2) ? TC_FLAG_CAUSAL : 0;
  it->outputs[0].datatype = below(2) ? 0 : tc_datatype_fp16 + below(3);
}

// Sets the attributes and the inputs, and an output's datatype where it must be chosen.
static inline void describe(sample* it) {
  const tc_operator_type type = it->op.type;
  const uint32_t op = it->op.op;
  const tc_datatype datatype = any_plain();
  tc_shape shape = any_shape(type == tc_operator_type_concatenate);
  if (type >= tc_operator_type_index && type <= tc_operator_type_scatter) {
    const bool puts = type == tc_operator_type_index_put || type == tc_operator_type_scatter;
    it->op.flags = below(2) ? TC_FLAG_NEGATIVE_INDICES : 0;
    if (puts && below(2)) it->op.flags |= TC_FLAG_ACCUMULATE;
  }
  switch (type) {
    case tc_operator_type_unary:
      add_input(it, datatype, shape);
      for (size_t count = num_unary_params(op); it->op.num_params < count;) add_param(it, tc_scalar_int(1 + 2 * it->op.num_params));
      if (op == tc_unary_op_convert) it->outputs[0].datatype = any_plain();
      break;
    case tc_operator_type_where: add_input(it, tc_datatype_bool, part_of(shape));  // fall through
    case tc_operator_type_binary:
    case tc_operator_type_add_scaled:
      add_input(it, datatype, part_of(shape));
      if (type == tc_operator_type_binary && !below(3)) {
        add_param(it, below(2) ? tc_scalar_int(below(5)) : tc_scalar_float(0.75));
        break;
      }
      const tc_datatype other = mostly(datatype);
      add_input(it, other, part_of(shape));
      if (type == tc_operator_type_add_scaled) add_param(it, tc_scalar_int(3));
      break;
    case tc_operator_type_range_like:
      add_any_axis(it, shape);
      add_param(it, tc_scalar_int(below(5)));  // fall through
    case tc_operator_type_full_like:
      add_input(it, type == tc_operator_type_full_like || datatype != tc_datatype_bool ? datatype : tc_datatype_int64, shape);
      add_param(it, datatype >= tc_datatype_fp16 ? tc_scalar_float(0.3) : tc_scalar_int(count_of(it->inputs) < 100));
      break;
    case tc_operator_type_reduce:
      if (op >= tc_reduce_op_maximum && op <= tc_reduce_op_argmin) shape = without_zeros(shape);
      add_input(it, datatype, shape);
      if (below(5)) add_some_axes(it, shape);
      if (op == tc_reduce_op_variance) add_param(it, tc_scalar_int(below(2)));
      it->op.flags = below(2) ? TC_FLAG_KEEP_DIMS : 0;
      break;
    case tc_operator_type_cumulative_sum:
    case tc_operator_type_softmax:
    case tc_operator_type_log_softmax:
      add_input(it, type == tc_operator_type_cumulative_sum ? datatype : any_float(), shape);
      add_any_axis(it, shape);
      break;
    case tc_operator_type_layer_norm:
    case tc_operator_type_rms_norm:
      add_input(it, any_float(), shape);
      for (int count = below(2 + (type == tc_operator_type_layer_norm)); count > 0; count--) {
        const tc_datatype weight = any_float();
        add_optional(it, weight, part_of(shape));
      }
      add_some_axes(it, shape);
      add_param(it, tc_scalar_float(1e-5));
      if (type == tc_operator_type_layer_norm) it->num_outputs += below(3);
      break;
    case tc_operator_type_top_k: {
      add_input(it, datatype, shape);
      const size_t axis = add_any_axis(it, shape);
      if (below(3)) add_param(it, tc_scalar_int(below(1 + (shape.num_dims ? (int)shape.dims[axis] : 1))));
      it->op.flags = below(2) ? TC_FLAG_SMALLEST : 0;
      it->num_outputs += below(2);
      break;
    }
    case tc_operator_type_index:
    case tc_operator_type_index_put: describe_index(it, datatype); break;
    case tc_operator_type_gather:
    case tc_operator_type_scatter: describe_gather(it, datatype); break;
    case tc_operator_type_concatenate: {
      const size_t axis = add_any_axis(it, shape);
      for (int count = 1 + below(below(4) ? 3 : MAX_OPERANDS); count > 0; count--) {
        add_input(it, it->num_inputs == 1 ? mostly(datatype) : datatype, shape);
        shape.dims[axis] = below(3);
      }
      break;
    }
    case tc_operator_type_pad: describe_pad(it, datatype); break;
    case tc_operator_type_quantize:
    case tc_operator_type_dequantize: describe_quantization(it, shape); break;
    case tc_operator_type_attention: describe_attention(it); break;
    default: CHECK(!"describe() knows every type of operator");
  }
}

static inline void free_sample(sample* it) {
  for (size_t index = 0; index < it->num_inputs; index++) free(it->inputs[index].data);
  for (size_t index = 0; index < it->num_outputs; index++) free(it->outputs[index].data);
}

// The outputs hold GAP. Datatypes for which the operator has no meaning are drawn again.
static inline void make_sample(sample* it, tc_operator_type type, uint32_t op) {
  tc_shape shapes[3];
  for (int attempt = 0;; attempt++) {
    *it = (sample){.op = {sizeof it->op, type, op, 0, it->axes, 0, it->params, 0, 0}, .num_outputs = 1};
    describe(it);
    const tc_status status = tc_infer_operator(&it->op, it->num_inputs, it->inputs, it->num_outputs, it->inferred, shapes);
    if (status == tc_status_success) break;
    free_sample(it);
    if (status == tc_status_unsupported_parameter && attempt < 1000) continue;
    printf("no sample of type %u, op %u: %s\n", type, op, tc_get_last_error());
    exit(EXIT_FAILURE);
  }
  // Any output but the last may be absent, if the type allows it.
  for (size_t index = 0; index < it->num_outputs; index++) {
    if (index + 1 < it->num_outputs && (index > 0 || type == tc_operator_type_top_k) && !below(3)) continue;
    tc_datatype datatype = it->outputs[index].datatype ? it->outputs[index].datatype : it->inferred[index];
    const bool may_cast = index == 0 && type != tc_operator_type_quantize && type != tc_operator_type_attention && datatype < tc_datatype_complex64;
    if (may_cast && !below(6)) datatype = any_float();
    it->outputs[index] = new_array(&it->layouts[index], datatype, shapes[index], false);
  }
}

static inline tc_status run_sample(const sample* it, tc_threadpool_t pool) {
  return tc_run_operator(&it->op, it->num_inputs, it->inputs, it->num_outputs, it->outputs, 0, pool);
}

#endif
