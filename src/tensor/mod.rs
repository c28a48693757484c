//! Tensors: a datatype and a layout that always lies inside its storage.

mod resize;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Range;

pub use resize::{resize, resize_output, resize_strided, set_storage, set_strided};

use crate::array::check_room;
use crate::datatype::Datatype;
use crate::error::{Error, Result, bad_state};
use crate::fallible::Arc;
use crate::handle::{Handle, Vacancy, handle_object};
use crate::shape::{Layout, LayoutRef, Shape, ShapeRef};
use crate::storage::{Allocator, Pin, State, Storage};

/// Invariants:
/// - T1: the datatype is not quantized.
/// - T2: `layout.storage_size(datatype)` succeeds, and is at most the storage's size, which never falls.
#[repr(C)]
pub struct Tensor {
    storage: Storage,
    datatype: Datatype,
    static_shape: bool,
    layout: Layout,
    /// The start and the end of bytes that its earlier layouts have filled. An operator may resize it into them.
    covered: Cell<[usize; 2]>,
}

handle_object!(
    Tensor,
    Tensor,
    #[inline(always)]
    fn companion(&self) -> *const u8 {
        std::ptr::from_ref::<State>(&self.storage).cast()
    }
);

pub type TensorHandle = Handle<Tensor>;

/// Puts a tensor, whose layout has been checked against its storage, into its slot.
#[inline(always)]
fn install(
    vacancy: Vacancy<Tensor>,
    storage: Storage,
    datatype: Datatype,
    layout: LayoutRef,
    static_shape: bool,
) -> TensorHandle {
    // A closure that has something to drop is kept in memory, and reading the layout back from there stalls.
    let storage = ManuallyDrop::new(storage);
    // SAFETY: every field is written. Zeros and an earlier tensor's bytes are both a valid `Layout`
    // to assign to, and only the dims in use need writing.
    unsafe {
        vacancy.fill_in_place(
            #[inline(always)]
            move |tensor| {
                (&raw mut (*tensor).storage).write(ManuallyDrop::into_inner(storage));
                (&raw mut (*tensor).covered).write(Cell::default());
                (&raw mut (*tensor).datatype).write(datatype);
                (&raw mut (*tensor).static_shape).write(static_shape);
                (*tensor).layout.assign(layout);
            },
        )
    }
}

/// Makes a tensor on a new storage of just the size that `layout` needs.
#[inline(always)]
pub fn create(
    datatype: Datatype,
    layout: LayoutRef,
    allocator: Option<&Arc<Allocator>>,
    fixed_storage: bool,
    static_shape: bool,
) -> Result<TensorHandle> {
    datatype.check_plain()?;
    let size = layout.storage_size(datatype)?;
    let vacancy = Handle::reserve()?;
    let storage = Storage::create(size, allocator, fixed_storage)?;
    if let Some(allocator) = allocator {
        storage.check_alignment(datatype.alignment())?;
        allocator.adopt();
    }
    Ok(install(vacancy, storage, datatype, layout, static_shape))
}

#[inline(always)]
pub fn create_view(base: TensorHandle, layout: LayoutRef, static_shape: bool) -> Result<TensorHandle> {
    let (storage, datatype) = {
        let base = base.lock()?;
        check_room(layout, base.datatype, base.storage.size())?;
        (base.storage.clone(), base.datatype)
    };
    Ok(install(Handle::reserve()?, storage, datatype, layout, static_shape))
}

impl Tensor {
    #[inline]
    pub fn on_storage(
        storage: &Storage,
        datatype: Datatype,
        layout: &Layout,
        static_shape: bool,
    ) -> Result<Self> {
        check_room(layout.borrowed(), datatype, storage.size())?;
        storage.require_alignment(datatype.alignment())?;
        let (storage, covered) = (storage.clone(), Cell::default());
        Ok(Self { storage, datatype, static_shape, layout: *layout, covered })
    }

    #[inline]
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    #[inline]
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        self.layout.shape()
    }

    #[inline]
    pub fn has_static_shape(&self) -> bool {
        self.static_shape
    }

    /// Within the storage, from the first element to the end of the last.
    #[inline]
    pub fn byte_range(&self) -> Range<usize> {
        self.layout.byte_range(self.datatype)
    }

    /// Where the first element is just now; null without elements.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        if self.shape().is_empty() {
            return std::ptr::null_mut();
        }
        self.storage.locate(self.byte_range().start)
    }

    /// The first element, and the pin that keeps every element of the present layout valid.
    #[inline]
    pub fn pin(&self) -> (*mut u8, Pin) {
        let pin = self.storage.pin();
        (self.data(), pin)
    }

    #[inline]
    pub fn check_on_cpu(&self) -> Result<()> {
        let device = self.storage.device();
        if device.is_cpu() { Ok(()) } else { Err(Error::not_on_cpu(device.kind_and_index())) }
    }

    /// Checks that a kernel may write to the storage.
    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        self.check_on_cpu()?;
        if self.storage.traits().read_only {
            Err(bad_state!("the output of shape {found} is on a read-only storage", found = self.shape()))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub fn check_may_become(&self, shape: ShapeRef) -> Result<()> {
        if self.static_shape && shape != self.shape().borrowed() {
            return Err(bad_state!(
                "the tensor has the static shape {from}, and cannot become {to:?}",
                from = self.shape(),
                to = shape.dims()
            ));
        }
        Ok(())
    }
}
