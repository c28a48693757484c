//! Lending a tensor's bytes to a consumer.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::abi::{DLDevice, FLAG_READ_ONLY};
use super::{DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor};
use crate::error::{Result, bad_state};
use crate::fallible::try_box;
use crate::platform::{PerThread, per_thread};
use crate::shape::MAX_DIMS;
use crate::storage::Pin;
use crate::tensor::Tensor;

/// Room for either of the consumer's structs: this is the larger.
type Managed = MaybeUninit<DLManagedTensorVersioned>;

/// One allocation with all that the consumer's struct points to. That struct comes first, so a
/// deleter's argument is the `Export` whatever the consumer did to `manager_ctx`.
#[repr(C)]
struct Export {
    managed: Managed,
    dims: [i64; MAX_DIMS],
    strides: [i64; MAX_DIMS],
    next_deferred: Option<NonNull<Export>>,
    _pin: Pin,
}

/// Allocates an `Export` that starts with `manage(dl_tensor, manager_ctx)`.
fn export<M>(tensor: &Tensor, manage: impl FnOnce(DLTensor, *mut c_void) -> M) -> Result<*mut M> {
    const { assert!(size_of::<M>() <= size_of::<Managed>() && align_of::<M>() <= align_of::<Export>()) };
    let (first, pin) = tensor.pin();
    let (device_type, device_id) = pin.device().kind_and_index();
    let device = DLDevice { device_type, device_id };
    // Many consumers ignore `byte_offset`, so it is used only where nothing else can be.
    let (data, byte_offset) = if pin.device().has_addresses() || tensor.shape().is_empty() {
        (first, 0)
    } else {
        (pin.data(), tensor.byte_range().start as u64)
    };

    let rank = tensor.shape().rank();
    let (mut dims, mut strides) = ([0; MAX_DIMS], [0; MAX_DIMS]);
    dims[..rank].copy_from_slice(tensor.layout().dims());
    strides[..rank].copy_from_slice(tensor.layout().strides());
    let managed = MaybeUninit::uninit();
    let export = Box::into_raw(try_box(Export { managed, dims, strides, next_deferred: None, _pin: pin })?);
    // SAFETY: `export` is live, and by the assertion above starts with room for an `M`.
    unsafe {
        let dl_tensor = DLTensor {
            data: data.cast(),
            device,
            ndim: rank as i32,
            dtype: tensor.datatype().into(),
            shape: (&raw mut (*export).dims).cast(),
            strides: (&raw mut (*export).strides).cast(),
            byte_offset,
        };
        export.cast::<M>().write(manage(dl_tensor, export.cast()));
    }
    Ok(export.cast())
}

pub fn export_versioned(tensor: &Tensor) -> Result<*mut DLManagedTensorVersioned> {
    export(tensor, |dl_tensor, manager_ctx| DLManagedTensorVersioned {
        version: DLPackVersion::OURS,
        manager_ctx,
        deleter: Some(delete),
        flags: if tensor.storage().traits().read_only { FLAG_READ_ONLY } else { 0 },
        dl_tensor,
    })
}

pub fn export_unversioned(tensor: &Tensor) -> Result<*mut DLManagedTensor> {
    if tensor.storage().traits().read_only {
        return Err(bad_state!(
            "the tensor of shape {found} is read-only, which the unversioned DLPack struct cannot say",
            found = tensor.shape()
        ));
    }
    export(tensor, |dl_tensor, manager_ctx| DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete) })
}

/// A tensor passed out and in again many times is a chain in which each deleter runs the next. Past
/// this depth a deleter leaves its work to the one that called it, so the stack stays bounded.
const MAX_NESTED_DELETERS: u32 = 16;

struct Deleters {
    depth: Cell<u32>,
    deferred: Cell<Option<NonNull<Export>>>,
}

static DELETERS: PerThread<Deleters> =
    per_thread!(Deleters, Deleters { depth: Cell::new(0), deferred: Cell::new(None) });

impl Deleters {
    fn delete(&self, mut export: Box<Export>) {
        export.next_deferred = self.deferred.get();
        self.deferred.set(Some(Box::leak(export).into()));
        let depth = self.depth.get();
        if depth == MAX_NESTED_DELETERS {
            return;
        }
        self.depth.set(depth + 1);
        while let Some(export) = self.deferred.get() {
            // SAFETY: it was leaked above, and leaves the list before its drop can come back here.
            let export = unsafe { Box::from_raw(export.as_ptr()) };
            self.deferred.set(export.next_deferred);
        }
        self.depth.set(depth);
    }
}

unsafe extern "C" fn delete<M>(managed: *mut M) {
    if !managed.is_null() {
        // SAFETY: the consumer gives back, once, what `export` allocated.
        let export = unsafe { Box::from_raw(managed.cast::<Export>()) };
        // On a thread that can have no state, the closure is dropped and the export with it.
        DELETERS.with(move |deleters| deleters.delete(export));
    }
}
