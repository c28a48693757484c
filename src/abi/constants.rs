//! Flags, limits and special values.

/// This header's release. `tc_get_version` gives the library's.
pub const TC_VERSION_MAJOR: u32 = 0;
pub const TC_VERSION_MINOR: u32 = 2;
pub const TC_VERSION_PATCH: u32 = 0;
/// major * 10000 + minor * 100 + patch. Earlier headers lack it, so `#if TC_VERSION >= 200` suits them too.
pub const TC_VERSION: u32 = 200;

/// Wrapping bytes, where the function lists it: writes and growth are invalid_state.
pub const TC_FLAG_READ_ONLY: u32 = 0x01;
/// Making a storage: growth is invalid_state.
pub const TC_FLAG_FIXED_STORAGE: u32 = 0x02;
/// Making a tensor: a new shape is invalid_state. Views do not inherit it.
pub const TC_FLAG_STATIC_SHAPE: u32 = 0x04;
/// Calls that may resize an output: resizing one that has elements is invalid_parameter.
pub const TC_FLAG_STRICT_OUTPUT: u32 = 0x08;
/// Foreach: lists may mix datatypes.
pub const TC_FLAG_MIXED_DATATYPES: u32 = 0x10;
/// Defining a value: the caller gives its shape and its data.
pub const TC_FLAG_EXTERNAL_INPUT: u32 = 0x20;
/// Defining a value: it is written to the caller's buffer.
pub const TC_FLAG_EXTERNAL_OUTPUT: u32 = 0x40;
/// Planner and runtime: search for a smaller arena, within a fixed number of steps.
pub const TC_FLAG_THOROUGH: u32 = 0x80;
/// `tc_define_custom`: the node takes inputs with any strides, 0 included.
pub const TC_FLAG_STRIDED_INPUTS: u32 = 0x100;
/// `tc_define_custom`: the node is right even when its first output lies over its first input.
pub const TC_FLAG_IN_PLACE: u32 = 0x200;
/// The operator reduce: the reduced dims become 1.
pub const TC_FLAG_KEEP_DIMS: u32 = 0x400;
/// Operators that take indices: those from -dim to -1 count from the end. Otherwise they are refused.
pub const TC_FLAG_NEGATIVE_INDICES: u32 = 0x800;
/// The operators index_put and scatter: add instead of replacing. Halves are summed in fp32.
pub const TC_FLAG_ACCUMULATE: u32 = 0x1000;
/// The operator top_k: the smallest, ascending.
pub const TC_FLAG_SMALLEST: u32 = 0x2000;
/// The operator quantize: `x * (1 / scale)`, as PyTorch has it. Otherwise it divides, as ONNX does.
pub const TC_FLAG_RECIPROCAL_SCALE: u32 = 0x4000;
/// `tc_set_node_hook`: each elementwise node runs on its own, so that the hook sees every value.
pub const TC_FLAG_NO_FUSION: u32 = 0x8000;
/// The operator attention: a query sees no key after its own position.
pub const TC_FLAG_CAUSAL: u32 = 0x10000;

/// The most dims that a shape may have. More are unsupported_parameter.
pub const TC_MAX_DIMS: usize = 16;

/// The device type of host memory.
pub const TC_DEVICE_CPU: i32 = 1;

/// In the dims of a reshape or expand node and the bounds of a slice node, `TC_DIM_OF_AXIS + axis` stands
/// for the dim that the value `like_id` has along `axis` at each reshape. A negative axis counts from the end.
pub const TC_DIM_OF_AXIS: i64 = -0x4000_0000_0000_0000;

/// An absent operand of `tc_define_operator`, and the `like_id` of a `tc_define_dim` that needs none.
pub const TC_NO_VALUE: u32 = 0xffff_ffffu32; // The suffix reaches C.

/// `id | TC_ID_PARAMS` stands for the params of the quantized value `id`, in `tc_setup_runtime` and
/// `tc_get_value_shape`: a contiguous array of `tc_quantization_params` in the shape of the batch dims.
pub const TC_ID_PARAMS: u32 = 0x8000_0000u32; // The suffix reaches C, where the literal would be a `long`.
