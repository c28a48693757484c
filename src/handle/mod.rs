//! Handles: numbers that stand for objects, and that are refused once their object is gone.
//!
//! From the low bits up, a handle is a tag (its kind), a slot's index and a generation.

mod free_list;
mod lock_set;
mod quarantine;
mod slot;
mod table;

use std::fmt;
use std::marker::PhantomData;

pub use lock_set::{FewLocks, LockSet};
use slot::{Slot, TAG_MASK};
use table::{Exhausted, INDEX_BITS};
pub use table::{MAX_HANDLES, Table};

use crate::error::{Error, Result, Status, invalid, refusal};
use crate::sync::Ordering;

pub type Guard<T> = slot::Guard<'static, T>;
pub type Revision = slot::Revision<'static>;

const INDEX_SHIFT: u32 = TAG_MASK.count_ones();
const GENERATION_SHIFT: u32 = INDEX_SHIFT + INDEX_BITS;
/// C holds a handle in a pointer.
const LAST_GENERATION: u64 = usize::MAX as u64 >> GENERATION_SHIFT;

/// The value is the handle's tag: even, as a slot's key must be.
#[repr(u64)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Storage = 2,
    Tensor = 4,
    Threadpool = 6,
    Plan = 8,
    Subgraph = 10,
    Runtime = 12,
}

/// A type that callers reach through handles. Implement it with `handle_object!`.
pub trait Object: Sized + Send + 'static {
    const KIND: Kind;
    fn table() -> &'static Table<Self>;

    /// Memory that a user of the object will touch next, for a prefetch.
    #[inline(always)]
    fn companion(&self) -> *const u8 {
        std::ptr::null()
    }
}

/// Gives a type its kind and its table.
macro_rules! handle_object {
    ($object:ty, $kind:ident $(, $method:item)?) => {
        impl $crate::handle::Object for $object {
            const KIND: $crate::handle::Kind = $crate::handle::Kind::$kind;

            #[inline]
            fn table() -> &'static $crate::handle::Table<Self> {
                static TABLE: $crate::handle::Table<$object> = $crate::handle::Table::new();
                &TABLE
            }

            $($method)?
        }
    };
}
pub(crate) use handle_object;

/// Any bits that a caller gave as a handle to a `T`. Each use checks them. It is laid out as C's
/// pointer is, so that C's arrays of handles can be read in place.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T: Object> Handle<T> {
    pub const NULL: Self = Self::from_bits(0);

    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits as usize, PhantomData)
    }

    #[inline]
    pub fn bits(self) -> u64 {
        self.0 as u64
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// Sets a slot aside, so that the handle's creation cannot fail once its object exists.
    #[inline(always)]
    pub fn reserve() -> Result<Vacancy<T>> {
        match T::table().take_vacant() {
            Ok(index) => Ok(Vacancy(index, PhantomData)),
            Err(Exhausted::Memory(error)) => Err(error.into()),
            Err(Exhausted::Handles) => Err(refusal!(
                Status::OutOfMemory,
                "all {MAX_HANDLES} {kind} handles are in use",
                kind = <&str>::from(T::KIND)
            )),
        }
    }

    #[inline]
    fn index(self) -> u32 {
        (self.bits() >> INDEX_SHIFT) as u32 % MAX_HANDLES as u32
    }

    #[inline]
    fn slot(self) -> Option<&'static Slot<T>> {
        T::table().slot(self.index()).filter(|_| self.bits() & TAG_MASK == T::KIND as u64)
    }

    /// Why this handle opens nothing.
    #[cold]
    fn refusal(self) -> Error {
        let expected: &str = T::KIND.into();
        match Kind::from_repr(self.bits() & TAG_MASK) {
            _ if self.is_null() => invalid!("a {expected} handle is NULL"),
            Some(kind) if kind != T::KIND => {
                invalid!(
                    "{handle:#x} is not a {expected} handle; it has the tag of a {found}",
                    handle = self.bits(),
                    found = <&str>::from(kind)
                )
            }
            _ => invalid!(
                "{handle:#x} is not a live {expected} handle: it was deleted, or never made",
                handle = self.bits()
            ),
        }
    }

    /// Checks that the object exists, without writing to memory that other threads read.
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.slot().is_some_and(|slot| slot.holds(self.bits())) { Ok(()) } else { Err(self.refusal()) }
    }

    /// Waits for the object. A thread that waits must hold no other guard of this kind: see `LockSet`.
    #[inline(always)]
    pub fn lock(self) -> Result<Guard<T>> {
        self.slot().and_then(|slot| slot.lock(self.bits())).ok_or_else(|| self.refusal())
    }

    /// Never waits, so other guards may be held. `None` if the object is locked or gone.
    #[inline(always)]
    pub fn try_lock(self) -> Option<Guard<T>> {
        self.slot()?.try_lock(self.bits())
    }

    /// Where the object would be, for a prefetch.
    #[inline(always)]
    pub fn address(self) -> *const u8 {
        T::table().slot(self.index()).map_or(std::ptr::null(), |slot| std::ptr::from_ref(slot).cast())
    }

    /// What the object's companion was when it was made; any number if the handle is stale.
    #[inline(always)]
    pub fn companion(self) -> *const u8 {
        let link = T::table().slot(self.index()).map_or(0, |slot| slot.link.load(Ordering::Relaxed));
        std::ptr::without_provenance(link as usize)
    }

    /// Makes the handle stale, and then drops its object with no lock held. Deleting NULL succeeds.
    #[inline(always)]
    pub fn delete(self) -> Result<()> {
        if self.is_null() {
            return Ok(());
        }
        self.lock()?.vacate();
        T::table().recycle(self.index(), self.bits() >> GENERATION_SHIFT == LAST_GENERATION);
        Ok(())
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// A slot that was set aside. Dropping it gives the slot back.
pub struct Vacancy<T: Object>(u32, PhantomData<T>);

impl<T: Object> Vacancy<T> {
    #[inline(always)]
    pub fn fill(self, object: T) -> Handle<T> {
        // SAFETY: a whole object is written to its place.
        unsafe { self.fill_in_place(|place| place.write(object)) }
    }

    /// Spares a large object a copy. `write` gets its place, which holds zeros or the bytes of an earlier one.
    ///
    /// # Safety
    /// `write` leaves an object there.
    #[inline(always)]
    pub unsafe fn fill_in_place(self, write: impl FnOnce(*mut T)) -> Handle<T> {
        let index = self.0;
        std::mem::forget(self);
        let slot = T::table().used_slot(index);
        let last = slot.last_key() >> GENERATION_SHIFT;
        let generation = if last == LAST_GENERATION { 1 } else { last + 1 };
        let key = generation << GENERATION_SHIFT | u64::from(index) << INDEX_SHIFT | T::KIND as u64;
        // SAFETY: the table gave this vacant slot to this vacancy alone; and the caller's promise.
        unsafe {
            slot.fill(
                key,
                #[inline(always)]
                |place| {
                    write(place);
                    slot.link.store((*place).companion().addr() as u64, Ordering::Relaxed);
                },
            );
        }
        Handle::from_bits(key)
    }
}

impl<T: Object> Drop for Vacancy<T> {
    fn drop(&mut self) {
        T::table().give_back(self.0);
    }
}
