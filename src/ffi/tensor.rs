//! Tensors: making, describing and resizing them.

use std::ffi::c_void;

use super::boundary::boundary;
use super::convert::{Count, Growable, In, Opaque, Out, Raw, handle, take_flags};
use super::shape::{per_dim, tc_layout};
use super::storage::{read_source, share, storage_flags, tc_allocator, tc_device, tc_storage_t};
use crate::abi::{TC_FLAG_FIXED_STORAGE, TC_FLAG_STATIC_SHAPE, TC_FLAG_STRICT_OUTPUT};
use crate::datatype::Datatype;
use crate::error::Status;
use crate::shape::{Layout, LayoutRef, MemoryFormat, Shape, ShapeRef};
use crate::tensor::{self, Tensor};

pub struct tc_tensor;

/// A datatype and a layout that always lies inside its storage.
pub type tc_tensor_t = *mut tc_tensor;

impl Opaque for tc_tensor {
    type Object = Tensor;
}

/// How `tc_create_tensor` makes a tensor.
#[repr(C)]
pub struct tc_tensor_options<'a> {
    pub struct_size: usize,
    /// NULL is the built-in one.
    pub allocator: In<'a, tc_allocator>,
    /// Default: contiguous.
    pub memory_format: Raw<MemoryFormat>,
    /// TC_FLAG_FIXED_STORAGE, TC_FLAG_STATIC_SHAPE.
    pub flags: u32,
}

// SAFETY: it starts with its size, ends on two `u32`s, and its fields may all be zero.
unsafe impl Growable for tc_tensor_options<'_> {}

/// Set `struct_size` before the call.
#[repr(C)]
pub struct tc_tensor_info {
    pub struct_size: usize,
    /// The first element, or NULL without any; valid until the storage grows or dies.
    pub data: *mut c_void,
    pub num_elements: i64,
    pub storage_size: usize,
    pub datatype: Raw<Datatype>,
    /// TC_FLAG_STATIC_SHAPE, and the storage's flags.
    pub flags: u32,
    pub device: tc_device,
    pub layout: tc_layout,
}

// SAFETY: it starts with its size, ends on an `i64`, and its fields may all be zero.
unsafe impl Growable for tc_tensor_info {}

/// Makes a tensor on a new storage, for the caller to delete. Its values are unspecified.
///
/// `options` may be NULL. The datatype is not a quantized one.
///
/// Returns success, invalid_parameter, unsupported_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_tensor<'n>(
    datatype: Raw<Datatype>,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    options: In<tc_tensor_options>,
    tensor_out: Out<tc_tensor_t>,
) -> Status {
    boundary("tc_create_tensor", || {
        let datatype = datatype.decode()?;
        let (dims, options, out) = (
            per_dim(dims, num_dims, "dims")?,
            options.read_or_zeros("options")?,
            tensor_out.place("tensor_out")?,
        );
        let [fixed, static_shape] = take_flags(options.flags, [TC_FLAG_FIXED_STORAGE, TC_FLAG_STATIC_SHAPE])?;
        let shape = ShapeRef::new(dims)?;
        let permuted = &mut None;
        let layout = match options.memory_format.decode()? {
            MemoryFormat::Default | MemoryFormat::Contiguous => LayoutRef::contiguous(shape),
            format => permuted.insert(Layout::from_format(&shape.into(), format)?).borrowed(),
        };
        let allocator = read_source(options.allocator)?;
        out.put_handle(tensor::create(datatype, layout, allocator.as_ref(), fixed, static_shape)?)
    })
}

/// Makes a tensor on an existing storage, for the caller to delete. It never grows the storage.
///
/// The layout's offset counts from the start of the storage. Flags: TC_FLAG_STATIC_SHAPE.
///
/// Returns success, invalid_parameter (also for a layout out of bounds, or data that is not aligned
/// for the datatype), unsupported_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_tensor_on_storage(
    storage: tc_storage_t,
    datatype: Raw<Datatype>,
    layout: In<tc_layout>,
    flags: u32,
    tensor_out: Out<tc_tensor_t>,
) -> Status {
    boundary("tc_create_tensor_on_storage", || {
        let [static_shape] = take_flags(flags, [TC_FLAG_STATIC_SHAPE])?;
        let (layout, out) = (layout.get("layout")?.decode()?, tensor_out.place("tensor_out")?);
        out.put_new(|| {
            Tensor::on_storage(&**handle(storage).lock()?, datatype.decode()?, &layout, static_shape)
        })
    })
}

/// Makes a tensor with the storage and datatype of `base`, for the caller to delete. It may outlive `base`.
///
/// The layout's offset counts from the start of the storage, not from `base`. It never grows the
/// storage. Flags: TC_FLAG_STATIC_SHAPE.
///
/// Returns success, invalid_parameter (also for a layout out of bounds), unsupported_parameter or
/// out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_view(
    base: tc_tensor_t,
    layout: In<tc_layout>,
    flags: u32,
    tensor_out: Out<tc_tensor_t>,
) -> Status {
    boundary("tc_create_view", || {
        let [static_shape] = take_flags(flags, [TC_FLAG_STATIC_SHAPE])?;
        let (layout, out) = (layout.get("layout")?, tensor_out.place("tensor_out")?);
        layout.lend(
            #[inline(always)]
            |layout| out.put_handle(tensor::create_view(handle(base), layout, static_shape)?),
        )
    })
}

/// Describes the tensor, as it was at one moment.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_tensor_info(tensor: tc_tensor_t, info_out: Out<tc_tensor_info>) -> Status {
    boundary("tc_get_tensor_info", || {
        let out = info_out.growable_place("info_out")?;
        let tensor = handle(tensor).lock()?;
        let storage = tensor.storage();
        out.put(tc_tensor_info {
            struct_size: 0,
            storage_size: storage.size(),
            data: tensor.data().cast(),
            num_elements: tensor.shape().num_elements() as i64,
            datatype: Raw::new(tensor.datatype()),
            flags: storage_flags(storage.traits())
                | (u32::from(tensor.has_static_shape()) * TC_FLAG_STATIC_SHAPE),
            device: storage.device().into(),
            layout: tensor.layout().into(),
        })
    })
}

/// A new handle to the tensor's storage, for the caller to delete.
///
/// Returns success, invalid_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_tensor_storage(tensor: tc_tensor_t, storage_out: Out<tc_storage_t>) -> Status {
    boundary("tc_get_tensor_storage", || {
        let out = storage_out.place("storage_out")?;
        let storage = handle(tensor).lock()?.storage().clone();
        out.put_new(|| Ok(storage.into()))
    })
}

/// Deletes the tensor, which may be NULL, and lets go of its storage.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_delete_tensor(tensor: tc_tensor_t) -> Status {
    boundary("tc_delete_tensor", || handle(tensor).delete())
}

/// Changes the tensor's shape, as PyTorch's `resize_` does.
///
/// The offset stays. The storage grows to just what is needed, keeping all its bytes, and every
/// tensor on it follows; repeated growth costs amortised O(1) a byte. With the default format the
/// same shape keeps its strides and a new one is contiguous. preserve needs the same rank.
///
/// Returns success, invalid_parameter, unsupported_parameter, out_of_memory, or invalid_state when
/// the shape is static or the storage cannot grow (see `tc_reserve_storage`).
#[unsafe(no_mangle)]
pub extern "C" fn tc_resize<'n>(
    tensor: tc_tensor_t,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    format: Raw<MemoryFormat>,
) -> Status {
    boundary("tc_resize", || {
        let dims = per_dim(dims, num_dims, "dims")?;
        let shape = ShapeRef::new(dims)?;
        tensor::resize(handle(tensor), shape, format.decode()?)
    })
}

/// `tc_resize` with the caller's strides, one for each dim.
///
/// Returns the statuses of `tc_resize`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_resize_strided<'n>(
    tensor: tc_tensor_t,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    strides: In<'n, i64>,
) -> Status {
    boundary("tc_resize_strided", || {
        let (dims, strides) = (per_dim(dims, num_dims, "dims")?, per_dim(strides, num_dims, "strides")?);
        tensor::resize_strided(handle(tensor), ShapeRef::new(dims)?, strides)
    })
}

/// `tc_resize` for an output, with the default format: changing the shape of one that has elements
/// logs a warning. Flags: TC_FLAG_STRICT_OUTPUT, which refuses it instead.
///
/// Returns the statuses of `tc_resize`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_resize_output<'n>(
    tensor: tc_tensor_t,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    flags: u32,
) -> Status {
    boundary("tc_resize_output", || {
        let [strict] = take_flags(flags, [TC_FLAG_STRICT_OUTPUT])?;
        let shape = Shape::new(per_dim(dims, num_dims, "dims")?)?;
        tensor::resize_output(handle(tensor), &shape, strict)
    })
}

/// Changes one dim so that every element keeps its indices, as a KV cache needs.
///
/// Shrinking keeps the strides and the storage, so growing and then shrinking reserves room. Growth
/// keeps the strides if the result does not overlap itself, and grows the storage as `tc_resize`
/// does; the new elements may alias other views. Otherwise the tensor moves, with room to spare, to
/// a new storage from the same allocator, and other views keep the old one.
///
/// Returns the statuses of `tc_resize`; moving is invalid_state for a storage that is fixed,
/// wrapped or not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_resize_axis(tensor: tc_tensor_t, axis: i64, dim: i64) -> Status {
    boundary("tc_resize_axis", || crate::call::resize_axis(handle(tensor), axis, dim))
}

/// Gives the tensor another layout on its storage, as PyTorch's `as_strided_` does. It never grows
/// the storage. Without elements any offset that is not negative is in bounds.
///
/// Returns success, invalid_parameter (also for a layout out of bounds), unsupported_parameter, or
/// invalid_state when the shape is static.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_strided(tensor: tc_tensor_t, layout: In<tc_layout>) -> Status {
    boundary("tc_set_strided", || {
        layout.get("layout")?.lend(|layout| tensor::set_strided(handle(tensor), layout))
    })
}

/// Moves the tensor to another storage, as PyTorch's `set_` does. The storage grows if the layout
/// needs it, and its handle stays the caller's.
///
/// Returns the statuses of `tc_resize`; a storage on another device, or with data that is not
/// aligned for the datatype, is invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_storage(
    tensor: tc_tensor_t,
    storage: tc_storage_t,
    layout: In<tc_layout>,
) -> Status {
    boundary("tc_set_storage", || {
        let layout = layout.get("layout")?.decode()?;
        tensor::set_storage(handle(tensor), &share(storage)?, &layout)
    })
}
