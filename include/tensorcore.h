// tensorcore: shapes, storage, operators and memory planning for C and C++ tensor runtimes.
// SPDX-License-Identifier: MIT OR Apache-2.0
// Generated from src/abi and src/ffi by tools/generate-header.
//
// Conventions
//  - A call that fails changes nothing: no shape, stride, byte, handle or `_out` argument. Two
//    exceptions: after out_of_memory a call with several outputs may have moved or enlarged their
//    storages, bytes kept; after a callback's failure, a failed invoke or internal_error, output
//    values are unspecified.
//  - No argument makes the library abort, print, unwind into C or touch memory it was not given.
//    NULL, stale and wrong-kind handles, unknown enum values and flags that the function does not
//    take are invalid_parameter. Deleting NULL succeeds.
//  - A pointer may be NULL when its count is 0, and otherwise only where the function says so. The
//    library keeps no pointer after a call returns, unless the function says so.
//  - Dims, strides and offsets count elements; a `size` counts bytes. All arithmetic is checked:
//    a shape is refused when the product of its non-zero dims, or its bytes, passes PTRDIFF_MAX.
//    More than TC_MAX_DIMS dims is unsupported_parameter. A negative axis counts from the end.
//  - A struct that may grow starts with `struct_size`, which the caller sets to its `sizeof`. A zero
//    field means the default. A size below the first release's is invalid_parameter; non-zero input
//    bytes past the known fields are unsupported_parameter, and output bytes there are zeroed.
//    Zero the whole struct and set fields by name, so that those of later releases are zero too.
//  - A field that is called a switch is on when it is not 0. It is a uint32_t, since a bool would leave
//    padding; `true` and `false` suit it. Only arguments and results are bool.
//  - Any call may come from any thread, and races are memory-safe. A call reads or changes one
//    tensor's layout atomically. Element values are the caller's to synchronise. A running call,
//    an export, a plan or a graph constant pins a storage: growth that would move pinned bytes is
//    invalid_state, and never waits. Overlapping calls on one runtime are invalid_state.
//  - Every callback but allocate and reallocate may call the library. None may throw or longjmp through it.
//    No call is a cancellation point: a pthread_cancel stays pending until it returns, even in callbacks.
//  - Kernels assume the default floating-point environment. A pool works in the mode of the calling thread.
//  - A call uses at most 56 KB of stack, apart from its callbacks.
//  - An `_out` argument of a pure function may be the same object as an input.
//  - Besides the statuses that it lists, any function may return internal_error.
//  - Later releases keep every name, value, signature and rule here. They may add functions, flags, enum
//    values and fields after a `struct_size` struct's last, and accept what is refused today. The
//    wording of messages may change. Names that start with tc_ or TC_ are the library's.

#ifndef TENSORCORE_H
#define TENSORCORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Defined by dlpack.h, which may come before this header, after it, or not at all.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// This header's release. `tc_get_version` gives the library's.
#define TC_VERSION_MAJOR 0

#define TC_VERSION_MINOR 2

#define TC_VERSION_PATCH 0

// major * 10000 + minor * 100 + patch. Earlier headers lack it, so `#if TC_VERSION >= 200` suits them too.
#define TC_VERSION 200

// Wrapping bytes, where the function lists it: writes and growth are invalid_state.
#define TC_FLAG_READ_ONLY 1

// Making a storage: growth is invalid_state.
#define TC_FLAG_FIXED_STORAGE 2

// Making a tensor: a new shape is invalid_state. Views do not inherit it.
#define TC_FLAG_STATIC_SHAPE 4

// Calls that may resize an output: resizing one that has elements is invalid_parameter.
#define TC_FLAG_STRICT_OUTPUT 8

// Foreach: lists may mix datatypes.
#define TC_FLAG_MIXED_DATATYPES 16

// Defining a value: the caller gives its shape and its data.
#define TC_FLAG_EXTERNAL_INPUT 32

// Defining a value: it is written to the caller's buffer.
#define TC_FLAG_EXTERNAL_OUTPUT 64

// Planner and runtime: search for a smaller arena, within a fixed number of steps.
#define TC_FLAG_THOROUGH 128

// `tc_define_custom`: the node takes inputs with any strides, 0 included.
#define TC_FLAG_STRIDED_INPUTS 256

// `tc_define_custom`: the node is right even when its first output lies over its first input.
#define TC_FLAG_IN_PLACE 512

// The operator reduce: the reduced dims become 1.
#define TC_FLAG_KEEP_DIMS 1024

// Operators that take indices: those from -dim to -1 count from the end. Otherwise they are refused.
#define TC_FLAG_NEGATIVE_INDICES 2048

// The operators index_put and scatter: add instead of replacing. Halves are summed in fp32.
#define TC_FLAG_ACCUMULATE 4096

// The operator top_k: the smallest, ascending.
#define TC_FLAG_SMALLEST 8192

// The operator quantize: `x * (1 / scale)`, as PyTorch has it. Otherwise it divides, as ONNX does.
#define TC_FLAG_RECIPROCAL_SCALE 16384

// `tc_set_node_hook`: each elementwise node runs on its own, so that the hook sees every value.
#define TC_FLAG_NO_FUSION 32768

// The operator attention: a query sees no key after its own position.
#define TC_FLAG_CAUSAL 65536

// The most dims that a shape may have. More are unsupported_parameter.
#define TC_MAX_DIMS 16

// The device type of host memory.
#define TC_DEVICE_CPU 1

// In the dims of a reshape or expand node and the bounds of a slice node, `TC_DIM_OF_AXIS + axis` stands
// for the dim that the value `like_id` has along `axis` at each reshape. A negative axis counts from the end.
#define TC_DIM_OF_AXIS -4611686018427387904

// An absent operand of `tc_define_operator`, and the `like_id` of a `tc_define_dim` that needs none.
#define TC_NO_VALUE 4294967295u

// `id | TC_ID_PARAMS` stands for the params of the quantized value `id`, in `tc_setup_runtime` and
// `tc_get_value_shape`: a contiguous array of `tc_quantization_params` in the shape of the batch dims.
#define TC_ID_PARAMS 2147483648u

// The outcome of a call. The values are XNNPACK's, so a runtime that has `enum xnn_status` can cast.
enum tc_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  tc_status_success = 0,
  // An argument is wrong.
  tc_status_invalid_parameter = 2,
  // The arguments are right, but an object does not allow the call, or not now.
  tc_status_invalid_state = 3,
  // The request makes sense, but is past what the library does.
  tc_status_unsupported_parameter = 4,
  tc_status_out_of_memory = 6,
  // Not a failure: the new shapes are in place, and need more memory than they have.
  tc_status_reallocation_required = 7,
  // A caught panic: always a bug in the library.
  tc_status_internal_error = 100,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_status tc_status;
#else
typedef uint32_t tc_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How serious a logged message is.
enum tc_log_level
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The call succeeded, but did something that is often a mistake.
  tc_log_level_warning = 1,
  // The call failed; the message is also that of `tc_get_last_error`.
  tc_log_level_error = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_log_level tc_log_level;
#else
typedef uint32_t tc_log_level;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Which fields of a `tc_scalar` hold its value.
enum tc_scalar_kind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // True when `integer` is not 0.
  tc_scalar_kind_bool = 1,
  // `integer`.
  tc_scalar_kind_int = 2,
  // `integer` holds the bits of a `uint64_t`.
  tc_scalar_kind_uint = 3,
  // `real`.
  tc_scalar_kind_float = 4,
  // `real` and `imag`.
  tc_scalar_kind_complex = 5,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_scalar_kind tc_scalar_kind;
#else
typedef uint32_t tc_scalar_kind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The type of a tensor's elements. A bool is one byte, and any byte but 0 is true.
enum tc_datatype
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  tc_datatype_bool = 1,
  tc_datatype_uint8 = 2,
  tc_datatype_uint16 = 3,
  tc_datatype_uint32 = 4,
  tc_datatype_uint64 = 5,
  tc_datatype_int8 = 6,
  tc_datatype_int16 = 7,
  tc_datatype_int32 = 8,
  tc_datatype_int64 = 9,
  tc_datatype_fp16 = 10,
  tc_datatype_bf16 = 11,
  tc_datatype_fp32 = 12,
  tc_datatype_fp64 = 13,
  tc_datatype_complex64 = 14,
  tc_datatype_complex128 = 15,
  // Dynamically quantized int8: for graph values and `tc_value_extent` only.
  tc_datatype_qdint8 = 16,
  // Dynamically quantized uint8: for graph values and `tc_value_extent` only.
  tc_datatype_qduint8 = 17,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_datatype tc_datatype;
#else
typedef uint32_t tc_datatype;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// An arrangement of a shape's elements without gaps.
enum tc_memory_format
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // None asked for: each function says what that means.
  tc_memory_format_default = 0,
  // Row-major.
  tc_memory_format_contiguous = 1,
  // NHWC in memory, for a shape of 4 dims given as NCHW.
  tc_memory_format_channels_last = 2,
  // NDHWC in memory, for a shape of 5 dims given as NCDHW.
  tc_memory_format_channels_last_3d = 3,
  // The dim order that is already there.
  tc_memory_format_preserve = 4,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_memory_format tc_memory_format;
#else
typedef uint32_t tc_memory_format;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// An elementwise operator with one input.
enum tc_unary_op
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The magnitude. That of a complex number is real.
  tc_unary_op_abs = 1,
  // GELU by the tanh approximation.
  tc_unary_op_approxgelu = 2,
  // To the nearest integer, ties to even.
  tc_unary_op_bankers_rounding = 3,
  tc_unary_op_ceiling = 4,
  // Params: min, max.
  tc_unary_op_clamp = 5,
  // Casts as `tc_copy` does; in a graph also to and from qdint8 and qduint8.
  tc_unary_op_convert = 6,
  tc_unary_op_cosine = 7,
  // Params: alpha.
  tc_unary_op_elu = 8,
  tc_unary_op_exp = 9,
  tc_unary_op_floor = 10,
  tc_unary_op_gelu = 11,
  tc_unary_op_hardswish = 12,
  // Params: the negative slope.
  tc_unary_op_leaky_relu = 13,
  tc_unary_op_log = 14,
  tc_unary_op_negate = 15,
  tc_unary_op_reciprocal = 16,
  tc_unary_op_reciprocal_square_root = 17,
  tc_unary_op_relu = 18,
  tc_unary_op_sigmoid = 19,
  tc_unary_op_silu = 20,
  tc_unary_op_sine = 21,
  tc_unary_op_square = 22,
  tc_unary_op_square_root = 23,
  tc_unary_op_tanh = 24,
  tc_unary_op_erf = 25,
  tc_unary_op_exp_minus_one = 26,
  tc_unary_op_log_one_plus = 27,
  // To the integer towards zero.
  tc_unary_op_truncate = 28,
  // -1, 0 or 1, and 0 for NaN.
  tc_unary_op_sign = 29,
  // Gives bool.
  tc_unary_op_logical_not = 30,
  // Integers and bool.
  tc_unary_op_bitwise_not = 31,
  // Gives bool.
  tc_unary_op_is_nan = 32,
  // Gives bool.
  tc_unary_op_is_infinite = 33,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_unary_op tc_unary_op;
#else
typedef uint32_t tc_unary_op;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// An elementwise operator with two inputs.
enum tc_binary_op
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  tc_binary_op_add = 1,
  tc_binary_op_subtract = 2,
  tc_binary_op_multiply = 3,
  // True division: integers give fp32.
  tc_binary_op_divide = 4,
  // Propagates NaN, and -0 < +0.
  tc_binary_op_maximum = 5,
  // Propagates NaN, and -0 < +0.
  tc_binary_op_minimum = 6,
  tc_binary_op_copysign = 7,
  tc_binary_op_squared_difference = 8,
  // `a` where it is positive, else `a * b`.
  tc_binary_op_prelu = 9,
  tc_binary_op_pow = 10,
  // The comparisons give bool. A scalar is rounded to the promoted datatype, but one that would
  // wrap, overflow or vanish there is compared by value.
  tc_binary_op_equal = 11,
  tc_binary_op_not_equal = 12,
  tc_binary_op_less = 13,
  tc_binary_op_less_equal = 14,
  tc_binary_op_greater = 15,
  tc_binary_op_greater_equal = 16,
  // In the logical operators each operand counts as `!= 0`, and the result is bool.
  tc_binary_op_logical_and = 17,
  tc_binary_op_logical_or = 18,
  tc_binary_op_logical_xor = 19,
  // The bitwise operators take integers and bool.
  tc_binary_op_bitwise_and = 20,
  tc_binary_op_bitwise_or = 21,
  tc_binary_op_bitwise_xor = 22,
  // The shifts take integers. A count below 0 or past the width shifts every bit out.
  tc_binary_op_shift_left = 23,
  // Keeps the sign of a signed integer.
  tc_binary_op_shift_right = 24,
  // This and the next three never trap: an integer over 0 gives 0, and the least integer over -1 wraps.
  tc_binary_op_floor_divide = 25,
  tc_binary_op_truncating_divide = 26,
  // Has the divisor's sign: PyTorch's `remainder`.
  tc_binary_op_floor_remainder = 27,
  // Has the dividend's sign: `fmod`.
  tc_binary_op_truncating_remainder = 28,
  // The angle of the point whose y is `a` and whose x is `b`.
  tc_binary_op_atan2 = 29,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_binary_op tc_binary_op;
#else
typedef uint32_t tc_binary_op;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a `tc_operator` does. Each comment gives `inputs -> outputs`, and then the fields that the type reads;
// any other field must be 0. An operand with `?` may be absent or, at the end, left out.
//
// Every operand may have any strides. Indices are int32 or int64, and all are checked before the first
// write. Where an axis is asked for, an operand without dims counts as `[1]`.
enum tc_operator_type
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // x -> y. op: a `tc_unary_op`; params. As `tc_unary`. With strides on x, convert is every view's
  // copy: permute, expand, slice, select, repeat, clone.
  tc_operator_type_unary = 1,
  // a, b -> y. op: a `tc_binary_op`. As `tc_binary`; with one input and one param, as `tc_binary_scalar`.
  tc_operator_type_binary = 2,
  // a, b -> a + alpha * b. params: alpha. As `tc_foreach_add_scaled`, but it broadcasts.
  tc_operator_type_add_scaled = 3,
  // condition, a, b -> y. The condition is bool; all three broadcast; a and b promote.
  tc_operator_type_where = 4,
  // like -> y, of its shape. params: the value. As `tc_full_like`. An array `like` needs no data.
  tc_operator_type_full_like = 5,
  // like -> y, of its shape: `start + step * index` along one axis, in int64 or fp64 by the params'
  // kinds, rounded once. params: start, step. An array `like` needs no data.
  tc_operator_type_range_like = 6,
  // x -> y. op: a `tc_reduce_op`; axes, of which none is all; TC_FLAG_KEEP_DIMS.
  tc_operator_type_reduce = 7,
  // x -> y. One axis. Of bool and integers: int64.
  tc_operator_type_cumulative_sum = 8,
  // x -> y. One axis. Floats. A row with NaN or +infinity, or with nothing but -infinity, gives NaN.
  tc_operator_type_softmax = 9,
  // The logarithm of softmax, under its rules.
  tc_operator_type_log_softmax = 10,
  // x, weight?, bias? -> y, mean?, inverse_deviation?. One or more axes; params: epsilon. Weight and
  // bias have any float datatype and broadcast to x, so group and instance norm are views of this.
  // The two statistics have x's datatype, and its shape with the axes at 1.
  tc_operator_type_layer_norm = 11,
  // x, weight? -> y. As layer_norm, with the mean square and no centring.
  tc_operator_type_rms_norm = 12,
  // x -> values?, indices?. One axis; params: k, or none to sort the whole axis; TC_FLAG_SMALLEST.
  // Sorted, equal elements by their index, NaN as the largest. The indices are int64.
  tc_operator_type_top_k = 13,
  // x, indices... -> y. One axis; TC_FLAG_NEGATIVE_INDICES. The n index arrays broadcast together,
  // and their shape replaces the n dims from the axis on: `x[:, i, j, :]`. With one index array it is
  // index_select and embedding.
  tc_operator_type_index = 14,
  // x, values, indices... -> y: x, with the elements that index would read replaced by `values`,
  // which broadcast to index's shape. One axis; TC_FLAG_NEGATIVE_INDICES, TC_FLAG_ACCUMULATE. Repeated
  // indices apply in row-major order. Where y coincides with x, the time is that of the values alone.
  tc_operator_type_index_put = 15,
  // x, indices -> y, of the indices' shape. One axis; TC_FLAG_NEGATIVE_INDICES. As `torch.gather`.
  tc_operator_type_gather = 16,
  // x, values, indices -> y. One axis; flags and order as for index_put. As `torch.scatter`.
  tc_operator_type_scatter = 17,
  // x... -> y. One axis. The inputs, at most 2^23, promote, and join by the rule of `tc_shape_concatenate`.
  tc_operator_type_concatenate = 18,
  // x -> y. op: a `tc_pad_op`; axes; params: the amounts before and after each axis in turn, and
  // for constant an optional value. A negative amount crops.
  tc_operator_type_pad = 19,
  // x, scale, zero_point? -> `clamp(round_even(x / scale) + zero_point)`, in fp32, as an integer
  // datatype of at most 32 bits; NaN gives the zero point. Scale and zero point broadcast to x, so
  // per tensor, channel, token and block are one operator. params: none, or the least and the greatest;
  // TC_FLAG_RECIPROCAL_SCALE.
  tc_operator_type_quantize = 20,
  // q, scale, zero_point? -> `(q - zero_point) * scale`.
  tc_operator_type_dequantize = 21,
  // query, key, value, mask?, lengths?, sinks?, slots?, key_scale?, value_scale?, key_zero_point?,
  // value_zero_point? -> y. params: none, or the first few of scale, cap and window; TC_FLAG_CAUSAL.
  //
  // Shapes. The leading dims of query, key, value and slots broadcast together.
  //  - query is `[..., heads, queries, width]`, and y is `[..., heads, queries, value width]`.
  //  - key is `[..., key heads, keys, width]`, and value is `[..., key heads, keys, value width]`. The key
  //    heads divide the heads, and head h reads key head `h / (heads / key heads)`.
  //  - mask broadcasts to `[..., heads, queries, keys]`, lengths to `[...]` and sinks to `[..., heads]`.
  //  - With slots, `[..., keys]`, key and value are pools of any number of rows, and key j is their row
  //    `slots[..., j]`. All else goes by j. Slots from the length on are not read.
  //  - With key_scale, key is int8 and `[..., key heads, keys, blocks, block width]`. Its scale and zero
  //    point are those of dequantize, and have a last dim of 1. The same holds for value.
  //
  // Datatypes. Query, key, value, sinks and y are each fp16, bf16 or fp32, and y is inferred as the query's.
  // The mask is one of those, or bool. The work is in fp32 or wider, and y is rounded once.
  //
  // Hidden keys. A batch entry has `length` keys, from 0 to `keys` and by default all. The queries are its
  // last tokens, so query i has the position `length - queries + i`. Key j is hidden if
  //  - `j >= length`;
  //  - TC_FLAG_CAUSAL is set and `j > position`;
  //  - `window > 0` and `|j - position| >= window`;
  //  - the mask is false or -infinity there; or
  //  - the mask is below -1e38 there, unless that would hide every key that the other rules leave.
  //
  // A hidden key and its value may hold anything, NaN included, and take no time but that of the mask.
  //
  // The result. A score is `scale * dot(query, key)`, and scale defaults to `1 / sqrt(width)`. With `cap > 0`
  // it becomes `cap * tanh(score / cap)`. Then a float mask is added. y is the mean of the values, weighted by
  // the softmax of the scores. A sink is one more score, neither scaled nor capped, whose value is 0. A query
  // that sees no key gives zeros, and one with NaN or +infinity among its scores gives NaN.
  //
  // Refused: a length or a slot out of range, a scale or cap that is not finite in fp32, a negative cap or
  // window, and a window that is no integer.
  //
  // Bits. A query's result depends only on that query, the params, its sink, and the keys, values and mask
  // entries that it sees, with their indices. So a prompt gives the same bits at once, in chunks and token by
  // token, in any batch, layout and datatype that holds the same numbers, on any pool and instruction set.
  // Left padding moves the indices, and may change the last bits.
  //
  // Memory. None grows with the keys. On one thread and at widths up to 128, `tc_run_operator` allocates
  // nothing, and otherwise at most once. y may be the query itself.
  tc_operator_type_attention = 22,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_operator_type tc_operator_type;
#else
typedef uint32_t tc_operator_type;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A measure of a tensor's size.
enum tc_norm
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The sum of the magnitudes.
  tc_norm_one = 1,
  // The square root of the sum of the squares.
  tc_norm_two = 2,
  // The largest magnitude.
  tc_norm_infinity = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_norm tc_norm;
#else
typedef uint32_t tc_norm;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a reduce operator makes of the elements along its axes.
enum tc_reduce_op
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Of bool and integers: int64.
  tc_reduce_op_sum = 1,
  // Of bool and integers: int64.
  tc_reduce_op_product = 2,
  // Floats and complex numbers; NaN of no elements.
  tc_reduce_op_mean = 3,
  // Floats. Params: the correction, which is taken off the count.
  tc_reduce_op_variance = 4,
  // This and the next three are refused over no elements. NaN propagates.
  tc_reduce_op_maximum = 5,
  tc_reduce_op_minimum = 6,
  // int64: the row-major index, within the reduced dims, of the first NaN, or else of the first maximum.
  tc_reduce_op_argmax = 7,
  // As argmax, for the minimum.
  tc_reduce_op_argmin = 8,
  // Gives bool, as does all.
  tc_reduce_op_any = 9,
  tc_reduce_op_all = 10,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_reduce_op tc_reduce_op;
#else
typedef uint32_t tc_reduce_op;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a pad operator puts beyond the edges.
enum tc_pad_op
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // One value, by default 0.
  tc_pad_op_constant = 1,
  // The mirror image, without the edge itself: 1, 2, 3 continues with 2, 1.
  tc_pad_op_reflect = 2,
  // The element at the edge.
  tc_pad_op_replicate = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tc_pad_op tc_pad_op;
#else
typedef uint32_t tc_pad_op;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Receives warnings and failures, on the thread of the call that caused them. `message` is valid
// until it returns. It may call the library; those calls are not logged.
typedef void (*tc_log_fn)(void *context, tc_log_level level, const char *message);

// A number of any kind, passed by value. Make one with a `tc_scalar_` function.
typedef struct tc_scalar {
  tc_scalar_kind kind;
  int64_t integer;
  double real;
  double imag;
} tc_scalar;

// Bytes that tensors share, alive until the last handle or tensor lets go. A storage never shrinks.
typedef struct tc_storage *tc_storage_t;

// A datatype and a layout that always lies inside its storage.
typedef struct tc_tensor *tc_tensor_t;

// One task of a parallel-for.
typedef void (*tc_task_fn)(void *task_context, size_t index);

// Runs `task(task_context, index)` for each index below `count`, in any order, and returns when
// all have ended. `count` is at most the pool's `num_threads`, and tasks never wait for one another.
typedef void (*tc_parallel_for_fn)(void *context, size_t count, tc_task_fn task, void *task_context);

// Threads for large work. NULL is the calling thread. Results are the same bits on any pool,
// whose threads take on the caller's rounding and flushing of subnormals while they work for it.
typedef struct tc_threadpool *tc_threadpool_t;

// At most 2^24 tensors; more is unsupported_parameter. The tensors at one position of a call's
// lists are an entry. A failure's message names the list and the entry.
typedef struct tc_tensor_list {
  size_t num_tensors;
  const tc_tensor_t *tensors;
} tc_tensor_list;

// Lists of tensors that were checked and cut into chunks once, to be run many times.
typedef struct tc_foreach_plan *tc_foreach_plan_t;

// Consecutive elements of each tensor of one entry. The pointers are valid until the kernel returns.
typedef struct tc_chunk {
  // Set by the library: later releases may add fields.
  size_t struct_size;
  // The entry's position in the lists.
  size_t index;
  // Never 0.
  size_t num_elements;
  size_t num_lists;
  // For each list, an array whose elements correspond to those of the others; NULL for a NULL tensor.
  void *const *data;
  // For each list; 0 for a NULL tensor.
  const tc_datatype *datatypes;
} tc_chunk;

// The caller's kernel. It writes only to the plan's written lists, and returns success to go on.
typedef tc_status (*tc_chunk_fn)(void *context, const struct tc_chunk *chunk);

// A graph's definition: values, and nodes between them in any order. It has no shapes; runtimes do.
//
// Nodes act as the operators do, except that rank never affects promotion. Each value that is not
// an external input or a constant is the output of one node. Messages number nodes from 0, in the
// order of their definition. Every `tc_define_` function returns success, invalid_parameter,
// out_of_memory, or unsupported_parameter for datatypes that the node has no meaning for and past
// the limits: 2^21 values, 2^21 nodes, 2^21 integers and dims, and 2^23 inputs and outputs over all nodes.
typedef struct tc_subgraph *tc_subgraph_t;

// A graph that is ready to run: reshape, set up when the reshape asks for it or a buffer has moved, and invoke.
//
// It serves one call at a time. A call that overlaps another, as one from a custom node's callback
// does, is invalid_state; only `tc_delete_runtime` is allowed then. It stays usable after any failure.
typedef struct tc_runtime *tc_runtime_t;

// Only the first `num_dims` dims are read; the library writes the others as 0.
typedef struct tc_shape {
  size_t num_dims;
  int64_t dims[TC_MAX_DIMS];
} tc_shape;

// Element `[i, j, ...]` lies `offset + i * strides[0] + j * strides[1] + ...` elements into a storage.
//
// A negative stride is unsupported_parameter; a negative offset is invalid_parameter.
typedef struct tc_layout {
  struct tc_shape shape;
  int64_t strides[TC_MAX_DIMS];
  int64_t offset;
} tc_layout;

// What a runtime that keeps its own graph remembers about a value, for `tc_propagate_elementwise`.
typedef struct tc_value_extent {
  tc_datatype datatype;
  // Quantized: the trailing dims that share one `tc_quantization_params`.
  size_t num_nonbatch_dims;
  struct tc_shape shape;
  // The most bytes that the data has needed so far.
  size_t size;
  // The same for the quantization params; 0 when not quantized.
  size_t params_size;
} tc_value_extent;

// How a convolution's window moves. Each array has a value for each spatial dim, and then zeros.
typedef struct tc_convolution_options {
  size_t struct_size;
  // Default 1.
  int64_t groups;
  // Default 1.
  int64_t strides[TC_MAX_DIMS];
  // Default 1.
  int64_t dilations[TC_MAX_DIMS];
  int64_t padding_before[TC_MAX_DIMS];
  int64_t padding_after[TC_MAX_DIMS];
  // Transposed only: added to the output's dim. Less than the stride or the dilation.
  int64_t output_padding[TC_MAX_DIMS];
} tc_convolution_options;

// How a pooling window moves. Each array has a value for each spatial dim, and then zeros.
typedef struct tc_pooling_options {
  size_t struct_size;
  // A switch: the last window may hang over the end, provided that it does not start after the input.
  uint32_t ceil_mode;
  // Must be 0.
  uint32_t reserved;
  // Default: the window's dim.
  int64_t strides[TC_MAX_DIMS];
  // Default 1.
  int64_t dilations[TC_MAX_DIMS];
  // This and the next are at most half the window's dim.
  int64_t padding_before[TC_MAX_DIMS];
  int64_t padding_after[TC_MAX_DIMS];
} tc_pooling_options;

// DLPack's numbering; type 0 is read as the CPU. Memory on another device is sized, viewed and
// checked but never dereferenced: a kernel on it is unsupported_parameter.
typedef struct tc_device {
  int32_t type;
  int32_t index;
} tc_device;

// The caller's allocator, or the owner of wrapped bytes. The library copies the struct, and may
// call its functions on any thread.
//
// A `size` includes tail padding and spare capacity, and the library never asks for 0 bytes.
// Wrapped bytes come back with the size that they were wrapped or rebound with.
typedef struct tc_allocator {
  size_t struct_size;
  void *context;
  // Returns NULL when out of memory. It must not call the library.
  void *(*allocate)(void *context, size_t size, size_t alignment);
  // Optional. Keeps the bytes, and on NULL the old block. Without it growth is allocate, copy
  // and deallocate on the CPU, and invalid_state elsewhere. It must not call the library.
  void *(*reallocate)(void *context, void *data, size_t old_size, size_t new_size, size_t alignment);
  void (*deallocate)(void *context, void *data, size_t size, size_t alignment);
  // Optional. Called once for each successful call given this allocator, when nothing uses it any more.
  void (*release)(void *context);
  struct tc_device device;
  // A power of two; default 64. Less than 8 is raised to 8, which suits every datatype.
  size_t alignment;
  // Readable bytes after the end, for the caller's kernels that read past it. The library's never do.
  size_t tail_padding;
} tc_allocator;

// Set `struct_size` before the call.
typedef struct tc_storage_info {
  size_t struct_size;
  // Valid until the storage grows or dies. May be NULL when `size` is 0.
  void *data;
  // What bounds are checked against; spare capacity behind it is not shown.
  size_t size;
  struct tc_device device;
  // TC_FLAG_READ_ONLY and TC_FLAG_FIXED_STORAGE.
  uint32_t flags;
  uint32_t reserved;
} tc_storage_info;

// How `tc_create_tensor` makes a tensor.
typedef struct tc_tensor_options {
  size_t struct_size;
  // NULL is the built-in one.
  const struct tc_allocator* allocator;
  // Default: contiguous.
  tc_memory_format memory_format;
  // TC_FLAG_FIXED_STORAGE, TC_FLAG_STATIC_SHAPE.
  uint32_t flags;
} tc_tensor_options;

// Set `struct_size` before the call.
typedef struct tc_tensor_info {
  size_t struct_size;
  // The first element, or NULL without any; valid until the storage grows or dies.
  void *data;
  int64_t num_elements;
  size_t storage_size;
  tc_datatype datatype;
  // TC_FLAG_STATIC_SHAPE, and the storage's flags.
  uint32_t flags;
  struct tc_device device;
  struct tc_layout layout;
} tc_tensor_info;

// An operator and its attributes. Build one on the stack; the library copies what it keeps.
typedef struct tc_operator {
  size_t struct_size;
  tc_operator_type type;
  // A `tc_unary_op`, `tc_binary_op`, `tc_reduce_op` or `tc_pad_op`, as the type says.
  uint32_t op;
  size_t num_axes;
  const int64_t* axes;
  size_t num_params;
  const struct tc_scalar* params;
  uint32_t flags;
  // Must be 0.
  uint32_t reserved;
} tc_operator;

// Elements in the caller's memory, on the CPU: no handle, no lock and nothing to delete. A call checks an
// array as it would a tensor, and keeps nothing of it. A zeroed array is an absent operand.
typedef struct tc_array {
  // The first element, aligned for the datatype. It may be NULL without elements.
  void *data;
  // The bytes of room at `data`. A layout that needs more is refused.
  size_t size;
  tc_datatype datatype;
  // Must be 0.
  uint32_t reserved;
  size_t num_dims;
  const int64_t *dims;
  // NULL is contiguous.
  const int64_t *strides;
} tc_array;

// XNNPACK's layout: real = (quantized - zero_point) * scale.
typedef struct tc_quantization_params {
  int32_t zero_point;
  float scale;
} tc_quantization_params;

// The hyperparameters of `torch.optim.SGD`. All are finite, and only `dampening` may be negative.
typedef struct tc_sgd_options {
  size_t struct_size;
  // It has no default: at 0, as in a warm-up, the state moves and the parameters do not.
  double learning_rate;
  double momentum;
  double dampening;
  double weight_decay;
  // A switch. It needs momentum, and no dampening.
  uint32_t nesterov;
  // A switch.
  uint32_t maximize;
} tc_sgd_options;

// The hyperparameters of `torch.optim.Adam` and `AdamW`. All are finite, and none is negative.
typedef struct tc_adam_options {
  size_t struct_size;
  // It has no default: at 0, as in a warm-up, the state moves and the parameters do not.
  double learning_rate;
  // Below 1. Default: 0.9.
  double beta1;
  // Below 1. Default: 0.999.
  double beta2;
  // Default: 1e-8.
  double epsilon;
  // Default: none, for AdamW too.
  double weight_decay;
  // A switch, for AdamW: the decay shrinks the parameter instead of adding to the gradient.
  uint32_t decoupled_weight_decay;
  // A switch.
  uint32_t amsgrad;
  // A switch.
  uint32_t maximize;
  // A switch: a zero `beta1`, `beta2` or `epsilon` means zero, and not the default.
  uint32_t no_defaults;
} tc_adam_options;

// A buffer that needs a place in the arena from one step to another.
typedef struct tc_buffer_request {
  // In bytes. A buffer of size 0 gets offset 0.
  size_t size;
  // Of the offset: a power of two, with 0 read as 1.
  size_t alignment;
  // The first step at which the buffer is alive.
  uint32_t first_use;
  // The last step at which the buffer is alive, inclusive.
  uint32_t last_use;
} tc_buffer_request;

// What a custom node's `reshape` is given, and fills in. It is valid until the callback returns.
typedef struct tc_reshape_call {
  // Set by the library: fields past it are not there.
  size_t struct_size;
  size_t num_inputs;
  const struct tc_shape *inputs;
  size_t num_outputs;
  // For the callback to write. Each starts as the first input's shape, or with no dims.
  struct tc_shape *outputs;
  // For the callback to set: the bytes of scratch that a run needs at these shapes. It starts as 0.
  size_t scratch_size;
  // Room for a callback that fails to say why, as with `snprintf`. If it does not, and a call
  // that it made to the library failed, that call's message is used.
  char *message;
  size_t message_size;
  // A switch for the callback to set: the answer depends on the inputs' shapes alone, so reshapes that
  // leave those as they are need not ask again. It starts as 0.
  uint32_t is_pure;
  uint32_t reserved;
} tc_reshape_call;

// An input or output of a custom node, in memory.
typedef struct tc_node_value {
  // Set by the library: fields past it are not there.
  size_t struct_size;
  // The first element, or NULL without any. An input's must not be written.
  void *data;
  int64_t num_elements;
  // Of a quantized value: one for each index of the dims before the last `num_nonbatch_dims`.
  // NULL without any. A custom node may read 15 more past an input's last, as XNNPACK does; they mean
  // nothing. `tc_get_workspace_size` includes that room, and a setup refuses bound params without it.
  struct tc_quantization_params *params;
  size_t num_nonbatch_dims;
  tc_datatype datatype;
  uint32_t reserved;
  // The offset is 0. A contiguous value has the strides of `tc_layout_from_format`, even along dims of 1.
  struct tc_layout layout;
} tc_node_value;

// What a custom node's `run` is given. It is valid until the callback returns.
typedef struct tc_run_call {
  // Set by the library: fields past it are not there.
  size_t struct_size;
  size_t num_inputs;
  // A pointer for each. They are contiguous, unless the node has TC_FLAG_STRIDED_INPUTS.
  const struct tc_node_value *const *inputs;
  size_t num_outputs;
  // A pointer for each. All must be written. They are contiguous, and apart from the scratch, one
  // another and, but for TC_FLAG_IN_PLACE, the inputs.
  const struct tc_node_value *const *outputs;
  // Bytes with unspecified values, aligned as the workspace is, up to 64. NULL when `scratch_size` is 0.
  void *scratch;
  size_t scratch_size;
  // The one given to `tc_invoke_runtime`, which may be NULL: for `tc_parallel_for` and the operators.
  tc_threadpool_t threadpool;
  // As in `tc_reshape_call`.
  char *message;
  size_t message_size;
} tc_run_call;

// A node of the caller's own. The library copies the struct and the name, and keeps `context`, which
// may be NULL, until it calls `release`.
//
// The callbacks run on the thread of the call that needs them. All runtimes of a subgraph share
// the context and may run at once, so keep nothing there that depends on shapes. A callback that
// returns anything but success ends that call, with a message that names the node and gives what it
// returned. The call has the same status if that is a failure that `tc_status` names. Any other number,
// such as reallocation_required or XNNPACK's 1, 5 and 8, becomes invalid_state.
typedef struct tc_custom_node {
  size_t struct_size;
  void *context;
  // May be NULL. As for `tc_set_node_name`.
  const char* name;
  // Gives the outputs' shapes and the scratch size, from the inputs' shapes. It is called by each
  // reshape, unless it has set `is_pure`, and may be by a setup that changes strides. NULL leaves them
  // as they start.
  tc_status (*reshape)(void *context, struct tc_reshape_call *call);
  // Required. Does the work. It is called by each invoke, even when its values have no elements.
  tc_status (*run)(void *context, const struct tc_run_call *call);
  // Optional. Called once for each successful `tc_define_custom`, when the subgraph and all its
  // runtimes are gone.
  void (*release)(void *context);
} tc_custom_node;

// How `tc_create_runtime` makes a runtime.
typedef struct tc_runtime_options {
  size_t struct_size;
  // Of the workspace, on the CPU. NULL is the built-in one.
  const struct tc_allocator* allocator;
  // TC_FLAG_THOROUGH, for each plan that the runtime makes.
  uint32_t flags;
  // Must be 0.
  uint32_t reserved;
} tc_runtime_options;

// What `tc_get_value_info` tells.
typedef struct tc_value_info {
  size_t struct_size;
  tc_datatype datatype;
  // TC_FLAG_EXTERNAL_INPUT or TC_FLAG_EXTERNAL_OUTPUT, as defined; and TC_FLAG_READ_ONLY for a constant,
  // and for an external input that no state overwrites.
  uint32_t flags;
} tc_value_info;

// The caller's memory for an external value. It must be valid during each invoke until the value is
// bound again.
typedef struct tc_external_value {
  // An external value, or its params with TC_ID_PARAMS.
  uint32_t id;
  // The first element, aligned for the datatype. May be NULL when `size` is 0 or the value has no elements.
  void *data;
  // The bytes of room at `data`. With more than the value needs, larger shapes need no new setup.
  // Without strides all of them count in the check for overlap, and with strides only the elements.
  size_t size;
  // One for each dim that the value has now. They are copied, and hold until the value is bound
  // again. NULL: contiguous, whatever the shape becomes.
  const int64_t *strides;
} tc_external_value;

// One step of an invoke, as a hook is given it. It is valid until the callback returns.
//
// A step is a node; a fused chain of them, under its last node's number, kind and name; or a copy that
// the runtime makes for a node, with that node's number and name and the kind "copy".
typedef struct tc_node_event {
  // Set by the library: fields past it are not there.
  size_t struct_size;
  // From 0, in the order of definition.
  uint32_t number;
  // More than 1 for a chain.
  uint32_t num_nodes;
  // As in messages: "add", "softmax", "slice", "custom".
  const char *kind;
  // "" for a node without one.
  const char *name;
  // The values whose elements the step reads; absent operands are left out.
  size_t num_inputs;
  const uint32_t *input_ids;
  // They may have any strides. In `after`, their `data` and `params` are NULL.
  const struct tc_node_value *const *inputs;
  size_t num_outputs;
  const uint32_t *output_ids;
  // They may have any strides. In `before`, their `data` and `params` are NULL.
  const struct tc_node_value *const *outputs;
  // As in `tc_reshape_call`.
  char *message;
  size_t message_size;
  // In `after`, the time that the step took, without the hook's own. In `before`, 0.
  uint64_t nanoseconds;
} tc_node_event;

// Callbacks around each step of an invoke, on its thread. Any may be NULL. They must not write any
// value. One that returns anything but success ends the invoke, as a custom node's does.
typedef struct tc_node_hook {
  size_t struct_size;
  void *context;
  tc_status (*before)(void *context, const struct tc_node_event *event);
  // Not called for a step that fails.
  tc_status (*after)(void *context, const struct tc_node_event *event);
  // Called once for each successful `tc_set_node_hook`, when the hook is replaced or its runtime is gone.
  void (*release)(void *context);
} tc_node_hook;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The status's name without its prefix, such as "invalid_parameter", or "unknown". A static string.
const char *tc_status_name(tc_status status);

// This thread's latest failure, naming the function and the offending values; "" before the first.
//
// Never NULL. The library owns the text, which a success leaves alone and the next failure replaces.
const char *tc_get_last_error(void);

// Sends every thread's warnings and failures to `callback`. NULL, the default, discards them.
//
// A call that is running on another thread may still reach the old callback and context.
//
// Returns success.
tc_status tc_set_log_callback(tc_log_fn callback, void *context);

// The library's version, as "major.minor.patch". A static string.
const char *tc_get_version(void);

// The instruction set of the kernels: "avx512", "avx2", "neon" or "portable". A static string.
//
// It is the best that the processor has, unless the variable TENSORCORE_ISA, which is read once,
// names a lower one.
const char *tc_get_isa(void);

// A scalar that promotes as a bool.
struct tc_scalar tc_scalar_bool(bool value);

// A scalar that promotes as an integer: it turns a bool tensor into int64.
struct tc_scalar tc_scalar_int(int64_t value);

// As `tc_scalar_int`, for values up to UINT64_MAX.
struct tc_scalar tc_scalar_uint(uint64_t value);

// A scalar that promotes as a float: it turns a bool or integer tensor into fp32.
struct tc_scalar tc_scalar_float(double value);

// A scalar that promotes as a complex number: it turns fp64 into complex128, and any other real
// tensor into complex64.
struct tc_scalar tc_scalar_complex(double real, double imag);

// The bytes of one element.
//
// Returns success or invalid_parameter.
tc_status tc_get_element_size(tc_datatype datatype, size_t* size_out);

// The datatype in which tensors of datatypes `a` and `b` meet, by PyTorch's table.
//
// Returns success, invalid_parameter, or unsupported_parameter for a pair that the table leaves
// out: uint16, uint32 or uint64 with anything but itself or a real float, and the quantized datatypes.
tc_status tc_promote_datatypes(tc_datatype a, tc_datatype b, tc_datatype* datatype_out);

// The product of the dims; 1 without any.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_num_elements(const struct tc_shape* shape, int64_t* num_elements_out);

// The shape to which all of `shapes` broadcast, by NumPy's rule; of none, the shape without dims.
//
// Returns success, invalid_parameter (also when they do not broadcast) or unsupported_parameter.
tc_status tc_shape_broadcast(size_t num_shapes, const struct tc_shape* shapes, struct tc_shape* shape_out);

// The layout of `shape` in a memory format, at offset 0. The default format is contiguous.
//
// Returns success, invalid_parameter (also for preserve, or a format of another rank) or
// unsupported_parameter.
tc_status tc_layout_from_format(const struct tc_shape* shape,
                                tc_memory_format format,
                                struct tc_layout* layout_out);

// Whether the layout is in a memory format; the offset and the strides of dims of 1 do not matter.
//
// The default format is contiguous. A layout of another rank than the format's is not in it.
//
// Returns success, invalid_parameter (also for preserve) or unsupported_parameter.
tc_status tc_layout_is_contiguous(const struct tc_layout* layout, tc_memory_format format, bool* result_out);

// Whether the layout has neither gaps nor overlap: some permutation of it is contiguous.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_is_dense(const struct tc_layout* layout, bool* result_out);

// The bytes that a storage needs to hold the layout, offset included; 0 without elements.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_storage_size(const struct tc_layout* layout, tc_datatype datatype, size_t* size_out);

// Reorders the dims: dim `i` of the result is dim `axes[i]` of the layout. Each is named once.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_permute(const struct tc_layout* layout,
                            size_t num_axes,
                            const int64_t* axes,
                            struct tc_layout* layout_out);

// Keeps every `step`th index of an axis from `start` up to `end`, which count from the end when
// negative and are clamped, as in Python. `step` is positive.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_slice(const struct tc_layout* layout,
                          int64_t axis,
                          int64_t start,
                          int64_t end,
                          int64_t step,
                          struct tc_layout* layout_out);

// Keeps one index of an axis, and drops the axis. A negative index counts from the end.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_select(const struct tc_layout* layout,
                           int64_t axis,
                           int64_t index,
                           struct tc_layout* layout_out);

// Broadcasts to `dims` with strides of 0. An existing dim given as -1 is kept.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_expand(const struct tc_layout* layout,
                           size_t num_dims,
                           const int64_t* dims,
                           struct tc_layout* layout_out);

// The same elements, in row-major order, as another shape. One dim given as -1 is inferred.
//
// Returns success, invalid_parameter, or unsupported_parameter (also where only a copy would do).
tc_status tc_layout_reshape(const struct tc_layout* layout,
                            size_t num_dims,
                            const int64_t* dims,
                            struct tc_layout* layout_out);

// Gives `output` the broadcast of the inputs, of which there is at least one, and raises its two
// sizes to what that shape needs. Its datatype and `num_nonbatch_dims` are the caller's to set.
//
// Returns reallocation_required when either size rose or `workspace_size > old_workspace_size`;
// otherwise success, invalid_parameter or unsupported_parameter.
tc_status tc_propagate_elementwise(size_t num_inputs,
                                   const struct tc_shape* inputs,
                                   size_t old_workspace_size,
                                   size_t workspace_size,
                                   struct tc_value_extent* output);

// The shape of `a @ b`, whose dims before the last two broadcast.
//
// A vector is a row on the left and a column on the right, and the result lacks that dim.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_matmul(const struct tc_shape* a, const struct tc_shape* b, struct tc_shape* shape_out);

// The shape of a sum over `axes`, or over all dims when there are none. No axis may be named twice.
//
// With `keep_dims` the reduced dims become 1; otherwise they are dropped.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_reduce(const struct tc_shape* shape,
                          size_t num_axes,
                          const int64_t* axes,
                          bool keep_dims,
                          struct tc_shape* shape_out);

// The shapes side by side along `axis`. There is at least one, and they differ in no other dim.
//
// As in PyTorch, the shape `[0]` goes with any other and adds nothing.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_concatenate(size_t num_shapes,
                               const struct tc_shape* shapes,
                               int64_t axis,
                               struct tc_shape* shape_out);

// Adds `before[i]` and `after[i]` to each of the last `num_dims` dims, outermost first.
//
// A negative amount crops, and the two ends together cannot crop more than the dim has.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_pad(const struct tc_shape* shape,
                       size_t num_dims,
                       const int64_t* before,
                       const int64_t* after,
                       struct tc_shape* shape_out);

// The shape of a convolution over one or more spatial dims. NULL `options` are the defaults.
//
// `input` is `[batch, channels, spatial...]`, with or without the batch, whatever its order in memory.
// `weight` is `[output channels, channels / groups, window...]`.
//
// Returns success, invalid_parameter (also for a window larger than the padded input) or
// unsupported_parameter.
tc_status tc_shape_convolution(const struct tc_shape* input,
                               const struct tc_shape* weight,
                               const struct tc_convolution_options* options,
                               struct tc_shape* shape_out);

// The shape of a transposed convolution. NULL `options` are the defaults.
//
// `input` is as for `tc_shape_convolution`, and `weight` is `[channels, output channels / groups,
// window...]`. The padding is taken off the output.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_transposed_convolution(const struct tc_shape* input,
                                          const struct tc_shape* weight,
                                          const struct tc_convolution_options* options,
                                          struct tc_shape* shape_out);

// The shape of pooling the last dims with a window of `window_dims`. NULL `options` are the defaults.
//
// `input` is as for `tc_shape_convolution`; only its batch may be 0.
//
// Returns success, invalid_parameter (also when no window fits) or unsupported_parameter.
tc_status tc_shape_pooling(const struct tc_shape* input,
                           size_t num_window_dims,
                           const int64_t* window_dims,
                           const struct tc_pooling_options* options,
                           struct tc_shape* shape_out);

// Drops the dims of 1 among `axes`, or among all dims when there are none. Other dims stay, even if named.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_squeeze(const struct tc_shape* shape,
                           size_t num_axes,
                           const int64_t* axes,
                           struct tc_shape* shape_out);

// Inserts a dim of 1, which is `axis` of the result: -1 appends it.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_shape_unsqueeze(const struct tc_shape* shape, int64_t axis, struct tc_shape* shape_out);

// `tc_shape_squeeze` as a view.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_squeeze(const struct tc_layout* layout,
                            size_t num_axes,
                            const int64_t* axes,
                            struct tc_layout* layout_out);

// `tc_shape_unsqueeze` as a view.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_unsqueeze(const struct tc_layout* layout, int64_t axis, struct tc_layout* layout_out);

// The layout of `shape` without gaps, at offset 0, as ExecuTorch derives it from a dim order.
//
// `dim_order` names each axis once, the outermost in memory first: 0, 2, 3, 1 is channels-last.
// A dim of 0 counts as 1 in the strides.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_layout_from_dim_order(const struct tc_shape* shape,
                                   size_t num_dims,
                                   const uint8_t* dim_order,
                                   struct tc_layout* layout_out);

// The layout's axes, the outermost in memory first, as PyTorch's `Tensor.dim_order` gives them.
//
// `num_dims` is the room in `dim_order_out`; one value is written for each of the layout's dims.
// For a dense layout, `tc_layout_from_dim_order` gives the strides back, those of dims of 1 aside.
// A dim of 0 counts as 1 here too.
//
// Returns success, invalid_parameter (also for too little room) or unsupported_parameter.
tc_status tc_layout_dim_order(const struct tc_layout* layout, size_t num_dims, uint8_t* dim_order_out);

// Makes a storage of `size` bytes, for the caller to delete. New bytes, here and after growth,
// have unspecified values.
//
// `allocator` needs `allocate` and `deallocate`; NULL is the built-in one, which aligns to 64 bytes.
// Flags: TC_FLAG_FIXED_STORAGE.
//
// Returns success, invalid_parameter, unsupported_parameter or out_of_memory.
tc_status tc_create_storage(size_t size,
                            const struct tc_allocator* allocator,
                            uint32_t flags,
                            tc_storage_t* storage_out);

// Makes a storage of the caller's bytes, without a copy, for the caller to delete.
//
// A NULL `owner` lends them on the CPU: they must outlive every user of the storage. In an owner
// every function is optional; `deallocate` gets the bytes back at the end, and a failed call calls
// none of them. The storage is fixed unless the owner has `reallocate`. `data` may be NULL when
// `size` is 0. Flags: TC_FLAG_READ_ONLY, TC_FLAG_FIXED_STORAGE.
//
// Returns success, invalid_parameter, unsupported_parameter or out_of_memory.
tc_status tc_wrap_storage(void *data,
                          size_t size,
                          const struct tc_allocator* owner,
                          uint32_t flags,
                          tc_storage_t* storage_out);

// Says that the owner of a wrapped storage has moved its bytes; every tensor on it follows.
//
// Nothing is copied or deallocated. `data` must be aligned for every tensor that has been on the storage.
//
// Returns success, invalid_parameter, or invalid_state for a smaller size or a storage that is
// pinned or not wrapped.
tc_status tc_rebind_storage(tc_storage_t storage, void *data, size_t size);

// Grows the storage to at least `size`, keeping every byte.
//
// Returns success, invalid_parameter, out_of_memory, or invalid_state when the storage is fixed
// or read-only, or is pinned and would have to move.
tc_status tc_reserve_storage(tc_storage_t storage, size_t size);

// Describes the storage.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_get_storage_info(tc_storage_t storage, struct tc_storage_info* info_out);

// Deletes the handle, which may be NULL. The bytes live on while a tensor or another handle has them.
//
// Returns success or invalid_parameter.
tc_status tc_delete_storage(tc_storage_t storage);

// Makes a tensor on a new storage, for the caller to delete. Its values are unspecified.
//
// `options` may be NULL. The datatype is not a quantized one.
//
// Returns success, invalid_parameter, unsupported_parameter or out_of_memory.
tc_status tc_create_tensor(tc_datatype datatype,
                           size_t num_dims,
                           const int64_t* dims,
                           const struct tc_tensor_options* options,
                           tc_tensor_t* tensor_out);

// Makes a tensor on an existing storage, for the caller to delete. It never grows the storage.
//
// The layout's offset counts from the start of the storage. Flags: TC_FLAG_STATIC_SHAPE.
//
// Returns success, invalid_parameter (also for a layout out of bounds, or data that is not aligned
// for the datatype), unsupported_parameter or out_of_memory.
tc_status tc_create_tensor_on_storage(tc_storage_t storage,
                                      tc_datatype datatype,
                                      const struct tc_layout* layout,
                                      uint32_t flags,
                                      tc_tensor_t* tensor_out);

// Makes a tensor with the storage and datatype of `base`, for the caller to delete. It may outlive `base`.
//
// The layout's offset counts from the start of the storage, not from `base`. It never grows the
// storage. Flags: TC_FLAG_STATIC_SHAPE.
//
// Returns success, invalid_parameter (also for a layout out of bounds), unsupported_parameter or
// out_of_memory.
tc_status tc_create_view(tc_tensor_t base,
                         const struct tc_layout* layout,
                         uint32_t flags,
                         tc_tensor_t* tensor_out);

// Describes the tensor, as it was at one moment.
//
// Returns success, invalid_parameter or unsupported_parameter.
tc_status tc_get_tensor_info(tc_tensor_t tensor, struct tc_tensor_info* info_out);

// A new handle to the tensor's storage, for the caller to delete.
//
// Returns success, invalid_parameter or out_of_memory.
tc_status tc_get_tensor_storage(tc_tensor_t tensor, tc_storage_t* storage_out);

// Deletes the tensor, which may be NULL, and lets go of its storage.
//
// Returns success or invalid_parameter.
tc_status tc_delete_tensor(tc_tensor_t tensor);

// Changes the tensor's shape, as PyTorch's `resize_` does.
//
// The offset stays. The storage grows to just what is needed, keeping all its bytes, and every
// tensor on it follows; repeated growth costs amortised O(1) a byte. With the default format the
// same shape keeps its strides and a new one is contiguous. preserve needs the same rank.
//
// Returns success, invalid_parameter, unsupported_parameter, out_of_memory, or invalid_state when
// the shape is static or the storage cannot grow (see `tc_reserve_storage`).
tc_status tc_resize(tc_tensor_t tensor, size_t num_dims, const int64_t* dims, tc_memory_format format);

// `tc_resize` with the caller's strides, one for each dim.
//
// Returns the statuses of `tc_resize`.
tc_status tc_resize_strided(tc_tensor_t tensor, size_t num_dims, const int64_t* dims, const int64_t* strides);

// `tc_resize` for an output, with the default format: changing the shape of one that has elements
// logs a warning. Flags: TC_FLAG_STRICT_OUTPUT, which refuses it instead.
//
// Returns the statuses of `tc_resize`.
tc_status tc_resize_output(tc_tensor_t tensor, size_t num_dims, const int64_t* dims, uint32_t flags);

// Changes one dim so that every element keeps its indices, as a KV cache needs.
//
// Shrinking keeps the strides and the storage, so growing and then shrinking reserves room. Growth
// keeps the strides if the result does not overlap itself, and grows the storage as `tc_resize`
// does; the new elements may alias other views. Otherwise the tensor moves, with room to spare, to
// a new storage from the same allocator, and other views keep the old one.
//
// Returns the statuses of `tc_resize`; moving is invalid_state for a storage that is fixed,
// wrapped or not on the CPU.
tc_status tc_resize_axis(tc_tensor_t tensor, int64_t axis, int64_t dim);

// Gives the tensor another layout on its storage, as PyTorch's `as_strided_` does. It never grows
// the storage. Without elements any offset that is not negative is in bounds.
//
// Returns success, invalid_parameter (also for a layout out of bounds), unsupported_parameter, or
// invalid_state when the shape is static.
tc_status tc_set_strided(tc_tensor_t tensor, const struct tc_layout* layout);

// Moves the tensor to another storage, as PyTorch's `set_` does. The storage grows if the layout
// needs it, and its handle stays the caller's.
//
// Returns the statuses of `tc_resize`; a storage on another device, or with data that is not
// aligned for the datatype, is invalid_parameter.
tc_status tc_set_storage(tc_tensor_t tensor, tc_storage_t storage, const struct tc_layout* layout);

// Starts a pool, for the caller to delete. It takes no flags.
//
// `num_threads` counts the calling thread, which works too, so one fewer are started; 0 is one for
// each core that the caller may run on, or fewer under a Linux CPU quota. The pool serves one call
// at a time: a call that finds it busy runs on its own thread. Idle threads poll for 0.2 ms and then
// sleep. The threads have at least 1 MB of stack, and block every signal but those of their own
// faults, such as SIGSEGV.
//
// Returns success, invalid_parameter, out_of_memory, or unsupported_parameter past 1024 threads.
tc_status tc_create_threadpool(size_t num_threads, uint32_t flags, tc_threadpool_t* threadpool_out);

// Makes a pool of the caller's own threads, for the caller to delete. It takes no flags.
//
// `num_threads` is at least 1. `parallel_for` is called on the thread of each call that has large
// work, so several may be running at once. `context` may be NULL, and must outlive those calls.
//
// Returns the statuses of `tc_create_threadpool`.
tc_status tc_wrap_threadpool(size_t num_threads,
                             tc_parallel_for_fn parallel_for,
                             void *context,
                             uint32_t flags,
                             tc_threadpool_t* threadpool_out);

// The threads that work on one call, the calling one included; 1 for NULL.
//
// Returns success or invalid_parameter.
tc_status tc_get_num_threads(tc_threadpool_t threadpool, size_t* num_threads_out);

// Runs the caller's own work on a pool: `task(task_context, index)`, once for each index below
// `num_tasks`. It returns when all have ended, allocates nothing, and takes no flags.
//
// Tasks run in any order, and perhaps all on the calling thread, so none may wait for another.
// `task_context` may be NULL.
//
// Returns success, invalid_parameter, or unsupported_parameter past 2^32 tasks (2^30 on 32 bits).
tc_status tc_parallel_for(size_t num_tasks,
                          tc_task_fn task,
                          void *task_context,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// Deletes the pool, which may be NULL. Its threads end before this returns, or, if a call is
// using them, before that call returns.
//
// Returns success or invalid_parameter.
tc_status tc_delete_threadpool(tc_threadpool_t threadpool);

// Sets every element to `value`. The tensor may overlap itself. It takes no flags.
//
// A value that the datatype cannot hold is refused. A float for an integer datatype must be in
// range, and is truncated. A negative integer wraps into an unsigned datatype if its magnitude
// fits. A finite value above a float datatype's largest is refused, but infinities and NaN pass.
// A real datatype needs an imaginary part of 0. For bool the value is `!= 0`.
//
// Returns success, invalid_parameter, invalid_state for a read-only storage, or
// unsupported_parameter for one that is not on the CPU.
tc_status tc_fill(tc_tensor_t tensor, struct tc_scalar value, uint32_t flags, tc_threadpool_t threadpool);

// Gives `output` the shape of `input`, whose elements are not read, and fills it as `tc_fill` does.
//
// With the default format the output is sized as in `tc_binary`. Any other format also restrides
// it, under the same rule; preserve takes the input's dim order. Flags: TC_FLAG_STRICT_OUTPUT.
//
// Returns the statuses of `tc_binary`.
tc_status tc_full_like(tc_tensor_t input,
                       struct tc_scalar value,
                       tc_memory_format format,
                       tc_tensor_t output,
                       uint32_t flags,
                       tc_threadpool_t threadpool);

// Copies `input`, broadcast to the shape of `output`, which is never resized. It takes no flags.
//
// It casts between any two datatypes. Floats round once, to nearest even; float to integer
// truncates and saturates, NaN giving 0; integer to integer wraps; complex to real keeps the real
// part; to bool is `!= 0`. The two may overlap, as in `tc_binary`.
//
// Returns the statuses of `tc_binary`.
tc_status tc_copy(tc_tensor_t input, tc_tensor_t output, uint32_t flags, tc_threadpool_t threadpool);

// `output = op(input)`, under the rules of `tc_binary`; convert alone may drop a category.
//
// `params` are those that the operator lists, and each must be a value that `tc_fill` would take
// for the input's datatype, except that clamp's bounds saturate. Flags: TC_FLAG_STRICT_OUTPUT.
//
// Returns the statuses of `tc_binary`.
tc_status tc_unary(tc_unary_op op,
                   size_t num_params,
                   const struct tc_scalar* params,
                   tc_tensor_t input,
                   tc_tensor_t output,
                   uint32_t flags,
                   tc_threadpool_t threadpool);

// `output = op(a, b)`. Flags: TC_FLAG_STRICT_OUTPUT.
//
// Inputs take any layout, broadcast, and promote as in PyTorch. The result is rounded to the
// promoted datatype and then cast to the output's; a cast that would drop a category (complex >
// float > integer > bool) is refused. Integers wrap.
//
// An output of the right shape keeps its strides. Any other is resized as by `tc_resize_output`,
// in the dim order of the first input with the result's shape and no zero stride, else contiguous;
// that is refused if it is also an input, or has elements and is not dense. While another tensor is
// on its storage, it may take only bytes that it has covered before, and those past the storage's end.
//
// The output may overlap the inputs: the result is as if every input were read first, which may
// allocate unless the two coincide. It must not overlap itself: with its dims above 1 sorted by
// stride, each stride exceeds the largest offset that those before it reach.
//
// Returns success, invalid_parameter, out_of_memory, invalid_state when the output is read-only or
// cannot be resized, or unsupported_parameter when the operator has no meaning for the datatypes
// or a tensor is not on the CPU.
tc_status tc_binary(tc_binary_op op,
                    tc_tensor_t a,
                    tc_tensor_t b,
                    tc_tensor_t output,
                    uint32_t flags,
                    tc_threadpool_t threadpool);

// `tc_binary` with a scalar for `b`, which can raise only the category of the result.
//
// The scalar is a number, which `a`'s datatype need not hold: uint8 200 modulo 256 is 200, and its minimum
// with 300 is 200. An integer result wraps: uint8 0 minus the integer 128 is 128, even in an fp32
// output, while minus the float 128 it is -128. Beside fp16 and bf16 the scalar is held in fp32.
// Raising integers to a negative integer scalar is refused.
//
// Returns the statuses of `tc_binary`.
tc_status tc_binary_scalar(tc_binary_op op,
                           tc_tensor_t a,
                           struct tc_scalar b,
                           tc_tensor_t output,
                           uint32_t flags,
                           tc_threadpool_t threadpool);

// The datatypes and shapes of the first `num_outputs` outputs. It is pure: the inputs' `data`, `size` and
// `strides` are not looked at. Either `_out` array may be NULL.
//
// Where the datatype is the caller's to choose, it gives the first input's, int8 for quantize, and fp32
// for dequantize.
//
// Returns success, invalid_parameter, or unsupported_parameter when the operator has no meaning for the datatypes.
tc_status tc_infer_operator(const struct tc_operator* op,
                            size_t num_inputs,
                            const struct tc_array* inputs,
                            size_t num_outputs,
                            tc_datatype* datatypes_out,
                            struct tc_shape* shapes_out);

// Runs an operator on arrays. Each output has the inferred shape already. It takes no flags.
//
// An elementwise result is cast to the output as in `tc_binary`. Reductions, scans, softmax and norms work
// in fp32 or wider (int64 for integers) and round once, so a sum of fp16 into fp32 does not overflow. No cast
// may drop a category, except in convert and quantize.
//
// Outputs may overlap inputs as in `tc_binary`, but not one another. The call allocates only for a top_k of
// more than 1024, for more than 18 inputs, for attention on several threads or at a width above 128, to
// accumulate into fp16 or bf16, and to copy an input that an output overlaps. An x with the first output's
// address and layout needs no copy, except in index, gather and pad; nor does any such input of an elementwise
// operator.
//
// The call takes no lock, except that work large enough to share among threads briefly locks the pool's handle.
//
// On the same layouts an operator gives the same bits here, on tensors and in a graph, on any pool and any
// instruction set. An input that is copied has the copy's layout, without gaps, unless it overlaps itself.
// In a graph, an operand without dims promotes like any other, which may change the result. Over the last axes
// of a contiguous input, a row's bits do not depend on the other rows, their number or its address: a batch of 1
// and a batch of 64 agree.
//
// Returns the statuses of `tc_infer_operator`, or out_of_memory. A message names the operand, as in `inputs[1]`.
tc_status tc_run_operator(const struct tc_operator* op,
                          size_t num_inputs,
                          const struct tc_array* inputs,
                          size_t num_outputs,
                          const struct tc_array* outputs,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// As `tc_run_operator`, on tensors, and it sizes the outputs as `tc_binary` does. A NULL tensor is an absent
// operand. Flags: TC_FLAG_STRICT_OUTPUT.
//
// Returns the statuses of `tc_binary`.
tc_status tc_apply_operator(const struct tc_operator* op,
                            size_t num_inputs,
                            const tc_tensor_t* inputs,
                            size_t num_outputs,
                            const tc_tensor_t* outputs,
                            uint32_t flags,
                            tc_threadpool_t threadpool);

// Quantizes each row of a real float tensor by its own range, as XNNPACK does, working in fp32.
//
// A row is one index of the dims before the last `num_nonbatch_dims`. `params_out` gets one entry
// for each row, in row-major order; `num_params` is its room. `output` is int8 or uint8, and is
// sized as in `tc_binary`. A finite row gets a finite positive scale; a row with NaN or infinity
// gets a NaN scale, zero point 0 and all zeros. Flags: TC_FLAG_STRICT_OUTPUT.
//
// Returns the statuses of `tc_binary`; too little room is invalid_parameter.
tc_status tc_quantize_dynamic(tc_tensor_t input,
                              size_t num_nonbatch_dims,
                              tc_tensor_t output,
                              size_t num_params,
                              struct tc_quantization_params* params_out,
                              uint32_t flags,
                              tc_threadpool_t threadpool);

// The inverse of `tc_quantize_dynamic`: `(input - zero_point) * scale` in fp32, with each row's params.
//
// `input` is int8 or uint8, and `num_params` is at least its number of rows. `output` is float or
// complex, and is sized as in `tc_binary`. Flags: TC_FLAG_STRICT_OUTPUT.
//
// Returns the statuses of `tc_binary`.
tc_status tc_dequantize_dynamic(tc_tensor_t input,
                                size_t num_nonbatch_dims,
                                size_t num_params,
                                const struct tc_quantization_params* params,
                                tc_tensor_t output,
                                uint32_t flags,
                                tc_threadpool_t threadpool);

// Checks the restrictions on input lists: not empty, equally long, one datatype throughout, and
// equal shapes at equal positions. Flags: TC_FLAG_MIXED_DATATYPES.
//
// Returns success, invalid_parameter, or unsupported_parameter past 64 lists.
tc_status tc_foreach_check(size_t num_lists, const struct tc_tensor_list* lists, uint32_t flags);

// Says whether all tensors share one device and datatype and are dense, corresponding tensors have
// equal strides (dims of 1 aside), and `scalar`, which may be NULL, does not change the result's datatype.
//
// It is for a caller with kernels of its own: the calls below choose a route for each entry, and
// give the same bits on either.
//
// Returns the statuses of `tc_foreach_check`; mixed datatypes are not refused.
tc_status tc_foreach_can_use_fast_route(size_t num_lists,
                                        const struct tc_tensor_list* lists,
                                        const struct tc_scalar* scalar,
                                        bool* result_out);

// `tc_unary` on each entry, under the rules of `tc_foreach_binary`.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_unary(tc_unary_op op,
                           size_t num_params,
                           const struct tc_scalar* params,
                           struct tc_tensor_list inputs,
                           struct tc_tensor_list outputs,
                           uint32_t flags,
                           tc_threadpool_t threadpool);

// `tc_binary` on each entry. Flags: TC_FLAG_MIXED_DATATYPES, TC_FLAG_STRICT_OUTPUT.
//
// The input lists must pass `tc_foreach_check`, so nothing broadcasts. `outputs` is as long, and may
// have any datatypes; for work in place, pass an input list. Everything is checked, and every output
// grown, before the first write. An output is refused if its byte range meets another entry's output
// or input, or if it must be resized and stands twice in the lists.
//
// Returns the statuses of `tc_binary`.
tc_status tc_foreach_binary(tc_binary_op op,
                            struct tc_tensor_list a,
                            struct tc_tensor_list b,
                            struct tc_tensor_list outputs,
                            uint32_t flags,
                            tc_threadpool_t threadpool);

// `tc_binary_scalar` on each entry, under the rules of `tc_foreach_binary`.
//
// `num_scalars` is 1, or one for each tensor.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_binary_scalar(tc_binary_op op,
                                   struct tc_tensor_list a,
                                   size_t num_scalars,
                                   const struct tc_scalar* scalars,
                                   struct tc_tensor_list outputs,
                                   uint32_t flags,
                                   tc_threadpool_t threadpool);

// `tc_copy` on each entry, under the rules of `tc_foreach_binary`. Flags: TC_FLAG_MIXED_DATATYPES.
//
// Each output has its input's shape already, and any datatype.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_copy(struct tc_tensor_list inputs,
                          struct tc_tensor_list outputs,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// `tc_fill` on each tensor. Flags: TC_FLAG_MIXED_DATATYPES.
//
// `num_values` is 1, or one for each tensor. No two tensors' byte ranges may meet.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_fill(struct tc_tensor_list tensors,
                          size_t num_values,
                          const struct tc_scalar* values,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// `outputs = a + alpha * b`, PyTorch's add with alpha, under the rules of `tc_foreach_binary`.
//
// `num_alphas` is 1, or one for each tensor. The tensors alone decide the result's datatype, which is
// not bool. An alpha must be a value that `tc_fill` would take for that datatype (fp32 for fp16 and
// bf16), and not a float if the datatype is an integer one.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_add_scaled(struct tc_tensor_list a,
                                struct tc_tensor_list b,
                                size_t num_alphas,
                                const struct tc_scalar* alphas,
                                struct tc_tensor_list outputs,
                                uint32_t flags,
                                tc_threadpool_t threadpool);

// `outputs = a + value * b * c`, under the rules of `tc_foreach_add_scaled`.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_addcmul(struct tc_tensor_list a,
                             struct tc_tensor_list b,
                             struct tc_tensor_list c,
                             size_t num_values,
                             const struct tc_scalar* values,
                             struct tc_tensor_list outputs,
                             uint32_t flags,
                             tc_threadpool_t threadpool);

// `outputs = a + value * b / c`, under the rules of `tc_foreach_add_scaled`, but not for integers.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_addcdiv(struct tc_tensor_list a,
                             struct tc_tensor_list b,
                             struct tc_tensor_list c,
                             size_t num_values,
                             const struct tc_scalar* values,
                             struct tc_tensor_list outputs,
                             uint32_t flags,
                             tc_threadpool_t threadpool);

// `outputs = a + weight * (b - a)`, under the rules of `tc_foreach_add_scaled`, but not for integers.
//
// Weights of 0 and 1 give `a` and `b` exactly, where `b - a` is finite.
//
// Returns the statuses of `tc_foreach_binary`.
tc_status tc_foreach_lerp(struct tc_tensor_list a,
                          struct tc_tensor_list b,
                          size_t num_weights,
                          const struct tc_scalar* weights,
                          struct tc_tensor_list outputs,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// The norm of each tensor, and of all their elements together. Flags: TC_FLAG_MIXED_DATATYPES.
//
// The tensors are fp16, bf16, fp32 or fp64. A NULL one, which stands for a missing gradient, has the
// norm 0, as does one without elements. Sums are taken in fp64, and squaring neither overflows nor
// underflows; any NaN gives NaN. `num_norms` is the room in `norms_out`: one for each tensor, or 0 if
// only the total is wanted. `total_out` may be NULL.
//
// Returns success, invalid_parameter, out_of_memory, or unsupported_parameter for another datatype
// or a tensor that is not on the CPU.
tc_status tc_foreach_norm(tc_norm norm,
                          struct tc_tensor_list tensors,
                          size_t num_norms,
                          double* norms_out,
                          double* total_out,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// Scales the tensors in place so that their total norm is at most `max_norm`, as PyTorch's
// `clip_grad_norm_` does. Flags: TC_FLAG_MIXED_DATATYPES.
//
// The tensors are as for `tc_foreach_norm`, and no two byte ranges may meet. The factor is
// `max_norm / (total + 1e-6)`, unless that is 1 or more; so a NaN total makes every element NaN.
// `max_norm` is at least 0, and infinity never scales. `total_out`, which may be NULL, gets the total
// before scaling.
//
// Returns the statuses of `tc_foreach_norm`, or invalid_state for a read-only storage.
tc_status tc_foreach_clip_norm(tc_norm norm,
                               struct tc_tensor_list tensors,
                               double max_norm,
                               double* total_out,
                               uint32_t flags,
                               tc_threadpool_t threadpool);

// Multiplies the tensors in place by `inverse_scale`, which is finite, and says whether any element
// is infinite or NaN afterwards. Flags: TC_FLAG_MIXED_DATATYPES.
//
// The tensors are as for `tc_foreach_clip_norm`. `found_non_finite_out` may be NULL.
//
// Returns the statuses of `tc_foreach_clip_norm`.
tc_status tc_foreach_unscale(struct tc_tensor_list tensors,
                             double inverse_scale,
                             bool* found_non_finite_out,
                             uint32_t flags,
                             tc_threadpool_t threadpool);

// One step of `torch.optim.SGD`, in one pass over memory. Flags: TC_FLAG_MIXED_DATATYPES.
//
// The lists are equally long, with equal shapes at equal positions and any strides. An entry whose
// gradient is NULL is skipped: nothing else of it is looked at. A parameter is fp16, bf16, fp32 or fp64.
// Its state has the same datatype, or fp32 beside fp16 and bf16; so may its gradient, with the flag.
// No parameter's or state's byte range may meet another's, or another entry's gradient.
//
// `steps` has a count for each parameter, which starts at 0; the call adds 1 where it does not skip.
// At a count of 0 the momentum buffer is written without being read. Without momentum,
// `momentum_buffers` and the counts are left alone, and both may be empty.
//
// Returns success, invalid_parameter, out_of_memory, invalid_state for a read-only storage, or
// unsupported_parameter for another datatype or a tensor that is not on the CPU.
tc_status tc_foreach_sgd(const struct tc_sgd_options* options,
                         struct tc_tensor_list parameters,
                         struct tc_tensor_list gradients,
                         struct tc_tensor_list momentum_buffers,
                         size_t num_steps,
                         int64_t* steps,
                         uint32_t flags,
                         tc_threadpool_t threadpool);

// One step of `torch.optim.Adam` or `AdamW`, in one pass over memory. Flags: TC_FLAG_MIXED_DATATYPES.
//
// The lists and `steps` are as for `tc_foreach_sgd`, but fill the state with zeros before the first
// step. `max_exp_avg_sqs` is ignored without `amsgrad`. Squares in fp16 are refused, since small
// ones would vanish: beside fp16 parameters, make the state fp32.
//
// Returns the statuses of `tc_foreach_sgd`.
tc_status tc_foreach_adam(const struct tc_adam_options* options,
                          struct tc_tensor_list parameters,
                          struct tc_tensor_list gradients,
                          struct tc_tensor_list exp_avgs,
                          struct tc_tensor_list exp_avg_sqs,
                          struct tc_tensor_list max_exp_avg_sqs,
                          size_t num_steps,
                          int64_t* steps,
                          uint32_t flags,
                          tc_threadpool_t threadpool);

// Checks, pins and chunks up to 8 lists, and makes a plan for the caller to delete.
//
// The lists must pass `tc_foreach_check` with these flags (TC_FLAG_MIXED_DATATYPES), except that a
// tensor may be NULL. Bit `i` of `written_lists` lets calls write to list `i`. A tensor of such a list
// must not overlap itself, nor may its byte range meet that of any other tensor of the plan, unless
// that one is of the same entry, is not written, and coincides with it. The arrays are copied. The
// storages stay alive and pinned until the plan is deleted.
//
// Each `tc_foreach_plan_` function is its `tc_foreach_` namesake, with the numbers of the plan's lists
// in place of lists. It takes no flags, resizes nothing and never allocates. It refuses a NULL tensor
// where its namesake would, and returns invalid_state if a tensor of a list that it uses has since been
// deleted, or given another layout or storage. Any number of calls may use a plan at once.
//
// Returns success, invalid_parameter, out_of_memory, invalid_state for a written tensor on a read-only
// storage, or unsupported_parameter past 8 lists or for a tensor that is not on the CPU.
tc_status tc_create_foreach_plan(size_t num_lists,
                                 const struct tc_tensor_list* lists,
                                 uint32_t written_lists,
                                 uint32_t flags,
                                 tc_foreach_plan_t* plan_out);

// Deletes the plan, which may be NULL, and unpins its storages once no call is using it.
//
// Returns success or invalid_parameter.
tc_status tc_delete_foreach_plan(tc_foreach_plan_t plan);

// Calls `kernel` on chunks that together hold every element of every list once. It takes no flags.
//
// Chunks come in no fixed order or sizes, and with a pool on several threads at once. Each has at most
// `max_elements`, unless that is 0. Where an entry's tensors are not dense and alike, the arrays may be
// copies, which the library writes back. `context` may be NULL. Once the kernel has returned anything
// but success, no further chunk starts.
//
// Returns success, invalid_parameter, invalid_state as `tc_create_foreach_plan` describes, or the
// kernel's status if that is a failure that `tc_status` names. Any other number, such as XNNPACK's 1, 5 and 8,
// becomes invalid_state, and the message gives it.
tc_status tc_foreach_plan_run(tc_foreach_plan_t plan,
                              tc_chunk_fn kernel,
                              void *context,
                              size_t max_elements,
                              uint32_t flags,
                              tc_threadpool_t threadpool);

// `tc_foreach_unary` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_unary(tc_foreach_plan_t plan,
                                tc_unary_op op,
                                size_t num_params,
                                const struct tc_scalar* params,
                                size_t inputs,
                                size_t outputs,
                                uint32_t flags,
                                tc_threadpool_t threadpool);

// `tc_foreach_binary` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_binary(tc_foreach_plan_t plan,
                                 tc_binary_op op,
                                 size_t a,
                                 size_t b,
                                 size_t outputs,
                                 uint32_t flags,
                                 tc_threadpool_t threadpool);

// `tc_foreach_binary_scalar` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_binary_scalar(tc_foreach_plan_t plan,
                                        tc_binary_op op,
                                        size_t a,
                                        size_t num_scalars,
                                        const struct tc_scalar* scalars,
                                        size_t outputs,
                                        uint32_t flags,
                                        tc_threadpool_t threadpool);

// `tc_foreach_copy` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_copy(tc_foreach_plan_t plan,
                               size_t inputs,
                               size_t outputs,
                               uint32_t flags,
                               tc_threadpool_t threadpool);

// `tc_foreach_fill` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_fill(tc_foreach_plan_t plan,
                               size_t tensors,
                               size_t num_values,
                               const struct tc_scalar* values,
                               uint32_t flags,
                               tc_threadpool_t threadpool);

// `tc_foreach_add_scaled` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_add_scaled(tc_foreach_plan_t plan,
                                     size_t a,
                                     size_t b,
                                     size_t num_alphas,
                                     const struct tc_scalar* alphas,
                                     size_t outputs,
                                     uint32_t flags,
                                     tc_threadpool_t threadpool);

// `tc_foreach_addcmul` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_addcmul(tc_foreach_plan_t plan,
                                  size_t a,
                                  size_t b,
                                  size_t c,
                                  size_t num_values,
                                  const struct tc_scalar* values,
                                  size_t outputs,
                                  uint32_t flags,
                                  tc_threadpool_t threadpool);

// `tc_foreach_addcdiv` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_addcdiv(tc_foreach_plan_t plan,
                                  size_t a,
                                  size_t b,
                                  size_t c,
                                  size_t num_values,
                                  const struct tc_scalar* values,
                                  size_t outputs,
                                  uint32_t flags,
                                  tc_threadpool_t threadpool);

// `tc_foreach_lerp` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_lerp(tc_foreach_plan_t plan,
                               size_t a,
                               size_t b,
                               size_t num_weights,
                               const struct tc_scalar* weights,
                               size_t outputs,
                               uint32_t flags,
                               tc_threadpool_t threadpool);

// `tc_foreach_norm` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_norm(tc_foreach_plan_t plan,
                               tc_norm norm,
                               size_t tensors,
                               size_t num_norms,
                               double* norms_out,
                               double* total_out,
                               uint32_t flags,
                               tc_threadpool_t threadpool);

// `tc_foreach_clip_norm` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_clip_norm(tc_foreach_plan_t plan,
                                    tc_norm norm,
                                    size_t tensors,
                                    double max_norm,
                                    double* total_out,
                                    uint32_t flags,
                                    tc_threadpool_t threadpool);

// `tc_foreach_unscale` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_unscale(tc_foreach_plan_t plan,
                                  size_t tensors,
                                  double inverse_scale,
                                  bool* found_non_finite_out,
                                  uint32_t flags,
                                  tc_threadpool_t threadpool);

// `tc_foreach_sgd` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_sgd(tc_foreach_plan_t plan,
                              const struct tc_sgd_options* options,
                              size_t parameters,
                              size_t gradients,
                              size_t momentum_buffers,
                              size_t num_steps,
                              int64_t* steps,
                              uint32_t flags,
                              tc_threadpool_t threadpool);

// `tc_foreach_adam` on lists of a plan: see `tc_create_foreach_plan`.
tc_status tc_foreach_plan_adam(tc_foreach_plan_t plan,
                               const struct tc_adam_options* options,
                               size_t parameters,
                               size_t gradients,
                               size_t exp_avgs,
                               size_t exp_avg_sqs,
                               size_t max_exp_avg_sqs,
                               size_t num_steps,
                               int64_t* steps,
                               uint32_t flags,
                               tc_threadpool_t threadpool);

// Gives each buffer an offset in one arena, such that buffers alive at the same step never overlap.
//
// `offsets_out` has room for `num_buffers` values. The arena's size is the end of its highest buffer,
// and its address must have the largest alignment asked for. The same call gives the same plan.
//
// By default the plan is never worse than placing the largest first, each into the tightest gap. The one
// exception is a problem of more than 8192 buffers that leave too many gaps to compare in linear time: its
// plan is built from the bottom up, which is usually smaller but may be larger. With TC_FLAG_THOROUGH a search
// improves the plan until it meets `tc_plan_memory_lower_bound`, or for a fixed number of steps, which take a
// few seconds.
//
// Returns success, invalid_parameter (also for an arena past PTRDIFF_MAX), unsupported_parameter for
// more than 2^24 buffers, or out_of_memory.
tc_status tc_plan_memory(size_t num_buffers,
                         const struct tc_buffer_request* buffers,
                         uint32_t flags,
                         size_t* offsets_out,
                         size_t* arena_size_out);

// The most bytes that are alive at one step. No arena is smaller, and alignment may force a larger one.
//
// Returns the statuses of `tc_plan_memory`.
tc_status tc_plan_memory_lower_bound(size_t num_buffers,
                                     const struct tc_buffer_request* buffers,
                                     size_t* size_out);

// Makes an empty graph, for the caller to delete. It takes no flags.
//
// Returns success, invalid_parameter or out_of_memory.
tc_status tc_create_subgraph(uint32_t flags, tc_subgraph_t* subgraph_out);

// Adds a value of a datatype that is not quantized. Ids count from 0.
//
// Flags: TC_FLAG_EXTERNAL_INPUT or TC_FLAG_EXTERNAL_OUTPUT, for a value that lies in the caller's
// buffer. Nodes may read an external output too.
//
// Returns, as every `tc_define_` function does, the statuses that `tc_subgraph_t` lists.
tc_status tc_define_value(tc_subgraph_t subgraph, tc_datatype datatype, uint32_t flags, uint32_t* id_out);

// Adds a qdint8 or qduint8 value, with one `tc_quantization_params` for each index of the dims
// before its last `num_nonbatch_dims`. Flags: those of `tc_define_value`.
//
// Convert nodes turn floats into such a value and back, and custom nodes may read and write one. Other
// nodes can take only its shape. An external one's params are bound as `id | TC_ID_PARAMS`.
tc_status tc_define_quantized_value(tc_subgraph_t subgraph,
                                    tc_datatype datatype,
                                    size_t num_nonbatch_dims,
                                    uint32_t flags,
                                    uint32_t* id_out);

// Adds a value with the datatype, the present layout and the elements of a tensor on the CPU.
//
// It shares the storage, with no copy, and keeps it alive and pinned until the subgraph and its
// runtimes are deleted. Each invoke reads the elements anew, so the caller may change them in between.
// The tensor stays the caller's, and may be deleted at once.
tc_status tc_define_constant(tc_subgraph_t subgraph, tc_tensor_t tensor, uint32_t* id_out);

// Makes the external output `output_id` state: it lies in the buffer of `input_id`, whose elements it
// overwrites. `input_id` is an external input or, for a second update, such an output. It takes no flags.
//
// The two have one datatype, which is not quantized, and one shape at every reshape. Only the external
// input is bound, and its buffer is checked as an output's is. Nodes that read `input_id`, or a view of
// it, get the old elements: they run before the node that writes `output_id`, and `tc_create_runtime`
// refuses a graph in which one cannot. The writer may read them too. An elementwise operator, index_put
// and scatter then work in place; any other input that shows those elements is copied first.
tc_status tc_define_state(tc_subgraph_t subgraph, uint32_t input_id, uint32_t output_id, uint32_t flags);

// Adds a node that acts as `tc_run_operator`. An absent operand is TC_NO_VALUE. It takes no flags.
//
// An index out of range fails the invoke with invalid_parameter, before this node writes anything. A param
// is a number: the code of a dim is invalid_parameter.
//
// Its scratch is planned, so an invoke still allocates nothing. There is scratch for every thread of the
// largest pool that was made before the runtime's first reshape, or its first after `tc_reset_plan`.
tc_status tc_define_operator(tc_subgraph_t subgraph,
                             const struct tc_operator* op,
                             size_t num_inputs,
                             const uint32_t* input_ids,
                             size_t num_outputs,
                             const uint32_t* output_ids,
                             uint32_t flags);

// Adds a node that acts as `tc_unary`. It takes no flags.
//
// convert also quantizes a real float value as `tc_quantize_dynamic` does, and dequantizes.
tc_status tc_define_unary(tc_subgraph_t subgraph,
                          tc_unary_op op,
                          size_t num_params,
                          const struct tc_scalar* params,
                          uint32_t input_id,
                          uint32_t output_id,
                          uint32_t flags);

// Adds a node that acts as `tc_binary`. It takes no flags.
tc_status tc_define_binary(tc_subgraph_t subgraph,
                           tc_binary_op op,
                           uint32_t a_id,
                           uint32_t b_id,
                           uint32_t output_id,
                           uint32_t flags);

// Adds a node that acts as `tc_binary_scalar`. It takes no flags.
tc_status tc_define_binary_scalar(tc_subgraph_t subgraph,
                                  tc_binary_op op,
                                  uint32_t a_id,
                                  struct tc_scalar b,
                                  uint32_t output_id,
                                  uint32_t flags);

// Adds a node whose output has the input's elements, in row-major order, in another shape. It
// takes no flags.
//
// A dim is a size, -1 (once) to infer it, one from `tc_define_dim`, or `TC_DIM_OF_AXIS + axis` for a dim
// of `like_id`. That may be any value, or TC_NO_VALUE where no dim needs it. The output has the input's
// datatype, and is a view where `tc_layout_reshape` can make one, and otherwise a copy.
tc_status tc_define_reshape(tc_subgraph_t subgraph,
                            size_t num_dims,
                            const int64_t* dims,
                            uint32_t like_id,
                            uint32_t input_id,
                            uint32_t output_id,
                            uint32_t flags);

// Adds a view by the rule of `tc_layout_expand`, with the input's datatype. It takes no flags.
//
// A dim is a size, -1 to keep the input's, one from `tc_define_dim`, or `TC_DIM_OF_AXIS + axis` for a
// dim of `like_id`, which is as for `tc_define_reshape`.
tc_status tc_define_expand(tc_subgraph_t subgraph,
                           size_t num_dims,
                           const int64_t* dims,
                           uint32_t like_id,
                           uint32_t input_id,
                           uint32_t output_id,
                           uint32_t flags);

// Adds a view by the rule of `tc_layout_permute`, with the input's datatype. It takes no flags.
tc_status tc_define_permute(tc_subgraph_t subgraph,
                            size_t num_axes,
                            const int64_t* axes,
                            uint32_t input_id,
                            uint32_t output_id,
                            uint32_t flags);

// Adds a view by the rule of `tc_layout_slice`, with the input's datatype. It takes no flags.
//
// A bound is an index, a dim from `tc_define_dim`, or `TC_DIM_OF_AXIS + axis` for a dim of `like_id`.
// That is as for `tc_define_reshape`. `tc_set_slice_bounds` changes the bounds between runs.
tc_status tc_define_slice(tc_subgraph_t subgraph,
                          int64_t axis,
                          int64_t start,
                          int64_t end,
                          int64_t step,
                          uint32_t like_id,
                          uint32_t input_id,
                          uint32_t output_id,
                          uint32_t flags);

// Adds a node that joins one or more inputs of the output's datatype, by the rule of
// `tc_shape_concatenate`. It takes no flags.
tc_status tc_define_concatenate(tc_subgraph_t subgraph,
                                int64_t axis,
                                size_t num_inputs,
                                const uint32_t* input_ids,
                                uint32_t output_id,
                                uint32_t flags);

// Adds a node whose output has the input's shape, and `value` everywhere, by the rules of `tc_fill`.
// It never reads the input's elements. It takes no flags.
tc_status tc_define_full_like(tc_subgraph_t subgraph,
                              struct tc_scalar value,
                              uint32_t input_id,
                              uint32_t output_id,
                              uint32_t flags);

// Names a value, for messages and pictures. Runtimes that exist already keep the old name.
//
// The name is copied. It is any bytes, best UTF-8, and NULL or "" removes it.
//
// Returns success, invalid_parameter, out_of_memory, or unsupported_parameter past 4096 bytes.
tc_status tc_set_value_name(tc_subgraph_t subgraph, uint32_t id, const char* name);

// As `tc_set_value_name`, for the node that has `output_id` among its outputs.
tc_status tc_set_node_name(tc_subgraph_t subgraph, uint32_t output_id, const char* name);

// Deletes the subgraph, which may be NULL. Its runtimes go on working.
//
// Returns success or invalid_parameter.
tc_status tc_delete_subgraph(tc_subgraph_t subgraph);

// Adds an integer, such as a position, that `tc_set_integer` changes between runs. In each runtime it
// starts as `value`. `*dim_out` stands for it, and is used as that of `tc_define_dim` is. It takes no flags.
tc_status tc_define_integer(tc_subgraph_t subgraph, int64_t value, uint32_t flags, int64_t* dim_out);

// Adds a dim that each reshape works out as `a op b`. It takes no flags.
//
// `op` is add, subtract, multiply, minimum, maximum, floor_divide or floor_remainder; others are
// unsupported_parameter. An operand is a number, an earlier `*dim_out`, or `TC_DIM_OF_AXIS + axis` for a
// dim of `like_id`, which may otherwise be TC_NO_VALUE.
//
// `*dim_out` is a code, and not a number to do arithmetic on: a code plus a small number, or plus another
// code, is invalid_parameter where it is passed. In this subgraph it may be a dim of a reshape
// or expand node, or a bound of a slice node, but no param. It is never inferred, counted from the end or
// clamped: the reshape is invalid_parameter if it overflows, divides by 0 or is negative, and if as a bound it
// lies past the axis or puts the start after the end. Messages number integers and dims together, from 0.
tc_status tc_define_dim(tc_subgraph_t subgraph,
                        tc_binary_op op,
                        int64_t a,
                        int64_t b,
                        uint32_t like_id,
                        uint32_t flags,
                        int64_t* dim_out);

// Adds a node that the caller's callbacks reshape and run, with any number of inputs and outputs of
// any datatypes. A failed call calls no callback, not even `release`.
//
// Like any node it is dropped when nothing needs its outputs; one without outputs always runs. It may write
// to the caller's memory, and fusion moves no read of that past it.
//
// Flags: TC_FLAG_STRIDED_INPUTS, without which an input that is not contiguous is copied first; and
// TC_FLAG_IN_PLACE, which needs an input and an output. With it the first output may have the `data` of
// the first input, at any shapes, if that is contiguous and nothing else will read it. It also may not.
tc_status tc_define_custom(tc_subgraph_t subgraph,
                           const struct tc_custom_node* node,
                           size_t num_inputs,
                           const uint32_t* input_ids,
                           size_t num_outputs,
                           const uint32_t* output_ids,
                           uint32_t flags);

// Makes a runtime of the subgraph as it is now, for the caller to delete. It outlives the subgraph,
// and one subgraph may make many. `options` may be NULL.
//
// Nodes that neither an external output nor a custom node without outputs depends on are dropped, and
// chains of elementwise nodes are fused.
//
// Returns success, invalid_parameter (also for a cycle, state that cannot be ordered, or a value that is
// read or is an external output but has no producer), unsupported_parameter or out_of_memory.
tc_status tc_create_runtime(tc_subgraph_t subgraph,
                            const struct tc_runtime_options* options,
                            tc_runtime_t* runtime_out);

// Gives an external input a shape, which takes effect at the reshape that is now owed.
//
// Returns success, invalid_parameter, invalid_state or unsupported_parameter.
tc_status tc_reshape_external_value(tc_runtime_t runtime, uint32_t id, size_t num_dims, const int64_t* dims);

// Gives new bounds to the slice node whose output is `output_id`, in this runtime alone. They are
// as for `tc_define_slice`, and take effect at the reshape that is now owed.
//
// Returns success, invalid_parameter (also for a slice that was dropped), invalid_state, or
// unsupported_parameter for a bound from `tc_define_dim` or `tc_define_integer`.
tc_status tc_set_slice_bounds(tc_runtime_t runtime, uint32_t output_id, int64_t start, int64_t end);

// Gives a value to an integer from `tc_define_integer`, in this runtime alone. It takes effect at the
// reshape that is now owed.
//
// Returns success, invalid_parameter or invalid_state.
tc_status tc_set_integer(tc_runtime_t runtime, int64_t dim, int64_t value);

// Propagates shapes through the nodes that the changes since the last reshape reach.
//
// success: all fits the workspace and the buffers already bound, so invoke may follow at once, and
// neither call allocates. reallocation_required: the shapes are in place, but a setup must come
// first, and until then it repeats. The plan is kept while it is valid for the new shapes, so one
// reshape and setup at the largest shapes reserves for the smaller. The exception is a reshape node that
// needs no copy at the largest shapes whatever its input's strides, but needs one at a smaller shape: the
// dims [4, -1] leave a transposed [4, 6] as it is, but must copy a transposed [2, 6], which asks for a setup.
// Without a reserve, a value that outgrows its bytes gets up to half as many again, where there is room.
//
// A failure keeps the values' old shapes and leaves the requested ones pending. It is
// invalid_parameter for shapes that do not suit a node, invalid_state for a needed input without a
// shape, unsupported_parameter, out_of_memory, or what a callback returned.
tc_status tc_reshape_runtime(tc_runtime_t runtime);

// What a value's definition says, for a caller who checks buffers before binding them. It needs no reshape.
//
// Returns success, invalid_parameter, invalid_state or unsupported_parameter.
tc_status tc_get_value_info(tc_runtime_t runtime, uint32_t id, struct tc_value_info* info_out);

// The shape that the last successful reshape gave a value, internal ones included.
//
// Returns success, invalid_parameter, or invalid_state before that reshape and for a value whose
// node was dropped.
tc_status tc_get_value_shape(tc_runtime_t runtime, uint32_t id, struct tc_shape* shape_out);

// The bytes of workspace that the plan of the last reshape takes; 0 before the first. A setup that
// binds strides may raise it. It includes the headroom of values that have grown, which a setup gives up
// for a workspace that is too small with it.
//
// Returns success, invalid_parameter or invalid_state; and out_of_memory only between a setup that
// binds strides and the one that binds the last buffer.
tc_status tc_get_workspace_size(tc_runtime_t runtime, size_t* size_out);

// As `tc_get_workspace_size`, for the most bytes that are alive at one step of that plan. No
// placement of its buffers could take less.
tc_status tc_get_workspace_lower_bound(tc_runtime_t runtime, size_t* size_out);

// Makes the runtime work in `storage`, which it keeps alive, instead of memory of its own. NULL goes
// back to its own. A setup is then owed.
//
// Runtimes that never run at once may share one storage: each setup grows it as needed, and all
// follow when it moves. An invoke that finds it pinned, as by another, is invalid_state. For the
// caller's own bytes use `tc_wrap_storage`. They must be aligned to 8, and 64 is faster.
//
// Returns success, invalid_parameter, invalid_state (also for a read-only storage), or
// unsupported_parameter for one that is not on the CPU.
tc_status tc_set_workspace(tc_runtime_t runtime, tc_storage_t storage);

// Forgets the sizes that earlier shapes needed, and frees the workspace if it is the runtime's own. It
// takes no flags.
//
// Shapes, integers and buffers are kept, and a reshape and a setup are owed. Those trim the workspace to
// what the shapes of that reshape need; the setup need not bind anything.
//
// Returns success, invalid_parameter or invalid_state.
tc_status tc_reset_plan(tc_runtime_t runtime, uint32_t flags);

// Binds these buffers, keeps the others, and grows the workspace.
//
// A setup stays owed until every external value whose elements are read or written has a buffer,
// which may take several calls. The params of a quantized input need one too; an output's are written
// only if they are bound. The buffers stay the caller's, and the runtime keeps their addresses.
// Slices of one buffer that share no element may be bound side by side, each with its strides. Two whose
// strides are so entangled that a search of 65,536 steps cannot tell are refused as if they overlapped.
//
// Returns success; invalid_parameter for a buffer, given or kept, that is short or misaligned, an
// output that overlaps itself, another bound buffer or a constant, or a buffer in the workspace;
// invalid_state while a reshape is owed, or when the caller's workspace cannot grow;
// unsupported_parameter; out_of_memory; or what a callback returned.
tc_status tc_setup_runtime(tc_runtime_t runtime, size_t num_values, const struct tc_external_value* values);

// Runs the graph, and allocates nothing.
//
// When a node or a hook fails, no later node runs, and the outputs' values are unspecified. State is new
// where its writer has run, and old where it has not started or has refused an index.
//
// Returns success, invalid_parameter (also for an index out of range), invalid_state while a reshape or
// a setup is owed or a shared workspace is in use, or what a callback returned.
tc_status tc_invoke_runtime(tc_runtime_t runtime, tc_threadpool_t threadpool);

// Deletes the runtime, which may be NULL. It never waits: a call that is using the runtime runs to its
// end, and then frees it.
//
// Returns success or invalid_parameter.
tc_status tc_delete_runtime(tc_runtime_t runtime);

// Gives the runtime a hook in place of any other, or none for NULL. The library copies the struct, and
// keeps `context` until it calls `release`. A failed call calls no callback.
//
// Flags: TC_FLAG_NO_FUSION, which holds until the next of these calls, and changes no result. To turn it
// on or off also acts as `tc_reset_plan`.
//
// Returns success, invalid_parameter, invalid_state, unsupported_parameter or out_of_memory.
tc_status tc_set_node_hook(tc_runtime_t runtime, const struct tc_node_hook* hook, uint32_t flags);

// Writes the subgraph in Graphviz's DOT language, in UTF-8. It takes no flags.
//
// As with `snprintf`, `*length_out` is the whole text's length without its NUL, and `text_out` gets
// as much as fits in `size` bytes, with a NUL. So ask with a `size` of 0, and then give
// `*length_out + 1` bytes. Names are escaped, and cut after 1024 bytes; control characters and invalid
// UTF-8 appear as `\xNN`. The text is for people to look at, and may change between releases.
//
// Returns success, also when the text was cut, or invalid_parameter.
tc_status tc_write_subgraph_dot(tc_subgraph_t subgraph,
                                uint32_t flags,
                                char* text_out,
                                size_t size,
                                size_t* length_out);

// Writes the memory plan of the last reshape as an SVG picture of offset against time, with a box
// for each value in the workspace. The arguments are those of `tc_write_subgraph_dot`.
//
// Returns success, also when the text was cut, invalid_state before the first reshape, or as
// `tc_get_workspace_size` does.
tc_status tc_write_workspace_svg(tc_runtime_t runtime,
                                 uint32_t flags,
                                 char* text_out,
                                 size_t size,
                                 size_t* length_out);

// Makes a tensor on a producer's bytes, for the caller to delete.
//
// On success, and only then, the library owns `managed`: it calls the deleter, which may be NULL,
// once, on the thread that lets go of the storage last. The storage is fixed, and read-only if
// `managed` says so. NULL strides mean contiguous. Flags: TC_FLAG_STATIC_SHAPE, and
// TC_FLAG_FIXED_STORAGE, which changes nothing.
//
// Returns success, invalid_parameter (also for misaligned data, or a size that overflows),
// out_of_memory, or unsupported_parameter for a major version other than 1, vector lanes, a datatype
// that the library lacks, too many dims, or a negative stride that is stepped along: on a dim above 1
// of a tensor with elements.
tc_status tc_from_dlpack(struct DLManagedTensorVersioned *managed, uint32_t flags, tc_tensor_t* tensor_out);

// `tc_from_dlpack` for the struct from before DLPack 1.0. That struct cannot say that it is
// read-only, so this function also takes TC_FLAG_READ_ONLY.
//
// Returns the statuses of `tc_from_dlpack`.
tc_status tc_from_dlpack_unversioned(struct DLManagedTensor *managed,
                                     uint32_t flags,
                                     tc_tensor_t* tensor_out);

// Makes a tensor on borrowed bytes, for the caller to delete. `dl_tensor` points to a `DLTensor`,
// which has no struct tag to declare here.
//
// The struct, its shape and its strides are copied. The bytes stay the caller's, and must outlive
// the storage: this tensor, its views and their exports. Flags: as `tc_from_dlpack_unversioned`.
//
// Returns the statuses of `tc_from_dlpack`.
tc_status tc_wrap_dltensor(const void *dl_tensor, uint32_t flags, tc_tensor_t* tensor_out);

// Lends the tensor's bytes, with its present layout. The caller, or the consumer that it hands the
// struct to, calls the deleter once, on any thread.
//
// Until then the bytes stay alive and pinned, even if the tensor is deleted. The struct always has
// strides, has NULL data without elements, and carries the read-only flag. No flags are taken.
//
// Returns success, invalid_parameter or out_of_memory.
tc_status tc_to_dlpack(tc_tensor_t tensor, uint32_t flags, struct DLManagedTensorVersioned** managed_out);

// `tc_to_dlpack` for consumers from before DLPack 1.0.
//
// Returns the statuses of `tc_to_dlpack`, or invalid_state for a read-only tensor, since this
// struct cannot say so.
tc_status tc_to_dlpack_unversioned(tc_tensor_t tensor, uint32_t flags, struct DLManagedTensor** managed_out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORCORE_H */
