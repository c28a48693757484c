//! Shapes and layouts: pure functions, with no handle and no allocation.

use std::mem::MaybeUninit;

use super::boundary::{boundary, boundary_with};
use super::convert::{Count, In, Out, Raw, c_enum};
use crate::abi::TC_MAX_DIMS;
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status};
use crate::shape::{Extent, Layout, LayoutRef, MemoryFormat, Shape, ShapeRef, check_rank};

c_enum!(MemoryFormat, "tc_memory_format");

/// Only the first `num_dims` dims are read; the library writes the others as 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_shape {
    num_dims: PaddedSize,
    dims: [i64; TC_MAX_DIMS],
}

/// A `size_t`, and the padding that follows it on some 32-bit targets. That is named so that it gets zeros, and
/// not what was on the stack.
#[repr(C)]
#[derive(Clone, Copy)]
struct PaddedSize(usize, [MaybeUninit<u8>; align_of::<i64>().saturating_sub(size_of::<usize>())]);

/// Element `[i, j, ...]` lies `offset + i * strides[0] + j * strides[1] + ...` elements into a storage.
///
/// A negative stride is unsupported_parameter; a negative offset is invalid_parameter.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_layout {
    pub shape: tc_shape,
    pub strides: [i64; TC_MAX_DIMS],
    pub offset: i64,
}

/// What a runtime that keeps its own graph remembers about a value, for `tc_propagate_elementwise`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_value_extent {
    pub datatype: Raw<Datatype>,
    /// Quantized: the trailing dims that share one `tc_quantization_params`.
    pub num_nonbatch_dims: usize,
    pub shape: tc_shape,
    /// The most bytes that the data has needed so far.
    pub size: usize,
    /// The same for the quantization params; 0 when not quantized.
    pub params_size: usize,
}

impl tc_shape {
    #[inline(never)]
    pub(super) fn decode(&self) -> Result<Shape> {
        check_rank(self.num_dims.0)?;
        Shape::new(&self.dims[..self.num_dims.0])
    }
}

impl tc_layout {
    /// Checks the layout where it lies, and gives it to `user`.
    #[inline(always)]
    pub(super) fn lend<T>(&self, user: impl FnOnce(LayoutRef) -> Result<T>) -> Result<T> {
        check_rank(self.shape.num_dims.0)?;
        let (dims, strides) =
            (&self.shape.dims[..self.shape.num_dims.0], &self.strides[..self.shape.num_dims.0]);
        let shape = ShapeRef::new(dims)?;
        user(LayoutRef::new(shape, strides, self.offset)?)
    }

    #[inline(never)]
    pub(super) fn decode(&self) -> Result<Layout> {
        self.lend(|layout| Ok(layout.into()))
    }
}

#[inline(never)]
fn padded(values: &[i64]) -> [i64; TC_MAX_DIMS] {
    let mut all = [0; _];
    all[..values.len()].copy_from_slice(values);
    all
}

impl From<&Shape> for tc_shape {
    #[inline]
    fn from(shape: &Shape) -> Self {
        Self { num_dims: PaddedSize(shape.rank(), [MaybeUninit::new(0); _]), dims: padded(shape.dims()) }
    }
}

impl From<&Layout> for tc_layout {
    #[inline]
    fn from(layout: &Layout) -> Self {
        Self { shape: layout.shape().into(), strides: padded(layout.strides()), offset: layout.offset() }
    }
}

/// An array with one value for each dim.
#[inline]
pub(super) fn per_dim<'a>(values: In<'a, i64>, num_dims: Count<'a>, name: &'static str) -> Result<&'a [i64]> {
    check_rank(*num_dims)?;
    values.slice(num_dims, name)
}

/// The body of a function from one layout to one value.
pub(super) fn layout_query<T>(
    layout: In<tc_layout>,
    (out, out_name): (Out<T>, &'static str),
    query: impl FnOnce(&Layout) -> Result<T>,
) -> Result<()> {
    let (layout, out) = (layout.get("layout")?.decode()?, out.place(out_name)?);
    out.put(query(&layout)?)
}

/// A whole function from one layout to another.
#[inline(never)]
pub(super) fn layout_view(
    function: &'static str,
    layout: In<tc_layout>,
    layout_out: Out<tc_layout>,
    view: &dyn Fn(&Layout) -> Result<Layout>,
) -> Status {
    let view = |layout: &Layout| Ok((&view(layout)?).into());
    boundary(function, || layout_query(layout, (layout_out, "layout_out"), view))
}

fn broadcast_all(shapes: &[tc_shape]) -> Result<Shape> {
    shapes.iter().try_fold(Shape::SCALAR, |result, shape| result.broadcast(&shape.decode()?))
}

/// The product of the dims; 1 without any.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_num_elements(shape: In<tc_shape>, num_elements_out: Out<i64>) -> Status {
    boundary("tc_shape_num_elements", || {
        let (shape, out) = (shape.get("shape")?.decode()?, num_elements_out.place("num_elements_out")?);
        out.put(shape.num_elements() as i64)
    })
}

/// The shape to which all of `shapes` broadcast, by NumPy's rule; of none, the shape without dims.
///
/// Returns success, invalid_parameter (also when they do not broadcast) or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_shape_broadcast<'n>(
    num_shapes: Count<'n>,
    shapes: In<'n, tc_shape>,
    shape_out: Out<tc_shape>,
) -> Status {
    boundary("tc_shape_broadcast", || {
        let (shapes, out) = (shapes.slice(num_shapes, "shapes")?, shape_out.place("shape_out")?);
        out.put((&broadcast_all(shapes)?).into())
    })
}

/// The layout of `shape` in a memory format, at offset 0. The default format is contiguous.
///
/// Returns success, invalid_parameter (also for preserve, or a format of another rank) or
/// unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_from_format(
    shape: In<tc_shape>,
    format: Raw<MemoryFormat>,
    layout_out: Out<tc_layout>,
) -> Status {
    boundary("tc_layout_from_format", || {
        let (shape, out) = (shape.get("shape")?.decode()?, layout_out.place("layout_out")?);
        out.put((&Layout::from_format(&shape, format.decode()?)?).into())
    })
}

/// Whether the layout is in a memory format; the offset and the strides of dims of 1 do not matter.
///
/// The default format is contiguous. A layout of another rank than the format's is not in it.
///
/// Returns success, invalid_parameter (also for preserve) or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_is_contiguous(
    layout: In<tc_layout>,
    format: Raw<MemoryFormat>,
    result_out: Out<bool>,
) -> Status {
    let query = |layout: &Layout| layout.is_in_format(format.decode()?);
    boundary("tc_layout_is_contiguous", || layout_query(layout, (result_out, "result_out"), query))
}

/// Whether the layout has neither gaps nor overlap: some permutation of it is contiguous.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_is_dense(layout: In<tc_layout>, result_out: Out<bool>) -> Status {
    let query = |layout: &Layout| Ok(layout.is_dense());
    boundary("tc_layout_is_dense", || layout_query(layout, (result_out, "result_out"), query))
}

/// The bytes that a storage needs to hold the layout, offset included; 0 without elements.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_storage_size(
    layout: In<tc_layout>,
    datatype: Raw<Datatype>,
    size_out: Out<usize>,
) -> Status {
    let query = |layout: &Layout| layout.storage_size(datatype.decode()?);
    boundary("tc_layout_storage_size", || layout_query(layout, (size_out, "size_out"), query))
}

/// Reorders the dims: dim `i` of the result is dim `axes[i]` of the layout. Each is named once.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_permute<'n>(
    layout: In<tc_layout>,
    num_axes: Count<'n>,
    axes: In<'n, i64>,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_permute", layout, layout_out, &|it| it.permute(per_dim(axes, num_axes, "axes")?))
}

/// Keeps every `step`th index of an axis from `start` up to `end`, which count from the end when
/// negative and are clamped, as in Python. `step` is positive.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_slice(
    layout: In<tc_layout>,
    axis: i64,
    start: i64,
    end: i64,
    step: i64,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_slice", layout, layout_out, &|it| it.slice(axis, start, end, step))
}

/// Keeps one index of an axis, and drops the axis. A negative index counts from the end.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_select(
    layout: In<tc_layout>,
    axis: i64,
    index: i64,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_select", layout, layout_out, &|it| it.select(axis, index))
}

/// Broadcasts to `dims` with strides of 0. An existing dim given as -1 is kept.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_expand<'n>(
    layout: In<tc_layout>,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_expand", layout, layout_out, &|it| it.expand(per_dim(dims, num_dims, "dims")?))
}

/// The same elements, in row-major order, as another shape. One dim given as -1 is inferred.
///
/// Returns success, invalid_parameter, or unsupported_parameter (also where only a copy would do).
#[unsafe(no_mangle)]
pub extern "C" fn tc_layout_reshape<'n>(
    layout: In<tc_layout>,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    layout_out: Out<tc_layout>,
) -> Status {
    layout_view("tc_layout_reshape", layout, layout_out, &|it| it.reshape(per_dim(dims, num_dims, "dims")?))
}

/// Gives `output` the broadcast of the inputs, of which there is at least one, and raises its two
/// sizes to what that shape needs. Its datatype and `num_nonbatch_dims` are the caller's to set.
///
/// Returns reallocation_required when either size rose or `workspace_size > old_workspace_size`;
/// otherwise success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_propagate_elementwise<'n>(
    num_inputs: Count<'n>,
    inputs: In<'n, tc_shape>,
    old_workspace_size: usize,
    workspace_size: usize,
    output: Out<tc_value_extent>,
) -> Status {
    boundary_with("tc_propagate_elementwise", || {
        let (inputs, (old, out)) = (inputs.slice(num_inputs, "inputs")?, output.read_and_place("output")?);
        if inputs.is_empty() {
            return Err(Error::no_inputs());
        }
        let shape = broadcast_all(inputs)?;
        let mut extent = Extent { size: old.size, params_size: old.params_size };
        let rose = extent.raise_to(Extent::of(&shape, old.datatype.decode()?, old.num_nonbatch_dims)?);
        out.put(tc_value_extent {
            shape: (&shape).into(),
            size: extent.size,
            params_size: extent.params_size,
            ..old
        })?;
        Ok(if rose || workspace_size > old_workspace_size {
            Status::ReallocationRequired
        } else {
            Status::Success
        })
    })
}
