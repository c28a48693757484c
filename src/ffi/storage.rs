//! Storages and allocators.

use std::ffi::c_void;

use super::boundary::boundary;
use super::convert::{Growable, In, Opaque, Out, handle, take_flags};
use crate::abi::{TC_FLAG_FIXED_STORAGE, TC_FLAG_READ_ONLY};
use crate::error::{Result, Status};
use crate::fallible::Arc;
use crate::storage::{Allocator, Callbacks, Device, Handled, Storage, Traits};

pub struct tc_storage;

/// Bytes that tensors share, alive until the last handle or tensor lets go. A storage never shrinks.
pub type tc_storage_t = *mut tc_storage;

impl Opaque for tc_storage {
    type Object = Handled;
}

/// DLPack's numbering; type 0 is read as the CPU. Memory on another device is sized, viewed and
/// checked but never dereferenced: a kernel on it is unsupported_parameter.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_device {
    pub r#type: i32,
    pub index: i32,
}

impl From<Device> for tc_device {
    #[inline]
    fn from(device: Device) -> Self {
        let (r#type, index) = device.kind_and_index();
        Self { r#type, index }
    }
}

/// The caller's allocator, or the owner of wrapped bytes. The library copies the struct, and may
/// call its functions on any thread.
///
/// A `size` includes tail padding and spare capacity, and the library never asks for 0 bytes.
/// Wrapped bytes come back with the size that they were wrapped or rebound with.
#[repr(C)]
pub struct tc_allocator {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// Returns NULL when out of memory. It must not call the library.
    pub allocate:
        Option<unsafe extern "C" fn(context: *mut c_void, size: usize, alignment: usize) -> *mut c_void>,
    /// Optional. Keeps the bytes, and on NULL the old block. Without it growth is allocate, copy
    /// and deallocate on the CPU, and invalid_state elsewhere. It must not call the library.
    pub reallocate: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            data: *mut c_void,
            old_size: usize,
            new_size: usize,
            alignment: usize,
        ) -> *mut c_void,
    >,
    pub deallocate:
        Option<unsafe extern "C" fn(context: *mut c_void, data: *mut c_void, size: usize, alignment: usize)>,
    /// Optional. Called once for each successful call given this allocator, when nothing uses it any more.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    pub device: tc_device,
    /// A power of two; default 64. Less than 8 is raised to 8, which suits every datatype.
    pub alignment: usize,
    /// Readable bytes after the end, for the caller's kernels that read past it. The library's never do.
    pub tail_padding: usize,
}

// SAFETY: it starts with its size, ends on a `usize`, and its fields may all be zero.
unsafe impl Growable for tc_allocator {}

pub(super) fn read_allocator(pointer: In<tc_allocator>, name: &'static str) -> Result<Option<Allocator>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller's promise, which covers the callbacks too.
    unsafe {
        let tc_allocator {
            context,
            allocate,
            reallocate,
            deallocate,
            release,
            device,
            alignment,
            tail_padding,
            ..
        } = pointer.read_or_zeros(name)?;
        let callbacks = Callbacks { context, allocate, reallocate, deallocate, release };
        Allocator::new(callbacks, Device::new(device.r#type, device.index)?, alignment, tail_padding)
            .map(Some)
    }
}

/// An allocator for new storages; `None` is the built-in one.
#[inline]
pub(super) fn read_source(pointer: In<tc_allocator>) -> Result<Option<Arc<Allocator>>> {
    if pointer.is_null() {
        return Ok(None);
    }
    read_allocator(pointer, "allocator")?.map(Allocator::into_source).transpose()
}

/// Set `struct_size` before the call.
#[repr(C)]
pub struct tc_storage_info {
    pub struct_size: usize,
    /// Valid until the storage grows or dies. May be NULL when `size` is 0.
    pub data: *mut c_void,
    /// What bounds are checked against; spare capacity behind it is not shown.
    pub size: usize,
    pub device: tc_device,
    /// TC_FLAG_READ_ONLY and TC_FLAG_FIXED_STORAGE.
    pub flags: u32,
    pub reserved: u32,
}

// SAFETY: it starts with its size, `reserved` fills its tail, and its fields may all be zero.
unsafe impl Growable for tc_storage_info {}

#[inline]
pub(super) fn storage_flags(traits: Traits) -> u32 {
    (u32::from(traits.read_only) * TC_FLAG_READ_ONLY) | (u32::from(traits.fixed) * TC_FLAG_FIXED_STORAGE)
}

/// A reference of the call's own, so that the handle's lock is not held during the work.
pub(super) fn share(storage: tc_storage_t) -> Result<Storage> {
    Ok(handle(storage).lock()?.clone())
}

/// Makes a storage of `size` bytes, for the caller to delete. New bytes, here and after growth,
/// have unspecified values.
///
/// `allocator` needs `allocate` and `deallocate`; NULL is the built-in one, which aligns to 64 bytes.
/// Flags: TC_FLAG_FIXED_STORAGE.
///
/// Returns success, invalid_parameter, unsupported_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_storage(
    size: usize,
    allocator: In<tc_allocator>,
    flags: u32,
    storage_out: Out<tc_storage_t>,
) -> Status {
    boundary("tc_create_storage", || {
        let [fixed] = take_flags(flags, [TC_FLAG_FIXED_STORAGE])?;
        let (out, allocator) = (storage_out.place("storage_out")?, read_source(allocator)?);
        out.put_new(|| Storage::create(size, allocator.as_ref(), fixed).map(Handled::from))?;
        allocator.iter().for_each(|allocator| allocator.adopt());
        Ok(())
    })
}

/// Makes a storage of the caller's bytes, without a copy, for the caller to delete.
///
/// A NULL `owner` lends them on the CPU: they must outlive every user of the storage. In an owner
/// every function is optional; `deallocate` gets the bytes back at the end, and a failed call calls
/// none of them. The storage is fixed unless the owner has `reallocate`. `data` may be NULL when
/// `size` is 0. Flags: TC_FLAG_READ_ONLY, TC_FLAG_FIXED_STORAGE.
///
/// Returns success, invalid_parameter, unsupported_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_wrap_storage(
    data: *mut c_void,
    size: usize,
    owner: In<tc_allocator>,
    flags: u32,
    storage_out: Out<tc_storage_t>,
) -> Status {
    boundary("tc_wrap_storage", || {
        let [read_only, fixed] = take_flags(flags, [TC_FLAG_READ_ONLY, TC_FLAG_FIXED_STORAGE])?;
        // SAFETY: the module's contract.
        unsafe {
            let (out, owner) = (storage_out.place("storage_out")?, read_allocator(owner, "owner")?);
            out.put_new(|| Storage::wrap(data.cast(), size, owner, read_only, fixed).map(Handled::from))
        }
    })
}

/// Says that the owner of a wrapped storage has moved its bytes; every tensor on it follows.
///
/// Nothing is copied or deallocated. `data` must be aligned for every tensor that has been on the storage.
///
/// Returns success, invalid_parameter, or invalid_state for a smaller size or a storage that is
/// pinned or not wrapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_rebind_storage(storage: tc_storage_t, data: *mut c_void, size: usize) -> Status {
    // SAFETY: the module's contract.
    boundary("tc_rebind_storage", || unsafe { share(storage)?.rebind(data.cast(), size) })
}

/// Grows the storage to at least `size`, keeping every byte.
///
/// Returns success, invalid_parameter, out_of_memory, or invalid_state when the storage is fixed
/// or read-only, or is pinned and would have to move.
#[unsafe(no_mangle)]
pub extern "C" fn tc_reserve_storage(storage: tc_storage_t, size: usize) -> Status {
    boundary("tc_reserve_storage", || share(storage)?.reserve(size).map(drop))
}

/// Describes the storage.
///
/// Returns success, invalid_parameter or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_storage_info(storage: tc_storage_t, info_out: Out<tc_storage_info>) -> Status {
    boundary("tc_get_storage_info", || {
        let out = info_out.growable_place("info_out")?;
        let storage = handle(storage).lock()?;
        out.put(tc_storage_info {
            struct_size: 0,
            size: storage.size(),
            data: storage.data().cast(),
            device: storage.device().into(),
            flags: storage_flags(storage.traits()),
            reserved: 0,
        })
    })
}

/// Deletes the handle, which may be NULL. The bytes live on while a tensor or another handle has them.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_delete_storage(storage: tc_storage_t) -> Status {
    boundary("tc_delete_storage", || handle(storage).delete())
}
