//! The output shapes of common operators: pure functions, with no handle and no allocation.

use super::boundary::boundary;
use super::convert::{Count, Growable, In, Out, check_reserved};
use super::shape::{layout_view, per_dim, tc_layout, tc_shape};
use crate::abi::TC_MAX_DIMS;
use crate::error::{Result, Status, invalid};
use crate::shape::rules::{self, Window};
use crate::shape::{Layout, Shape, check_rank};

/// How a convolution's window moves. Each array has a value for each spatial dim, and then zeros.
#[repr(C)]
pub struct tc_convolution_options {
    pub struct_size: usize,
    /// Default 1.
    pub groups: i64,
    /// Default 1.
    pub strides: [i64; TC_MAX_DIMS],
    /// Default 1.
    pub dilations: [i64; TC_MAX_DIMS],
    pub padding_before: [i64; TC_MAX_DIMS],
    pub padding_after: [i64; TC_MAX_DIMS],
    /// Transposed only: added to the output's dim. Less than the stride or the dilation.
    pub output_padding: [i64; TC_MAX_DIMS],
}

/// How a pooling window moves. Each array has a value for each spatial dim, and then zeros.
#[repr(C)]
pub struct tc_pooling_options {
    pub struct_size: usize,
    /// A switch: the last window may hang over the end, provided that it does not start after the input.
    pub ceil_mode: u32,
    /// Must be 0.
    pub reserved: u32,
    /// Default: the window's dim.
    pub strides: [i64; TC_MAX_DIMS],
    /// Default 1.
    pub dilations: [i64; TC_MAX_DIMS],
    /// This and the next are at most half the window's dim.
    pub padding_before: [i64; TC_MAX_DIMS],
    pub padding_after: [i64; TC_MAX_DIMS],
}

// SAFETY: it has only integers, `struct_size` first, and no padding.
unsafe impl Growable for tc_convolution_options {}
// SAFETY: likewise.
unsafe impl Growable for tc_pooling_options {}

/// A whole function from one shape, and whatever `rule` reads, to another.
#[inline(never)]
fn shape_rule(
    function: &'static str,
    (shape, name): (In<tc_shape>, &'static str),
    shape_out: Out<tc_shape>,
    rule: &dyn Fn(&Shape) -> Result<Shape>,
) -> Status {
    boundary(function, || {
        let (shape, out) = (shape.get(name)?.decode()?, shape_out.place("shape_out")?);
        out.put((&rule(&shape)?).into())
    })
}

/// The shape of `a @ b`, whose dims before the last two broadcast.
///
/// A vector is a row on the left and a column on the right, and the result lacks that dim.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_matmul(a: In<tc_shape>, b: In<tc_shape>, shape_out: Out<tc_shape>) -> Status {
    shape_rule("tc_shape_matmul", (a, "a"), shape_out, &|a| rules::matmul(a, &b.get("b")?.decode()?))
}

/// The shape of a sum over `axes`, or over all dims when there are none. No axis may be named twice.
///
/// With `keep_dims` the reduced dims become 1; otherwise they are dropped.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_reduce<'n>(
    shape: In<tc_shape>,
    num_axes: Count<'n>,
    axes: In<'n, i64>,
    keep_dims: bool,
    shape_out: Out<tc_shape>,
) -> Status {
    shape_rule("tc_shape_reduce", (shape, "shape"), shape_out, &|it| {
        rules::reduce(it, per_dim(axes, num_axes, "axes")?, keep_dims)
    })
}

/// The shapes side by side along `axis`. There is at least one, and they differ in no other dim.
///
/// As in PyTorch, the shape `[0]` goes with any other and adds nothing.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_concatenate<'n>(
    num_shapes: Count<'n>,
    shapes: In<'n, tc_shape>,
    axis: i64,
    shape_out: Out<tc_shape>,
) -> Status {
    boundary("tc_shape_concatenate", || {
        let (shapes, out) = (shapes.slice(num_shapes, "shapes")?, shape_out.place("shape_out")?);
        shapes.iter().try_for_each(|shape| shape.decode().map(drop))?;
        out.put(
            (&rules::concatenate_past_placeholders(
                shapes.iter().filter_map(|shape| shape.decode().ok()),
                axis,
            )?)
                .into(),
        )
    })
}

/// Adds `before[i]` and `after[i]` to each of the last `num_dims` dims, outermost first.
///
/// A negative amount crops, and the two ends together cannot crop more than the dim has.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_pad<'n>(
    shape: In<tc_shape>,
    num_dims: Count<'n>,
    before: In<'n, i64>,
    after: In<'n, i64>,
    shape_out: Out<tc_shape>,
) -> Status {
    shape_rule("tc_shape_pad", (shape, "shape"), shape_out, &|it| {
        rules::pad(it, per_dim(before, num_dims, "before")?, per_dim(after, num_dims, "after")?)
    })
}

/// Calls either rule for a convolution.
fn convolve(
    input: &Shape,
    weight: In<tc_shape>,
    options: In<tc_convolution_options>,
    rule: fn(&Shape, &Shape, i64, &Window) -> Result<Shape>,
) -> Result<Shape> {
    let (weight, options) = (weight.get("weight")?.decode()?, options.read_or_zeros("options")?);
    let tc_convolution_options { strides, dilations, padding_before, padding_after, output_padding, .. } =
        options;
    rule(
        input,
        &weight,
        options.groups,
        &Window { strides, dilations, padding_before, padding_after, output_padding },
    )
}

/// The shape of a convolution over one or more spatial dims. NULL `options` are the defaults.
///
/// `input` is `[batch, channels, spatial...]`, with or without the batch, whatever its order in memory.
/// `weight` is `[output channels, channels / groups, window...]`.
///
/// Returns success, invalid_parameter (also for a window larger than the padded input) or
/// unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_convolution(
    input: In<tc_shape>,
    weight: In<tc_shape>,
    options: In<tc_convolution_options>,
    shape_out: Out<tc_shape>,
) -> Status {
    shape_rule("tc_shape_convolution", (input, "input"), shape_out, &|it| {
        convolve(it, weight, options, rules::convolution)
    })
}

/// The shape of a transposed convolution. NULL `options` are the defaults.
///
/// `input` is as for `tc_shape_convolution`, and `weight` is `[channels, output channels / groups,
/// window...]`. The padding is taken off the output.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_transposed_convolution(
    input: In<tc_shape>,
    weight: In<tc_shape>,
    options: In<tc_convolution_options>,
    shape_out: Out<tc_shape>,
) -> Status {
    shape_rule("tc_shape_transposed_convolution", (input, "input"), shape_out, &|it| {
        convolve(it, weight, options, rules::transposed_convolution)
    })
}

/// The shape of pooling the last dims with a window of `window_dims`. NULL `options` are the defaults.
///
/// `input` is as for `tc_shape_convolution`; only its batch may be 0.
///
/// Returns success, invalid_parameter (also when no window fits) or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_pooling<'n>(
    input: In<tc_shape>,
    num_window_dims: Count<'n>,
    window_dims: In<'n, i64>,
    options: In<tc_pooling_options>,
    shape_out: Out<tc_shape>,
) -> Status {
    let rule = |input: &Shape| {
        let (kernel, options) =
            (per_dim(window_dims, num_window_dims, "window_dims")?, options.read_or_zeros("options")?);
        check_reserved(options.reserved)?;
        let tc_pooling_options { strides, dilations, padding_before, padding_after, .. } = options;
        let window = Window { strides, dilations, padding_before, padding_after, ..Window::default() };
        rules::pooling(input, kernel, &window, options.ceil_mode != 0)
    };
    shape_rule("tc_shape_pooling", (input, "input"), shape_out, &rule)
}

/// Drops the dims of 1 among `axes`, or among all dims when there are none. Other dims stay, even if named.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_squeeze<'n>(
    shape: In<tc_shape>,
    num_axes: Count<'n>,
    axes: In<'n, i64>,
    shape_out: Out<tc_shape>,
) -> Status {
    shape_rule("tc_shape_squeeze", (shape, "shape"), shape_out, &|it| {
        rules::squeeze(it, per_dim(axes, num_axes, "axes")?)
    })
}

/// Inserts a dim of 1, which is `axis` of the result: -1 appends it.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_unsqueeze(shape: In<tc_shape>, axis: i64, shape_out: Out<tc_shape>) -> Status {
    shape_rule("tc_shape_unsqueeze", (shape, "shape"), shape_out, &|it| rules::unsqueeze(it, axis))
}

/// `tc_shape_squeeze` as a view.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_squeeze<'n>(
    layout: In<tc_layout>,
    num_axes: Count<'n>,
    axes: In<'n, i64>,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_squeeze", layout, layout_out, &|it| it.squeeze(per_dim(axes, num_axes, "axes")?))
}

/// `tc_shape_unsqueeze` as a view.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_unsqueeze(
    layout: In<tc_layout>,
    axis: i64,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_unsqueeze", layout, layout_out, &|it| it.unsqueeze(axis))
}

/// The layout of `shape` without gaps, at offset 0, as ExecuTorch derives it from a dim order.
///
/// `dim_order` names each axis once, the outermost in memory first: 0, 2, 3, 1 is channels-last.
/// A dim of 0 counts as 1 in the strides.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_from_dim_order<'n>(
    shape: In<tc_shape>,
    num_dims: Count<'n>,
    dim_order: In<'n, u8>,
    layout_out: Out<tc_layout>,
) -> Status {
    boundary("tc_layout_from_dim_order", || {
        check_rank(*num_dims)?;
        let (shape, order, out) = (
            shape.get("shape")?.decode()?,
            dim_order.slice(num_dims, "dim_order")?,
            layout_out.place("layout_out")?,
        );
        out.put((&Layout::from_dim_order(&shape, order)?).into())
    })
}

/// The layout's axes, the outermost in memory first, as PyTorch's `Tensor.dim_order` gives them.
///
/// `num_dims` is the room in `dim_order_out`; one value is written for each of the layout's dims.
/// For a dense layout, `tc_layout_from_dim_order` gives the strides back, those of dims of 1 aside.
/// A dim of 0 counts as 1 here too.
///
/// Returns success, invalid_parameter (also for too little room) or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_dim_order<'n>(
    layout: In<tc_layout>,
    num_dims: Count<'n>,
    dim_order_out: Out<'n, u8>,
) -> Status {
    boundary("tc_layout_dim_order", || {
        let layout = layout.get("layout")?.decode()?;
        let order = dim_order_out.places(num_dims, "dim_order_out")?;
        if *num_dims < layout.shape().rank() {
            return Err(invalid!(
                "num_dims is {num_dims}, which is too few for shape {dims}",
                num_dims = *num_dims,
                dims = layout.shape()
            ));
        }
        for (position, axis) in layout.reported_dim_order()?.axes().enumerate() {
            order.set(position, axis as u8);
        }
        Ok(())
    })
}
