//! The names of operators.

/// An elementwise operator with one input.
#[repr(u32)]
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum UnaryOp {
    /// The magnitude. That of a complex number is real.
    Abs = 1,
    /// GELU by the tanh approximation.
    Approxgelu = 2,
    /// To the nearest integer, ties to even.
    BankersRounding = 3,
    Ceiling = 4,
    /// Params: min, max.
    Clamp = 5,
    /// Casts as `tc_copy` does; in a graph also to and from qdint8 and qduint8.
    Convert = 6,
    Cosine = 7,
    /// Params: alpha.
    Elu = 8,
    Exp = 9,
    Floor = 10,
    Gelu = 11,
    Hardswish = 12,
    /// Params: the negative slope.
    LeakyRelu = 13,
    Log = 14,
    Negate = 15,
    Reciprocal = 16,
    ReciprocalSquareRoot = 17,
    Relu = 18,
    Sigmoid = 19,
    Silu = 20,
    Sine = 21,
    Square = 22,
    SquareRoot = 23,
    Tanh = 24,
    Erf = 25,
    ExpMinusOne = 26,
    LogOnePlus = 27,
    /// To the integer towards zero.
    Truncate = 28,
    /// -1, 0 or 1, and 0 for NaN.
    Sign = 29,
    /// Gives bool.
    LogicalNot = 30,
    /// Integers and bool.
    BitwiseNot = 31,
    /// Gives bool.
    IsNan = 32,
    /// Gives bool.
    IsInfinite = 33,
}

/// An elementwise operator with two inputs.
#[repr(u32)]
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum BinaryOp {
    Add = 1,
    Subtract = 2,
    Multiply = 3,
    /// True division: integers give fp32.
    Divide = 4,
    /// Propagates NaN, and -0 < +0.
    Maximum = 5,
    /// Propagates NaN, and -0 < +0.
    Minimum = 6,
    Copysign = 7,
    SquaredDifference = 8,
    /// `a` where it is positive, else `a * b`.
    Prelu = 9,
    Pow = 10,
    /// The comparisons give bool. A scalar is rounded to the promoted datatype, but one that would
    /// wrap, overflow or vanish there is compared by value.
    Equal = 11,
    NotEqual = 12,
    Less = 13,
    LessEqual = 14,
    Greater = 15,
    GreaterEqual = 16,
    /// In the logical operators each operand counts as `!= 0`, and the result is bool.
    LogicalAnd = 17,
    LogicalOr = 18,
    LogicalXor = 19,
    /// The bitwise operators take integers and bool.
    BitwiseAnd = 20,
    BitwiseOr = 21,
    BitwiseXor = 22,
    /// The shifts take integers. A count below 0 or past the width shifts every bit out.
    ShiftLeft = 23,
    /// Keeps the sign of a signed integer.
    ShiftRight = 24,
    /// This and the next three never trap: an integer over 0 gives 0, and the least integer over -1 wraps.
    FloorDivide = 25,
    TruncatingDivide = 26,
    /// Has the divisor's sign: PyTorch's `remainder`.
    FloorRemainder = 27,
    /// Has the dividend's sign: `fmod`.
    TruncatingRemainder = 28,
    /// The angle of the point whose y is `a` and whose x is `b`.
    Atan2 = 29,
}

/// What a `tc_operator` does. Each comment gives `inputs -> outputs`, and then the fields that the type reads;
/// any other field must be 0. An operand with `?` may be absent or, at the end, left out.
///
/// Every operand may have any strides. Indices are int32 or int64, and all are checked before the first
/// write. Where an axis is asked for, an operand without dims counts as `[1]`.
#[repr(u32)]
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum OperatorType {
    /// x -> y. op: a `tc_unary_op`; params. As `tc_unary`. With strides on x, convert is every view's
    /// copy: permute, expand, slice, select, repeat, clone.
    Unary = 1,
    /// a, b -> y. op: a `tc_binary_op`. As `tc_binary`; with one input and one param, as `tc_binary_scalar`.
    Binary = 2,
    /// a, b -> a + alpha * b. params: alpha. As `tc_foreach_add_scaled`, but it broadcasts.
    AddScaled = 3,
    /// condition, a, b -> y. The condition is bool; all three broadcast; a and b promote.
    Where = 4,
    /// like -> y, of its shape. params: the value. As `tc_full_like`. An array `like` needs no data.
    FullLike = 5,
    /// like -> y, of its shape: `start + step * index` along one axis, in int64 or fp64 by the params'
    /// kinds, rounded once. params: start, step. An array `like` needs no data.
    RangeLike = 6,
    /// x -> y. op: a `tc_reduce_op`; axes, of which none is all; TC_FLAG_KEEP_DIMS.
    Reduce = 7,
    /// x -> y. One axis. Of bool and integers: int64.
    CumulativeSum = 8,
    /// x -> y. One axis. Floats. A row with NaN or +infinity, or with nothing but -infinity, gives NaN.
    Softmax = 9,
    /// The logarithm of softmax, under its rules.
    LogSoftmax = 10,
    /// x, weight?, bias? -> y, mean?, inverse_deviation?. One or more axes; params: epsilon. Weight and
    /// bias have any float datatype and broadcast to x, so group and instance norm are views of this.
    /// The two statistics have x's datatype, and its shape with the axes at 1.
    LayerNorm = 11,
    /// x, weight? -> y. As layer_norm, with the mean square and no centring.
    RmsNorm = 12,
    /// x -> values?, indices?. One axis; params: k, or none to sort the whole axis; TC_FLAG_SMALLEST.
    /// Sorted, equal elements by their index, NaN as the largest. The indices are int64.
    TopK = 13,
    /// x, indices... -> y. One axis; TC_FLAG_NEGATIVE_INDICES. The n index arrays broadcast together,
    /// and their shape replaces the n dims from the axis on: `x[:, i, j, :]`. With one index array it is
    /// index_select and embedding.
    Index = 14,
    /// x, values, indices... -> y: x, with the elements that index would read replaced by `values`,
    /// which broadcast to index's shape. One axis; TC_FLAG_NEGATIVE_INDICES, TC_FLAG_ACCUMULATE. Repeated
    /// indices apply in row-major order. Where y coincides with x, the time is that of the values alone.
    IndexPut = 15,
    /// x, indices -> y, of the indices' shape. One axis; TC_FLAG_NEGATIVE_INDICES. As `torch.gather`.
    Gather = 16,
    /// x, values, indices -> y. One axis; flags and order as for index_put. As `torch.scatter`.
    Scatter = 17,
    /// x... -> y. One axis. The inputs, at most 2^23, promote, and join by the rule of `tc_shape_concatenate`.
    Concatenate = 18,
    /// x -> y. op: a `tc_pad_op`; axes; params: the amounts before and after each axis in turn, and
    /// for constant an optional value. A negative amount crops.
    Pad = 19,
    /// x, scale, zero_point? -> `clamp(round_even(x / scale) + zero_point)`, in fp32, as an integer
    /// datatype of at most 32 bits; NaN gives the zero point. Scale and zero point broadcast to x, so
    /// per tensor, channel, token and block are one operator. params: none, or the least and the greatest;
    /// TC_FLAG_RECIPROCAL_SCALE.
    Quantize = 20,
    /// q, scale, zero_point? -> `(q - zero_point) * scale`.
    Dequantize = 21,
    /// query, key, value, mask?, lengths?, sinks?, slots?, key_scale?, value_scale?, key_zero_point?,
    /// value_zero_point? -> y. params: none, or the first few of scale, cap and window; TC_FLAG_CAUSAL.
    ///
    /// Shapes. The leading dims of query, key, value and slots broadcast together.
    ///  - query is `[..., heads, queries, width]`, and y is `[..., heads, queries, value width]`.
    ///  - key is `[..., key heads, keys, width]`, and value is `[..., key heads, keys, value width]`. The key
    ///    heads divide the heads, and head h reads key head `h / (heads / key heads)`.
    ///  - mask broadcasts to `[..., heads, queries, keys]`, lengths to `[...]` and sinks to `[..., heads]`.
    ///  - With slots, `[..., keys]`, key and value are pools of any number of rows, and key j is their row
    ///    `slots[..., j]`. All else goes by j. Slots from the length on are not read.
    ///  - With key_scale, key is int8 and `[..., key heads, keys, blocks, block width]`. Its scale and zero
    ///    point are those of dequantize, and have a last dim of 1. The same holds for value.
    ///
    /// Datatypes. Query, key, value, sinks and y are each fp16, bf16 or fp32, and y is inferred as the query's.
    /// The mask is one of those, or bool. The work is in fp32 or wider, and y is rounded once.
    ///
    /// Hidden keys. A batch entry has `length` keys, from 0 to `keys` and by default all. The queries are its
    /// last tokens, so query i has the position `length - queries + i`. Key j is hidden if
    ///  - `j >= length`;
    ///  - TC_FLAG_CAUSAL is set and `j > position`;
    ///  - `window > 0` and `|j - position| >= window`;
    ///  - the mask is false or -infinity there; or
    ///  - the mask is below -1e38 there, unless that would hide every key that the other rules leave.
    ///
    /// A hidden key and its value may hold anything, NaN included, and take no time but that of the mask.
    ///
    /// The result. A score is `scale * dot(query, key)`, and scale defaults to `1 / sqrt(width)`. With `cap > 0`
    /// it becomes `cap * tanh(score / cap)`. Then a float mask is added. y is the mean of the values, weighted by
    /// the softmax of the scores. A sink is one more score, neither scaled nor capped, whose value is 0. A query
    /// that sees no key gives zeros, and one with NaN or +infinity among its scores gives NaN.
    ///
    /// Refused: a length or a slot out of range, a scale or cap that is not finite in fp32, a negative cap or
    /// window, and a window that is no integer.
    ///
    /// Bits. A query's result depends only on that query, the params, its sink, and the keys, values and mask
    /// entries that it sees, with their indices. So a prompt gives the same bits at once, in chunks and token by
    /// token, in any batch, layout and datatype that holds the same numbers, on any pool and instruction set.
    /// Left padding moves the indices, and may change the last bits.
    ///
    /// Memory. None grows with the keys. On one thread and at widths up to 128, `tc_run_operator` allocates
    /// nothing, and otherwise at most once. y may be the query itself.
    Attention = 22,
}

/// What a reduce operator makes of the elements along its axes.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::FromRepr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ReduceOp {
    /// Of bool and integers: int64.
    Sum = 1,
    /// Of bool and integers: int64.
    Product = 2,
    /// Floats and complex numbers; NaN of no elements.
    Mean = 3,
    /// Floats. Params: the correction, which is taken off the count.
    Variance = 4,
    /// This and the next three are refused over no elements. NaN propagates.
    Maximum = 5,
    Minimum = 6,
    /// int64: the row-major index, within the reduced dims, of the first NaN, or else of the first maximum.
    Argmax = 7,
    /// As argmax, for the minimum.
    Argmin = 8,
    /// Gives bool, as does all.
    Any = 9,
    All = 10,
}

/// What a pad operator puts beyond the edges.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::FromRepr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum PadOp {
    /// One value, by default 0.
    Constant = 1,
    /// The mirror image, without the edge itself: 1, 2, 3 continues with 2, 1.
    Reflect = 2,
    /// The element at the edge.
    Replicate = 3,
}

/// A measure of a tensor's size.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum Norm {
    /// The sum of the magnitudes.
    One = 1,
    /// The square root of the sum of the squares.
    Two = 2,
    /// The largest magnitude.
    Infinity = 3,
}
