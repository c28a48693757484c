//! DLPack, without a copy.

use std::ffi::c_void;

use super::boundary::boundary;
use super::convert::{In, Out, array, handle, take_flags};
use super::tensor::tc_tensor_t;
use crate::abi::{TC_FLAG_FIXED_STORAGE, TC_FLAG_READ_ONLY, TC_FLAG_STATIC_SHAPE};
use crate::dlpack::{
    self, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor, Import, Producer,
};
use crate::error::{Result, Status};

/// # Safety
/// The module's contract. `source` is a copy, because the deleter may free the original as soon as
/// another thread can see the new handle.
unsafe fn import(
    source: DLTensor,
    producer: Producer,
    flags: u32,
    tensor_out: Out<tc_tensor_t>,
) -> Result<()> {
    let [read_only, static_shape, _] =
        take_flags(flags, [TC_FLAG_READ_ONLY, TC_FLAG_STATIC_SHAPE, TC_FLAG_FIXED_STORAGE])?;
    let rank = source.rank()?;
    crate::shape::check_rank(rank)?;
    // SAFETY: the caller's promise.
    unsafe {
        let out = tensor_out.place("tensor_out")?;
        let dims = array(source.shape, rank, "shape")?;
        let strides = (!source.strides.is_null()).then(|| array(source.strides, rank, "strides"));
        let import = Import::check(&source, dims, strides.transpose()?)?;
        out.put_new(|| import.into_tensor(producer, read_only, static_shape))
    }
}

/// Makes a tensor on a producer's bytes, for the caller to delete.
///
/// On success, and only then, the library owns `managed`: it calls the deleter, which may be NULL,
/// once, on the thread that lets go of the storage last. The storage is fixed, and read-only if
/// `managed` says so. NULL strides mean contiguous. Flags: TC_FLAG_STATIC_SHAPE, and
/// TC_FLAG_FIXED_STORAGE, which changes nothing.
///
/// Returns success, invalid_parameter (also for misaligned data, or a size that overflows),
/// out_of_memory, or unsupported_parameter for a major version other than 1, vector lanes, a datatype
/// that the library lacks, too many dims, or a negative stride that is stepped along: on a dim above 1
/// of a tensor with elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_from_dlpack(
    managed: *mut DLManagedTensorVersioned,
    flags: u32,
    tensor_out: Out<tc_tensor_t>,
) -> Status {
    boundary("tc_from_dlpack", || {
        take_flags(flags, [TC_FLAG_STATIC_SHAPE, TC_FLAG_FIXED_STORAGE])?;
        // SAFETY: the module's contract; every version of the struct starts with its version.
        unsafe {
            In::new(managed.cast::<DLPackVersion>()).get("managed")?.check()?;
            let source = In::new(managed).get("managed")?;
            let flags = flags | (u32::from(source.is_read_only()) * TC_FLAG_READ_ONLY);
            import(source.dl_tensor, Producer::Versioned(managed), flags, tensor_out)
        }
    })
}

/// `tc_from_dlpack` for the struct from before DLPack 1.0. That struct cannot say that it is
/// read-only, so this function also takes TC_FLAG_READ_ONLY.
///
/// Returns the statuses of `tc_from_dlpack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_from_dlpack_unversioned(
    managed: *mut DLManagedTensor,
    flags: u32,
    tensor_out: Out<tc_tensor_t>,
) -> Status {
    boundary("tc_from_dlpack_unversioned", || {
        // SAFETY: the module's contract.
        unsafe {
            import(
                In::new(managed).get("managed")?.dl_tensor,
                Producer::Unversioned(managed),
                flags,
                tensor_out,
            )
        }
    })
}

/// Makes a tensor on borrowed bytes, for the caller to delete. `dl_tensor` points to a `DLTensor`,
/// which has no struct tag to declare here.
///
/// The struct, its shape and its strides are copied. The bytes stay the caller's, and must outlive
/// the storage: this tensor, its views and their exports. Flags: as `tc_from_dlpack_unversioned`.
///
/// Returns the statuses of `tc_from_dlpack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_wrap_dltensor(
    dl_tensor: *const c_void,
    flags: u32,
    tensor_out: Out<tc_tensor_t>,
) -> Status {
    boundary("tc_wrap_dltensor", || {
        // SAFETY: the module's contract.
        unsafe { import(*In::new(dl_tensor.cast()).get("dl_tensor")?, Producer::Nobody, flags, tensor_out) }
    })
}

/// Lends the tensor's bytes, with its present layout. The caller, or the consumer that it hands the
/// struct to, calls the deleter once, on any thread.
///
/// Until then the bytes stay alive and pinned, even if the tensor is deleted. The struct always has
/// strides, has NULL data without elements, and carries the read-only flag. No flags are taken.
///
/// Returns success, invalid_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_to_dlpack(
    tensor: tc_tensor_t,
    flags: u32,
    managed_out: Out<*mut DLManagedTensorVersioned>,
) -> Status {
    boundary("tc_to_dlpack", || {
        take_flags(flags, [])?;
        let out = managed_out.place("managed_out")?;
        out.put(dlpack::export_versioned(&*handle(tensor).lock()?)?)
    })
}

/// `tc_to_dlpack` for consumers from before DLPack 1.0.
///
/// Returns the statuses of `tc_to_dlpack`, or invalid_state for a read-only tensor, since this
/// struct cannot say so.
#[unsafe(no_mangle)]
pub extern "C" fn tc_to_dlpack_unversioned(
    tensor: tc_tensor_t,
    flags: u32,
    managed_out: Out<*mut DLManagedTensor>,
) -> Status {
    boundary("tc_to_dlpack_unversioned", || {
        take_flags(flags, [])?;
        let out = managed_out.place("managed_out")?;
        out.put(dlpack::export_unversioned(&*handle(tensor).lock()?)?)
    })
}
