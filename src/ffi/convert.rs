//! What C passes, as types, and its checked conversion: pointers, arrays, enums, flags, growable structs and handles.
//!
//! `In`, `Out`, `Count` and `Raw` are laid out as the plain C arguments that cbindgen.toml puts in their place. Safe Rust
//! cannot make the first three, so each carries the promise of the C caller who passed it, and using it is safe.
//!
//! Their lifetime is the call's, and also pairs an array with its count. It can be neither shortened nor lengthened, so
//! an array can be read only with the count that the entry point declares with the same lifetime.

use std::ffi::c_char;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;

use crate::error::{Error, Result, invalid, unsupported};
use crate::handle::{Handle, Object};

/// NULL, misaligned, or a pointer to items that nothing writes during the call: one, or `Count<'n>` of them.
#[repr(transparent)]
pub struct In<'n, T>(*const T, PhantomData<&'n mut &'n T>);

/// As `In`, for room that the call may write. Its one use consumes it.
#[repr(transparent)]
pub struct Out<'n, T>(*mut T, PhantomData<&'n mut &'n T>);

/// The length of the arrays that have its lifetime.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Count<'n>(usize, PhantomData<&'n mut &'n ()>);

/// An enum that C may have set to any number.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Raw<T>(u32, PhantomData<T>);

impl<T> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<'_, T> {}

impl Deref for Count<'_> {
    type Target = usize;

    #[inline(always)]
    fn deref(&self) -> &usize {
        &self.0
    }
}

#[inline(always)]
pub fn check_pointer<T>(pointer: *const T, name: &'static str) -> Result<()> {
    if pointer.is_null() {
        Err(Error::null_pointer(name))
    } else if !pointer.is_aligned() {
        Err(invalid!(
            "{name} at {address:#x} is not aligned to {alignment} bytes",
            address = pointer.addr(),
            alignment = align_of::<T>()
        ))
    } else {
        Ok(())
    }
}

/// Checks that `pointer` could be an array of `count` items; any pointer will do for none.
#[inline(always)]
fn check_array<T>(pointer: *const T, count: usize, name: &'static str) -> Result<()> {
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(invalid!("{name} cannot have {count} items"));
    }
    if count == 0 { Ok(()) } else { check_pointer(pointer, name) }
}

/// For an array that a struct points to. Structs of one type cannot each have a lifetime of their own.
///
/// # Safety
/// `pointer` is NULL, misaligned, or has `count` items that nothing writes during `'a`.
#[inline(always)]
pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &'static str) -> Result<&'a [T]> {
    check_array(pointer, count, name)?;
    // SAFETY: the caller's promise.
    Ok(if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pointer, count) } })
}

impl<'n, T> In<'n, T> {
    /// # Safety
    /// The pointer is as the type describes.
    #[inline(always)]
    pub(super) unsafe fn new(pointer: *const T) -> Self {
        Self(pointer, PhantomData)
    }

    #[inline(always)]
    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    fn cast<U>(self) -> In<'n, U> {
        In(self.0.cast(), PhantomData)
    }

    #[inline(always)]
    fn take(self, count: usize, name: &'static str) -> Result<&'n [T]> {
        // SAFETY: the type's promise; this module passes no other count.
        unsafe { array(self.0, count, name) }
    }

    #[inline(always)]
    pub(super) fn get(self, name: &'static str) -> Result<&'n T> {
        Ok(&self.take(1, name)?[0])
    }

    #[inline(always)]
    pub(super) fn slice(self, count: Count<'n>, name: &'static str) -> Result<&'n [T]> {
        self.take(*count, name)
    }
}

impl<'n, T: Opaque> In<'n, *mut T> {
    #[inline(always)]
    pub(super) fn handles(self, count: Count<'n>, name: &'static str) -> Result<&'n [Handle<T::Object>]> {
        const { assert!(size_of::<Handle<T::Object>>() == size_of::<*mut T>()) };
        self.cast().slice(count, name)
    }
}

impl<'n> In<'n, c_char> {
    /// The bytes of a string before its NUL, but at most `limit`; none for NULL.
    pub(super) fn text(self, limit: usize) -> &'n [u8] {
        // SAFETY: a string has a NUL, and nothing after it is read.
        let is_text = |&index: &usize| !self.is_null() && unsafe { *self.0.add(index) } != 0;
        self.cast().take((0..limit).take_while(is_text).count(), "").unwrap_or_default()
    }
}

/// An `_out` argument that has been checked before the work, to be written after it.
pub struct Place<'n, T>(Out<'n, T>);

/// The same for an array. It stays a raw pointer, since nothing keeps it apart from the call's other memory.
pub struct Places<'n, T>(Out<'n, T>, usize);

impl<'n, T> Out<'n, T> {
    #[inline(always)]
    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    pub(super) fn place(self, name: &'static str) -> Result<Place<'n, T>> {
        check_pointer(self.0, name).map(|()| Place(self))
    }

    #[inline(always)]
    pub(super) fn places(self, count: Count<'n>, name: &'static str) -> Result<Places<'n, T>> {
        check_array(self.0, *count, name).map(|()| Places(self, *count))
    }

    /// NULL has no places.
    #[inline(always)]
    pub(super) fn optional_places(self, count: Count<'n>, name: &'static str) -> Result<Places<'n, T>> {
        if self.is_null() { Ok(Places(self, 0)) } else { self.places(count, name) }
    }

    /// For an argument that is read too.
    #[inline(always)]
    pub(super) fn read_and_place(self, name: &'static str) -> Result<(T, Place<'n, T>)>
    where
        T: Copy,
    {
        Ok((*In(self.0, PhantomData).get(name)?, Place(self)))
    }

    /// For items that are read too, and that nothing else in the call may be.
    pub(super) fn slice_mut(self, count: Count<'n>, name: &'static str) -> Result<&'n mut [T]> {
        check_array(self.0, *count, name)?;
        // SAFETY: the type's promise, and `self` is gone.
        Ok(if *count == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.0, *count) } })
    }
}

impl<T> Place<'_, T> {
    /// Always succeeds; the `Result` lets it end an entry point's body.
    #[inline(always)]
    pub fn put(self, value: T) -> Result<()> {
        Places(self.0, 1).set(0, value);
        Ok(())
    }
}

impl<T> Places<'_, T> {
    /// Does nothing past the end.
    #[inline(always)]
    pub fn set(&self, index: usize, value: T) {
        if index < self.1 {
            // SAFETY: the promise of the `Out` that it was made from.
            unsafe { self.0.0.add(index).write(value) };
        }
    }

    pub fn as_raw(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.0.0, self.1)
    }
}

/// A `repr(u32)` enum that C passes.
pub trait CEnum: Sized {
    const NAME: &'static str;
    fn from_value(value: u32) -> Option<Self>;
    fn value(self) -> u32;
}

macro_rules! c_enum {
    ($type:ty, $name:literal) => {
        impl $crate::ffi::convert::CEnum for $type {
            const NAME: &'static str = $name;

            #[inline(always)]
            fn from_value(value: u32) -> Option<Self> {
                Self::from_repr(value)
            }

            #[inline(always)]
            fn value(self) -> u32 {
                self as u32
            }
        }
    };
}
pub(crate) use c_enum;

impl<T: CEnum> Raw<T> {
    /// 0 for `None`.
    #[inline(always)]
    pub(super) fn new(value: impl Into<Option<T>>) -> Self {
        Self(value.into().map_or(0, T::value), PhantomData)
    }

    #[inline(always)]
    pub(super) fn number(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(super) fn decode(self) -> Result<T> {
        T::from_value(self.0).ok_or_else(|| Error::unknown_value(T::NAME, self.0))
    }
}

/// Refuses any flag but these, and says which of them are set.
#[inline(always)]
pub fn take_flags<const N: usize>(flags: u32, taken: [u32; N]) -> Result<[bool; N]> {
    let allowed = taken.iter().fold(0, |all, flag| all | flag);
    if flags & !allowed != 0 {
        return Err(Error::untaken_flags(flags & !allowed));
    }
    Ok(taken.map(|flag| flags & flag != 0))
}

/// A struct that may gain fields in later releases. A pointer to one has as many bytes as its `struct_size` says.
///
/// # Safety
/// It is `repr(C)`, starts with `struct_size: usize`, has no tail padding, and all zeros is a valid value.
pub unsafe trait Growable {
    /// Its size in the first release. Set it when the struct first grows.
    const FIRST_SIZE: Option<usize> = None;
}

/// No struct will ever be this large, so a size past it is a field that was left uninitialised.
const MAX_STRUCT_SIZE: usize = 4096;

impl<'n, T: Growable> In<'n, T> {
    #[inline(always)]
    fn struct_size(self, name: &'static str) -> Result<usize> {
        let size = *self.cast::<usize>().get(name)?;
        let least = T::FIRST_SIZE.unwrap_or(size_of::<T>());
        if size < least {
            return Err(invalid!(
                "{name} has struct_size {size}, but the least is {least}: set it to the struct's sizeof"
            ));
        }
        Error::check_limit("bytes of struct_size", size, MAX_STRUCT_SIZE).map(|()| size)
    }

    /// Fields that the caller's version lacks are zero, and so are all of them for NULL.
    #[inline(always)]
    pub(super) fn read_or_zeros(self, name: &'static str) -> Result<T> {
        let mut value = MaybeUninit::<T>::zeroed();
        let size = if self.is_null() { 0 } else { self.struct_size(name)? };
        let bytes = self.cast::<MaybeUninit<u8>>().take(size, name)?;
        let known = size.min(size_of::<T>());
        // SAFETY: by `Growable`'s promise zeros and the caller's fields make a valid `T`, and later ones have no padding.
        unsafe {
            if size == size_of::<T>() {
                return Ok(bytes.as_ptr().cast::<T>().read_unaligned());
            }
            if bytes[known..].iter().any(|byte| byte.assume_init() != 0) {
                return Err(unsupported!(
                    "{name} has struct_size {size} and sets a field that this version, which knows {known} bytes, lacks"
                ));
            }
            value.as_mut_ptr().cast::<MaybeUninit<u8>>().copy_from_nonoverlapping(bytes.as_ptr(), known);
            Ok(value.assume_init())
        }
    }

    /// The same, but NULL is refused.
    #[inline(always)]
    pub(super) fn read(self, name: &'static str) -> Result<T> {
        if self.is_null() { Err(Error::null_pointer(name)) } else { self.read_or_zeros(name) }
    }
}

/// A `reserved` field that is set is one that a later release has given a meaning.
#[inline(always)]
pub fn check_reserved(reserved: u32) -> Result<()> {
    if reserved == 0 {
        Ok(())
    } else {
        Err(unsupported!("the field `reserved` is {reserved}, but must be 0 in this version of the library"))
    }
}

/// A growable `_out` argument that has been checked, with its size.
pub struct GrowablePlace<'n, T>(Out<'n, T>, usize);

impl<'n, T: Growable> Out<'n, T> {
    #[inline(always)]
    pub(super) fn growable_place(self, name: &'static str) -> Result<GrowablePlace<'n, T>> {
        In(self.0, PhantomData).struct_size(name).map(|size| GrowablePlace(self, size))
    }
}

impl<T: Growable> GrowablePlace<'_, T> {
    /// Keeps the caller's `struct_size`, and zeroes the fields that this version lacks.
    #[inline(always)]
    pub fn put(self, value: T) -> Result<()> {
        let Self(Out(pointer, _), size) = self;
        let known = size.min(size_of::<T>());
        // SAFETY: the promise of the `Out` that it was made from.
        unsafe {
            pointer.cast::<u8>().copy_from_nonoverlapping((&raw const value).cast(), known);
            if size > known {
                pointer.cast::<u8>().add(known).write_bytes(0, size - known);
            }
            pointer.cast::<usize>().write(size);
        }
        Ok(())
    }
}

/// The struct that a C handle pretends to point to.
pub trait Opaque {
    type Object: Object;
}

#[inline(always)]
pub fn handle<T: Opaque>(pointer: *mut T) -> Handle<T::Object> {
    Handle::from_bits(pointer.addr() as u64)
}

impl<T: Opaque> Place<'_, *mut T> {
    #[inline(always)]
    pub fn put_handle(self, handle: Handle<T::Object>) -> Result<()> {
        self.put(std::ptr::without_provenance_mut(handle.bits() as usize))
    }

    /// Makes an object and its handle. Nothing can fail after `make` succeeds.
    #[inline(always)]
    pub fn put_new(self, make: impl FnOnce() -> Result<T::Object>) -> Result<()> {
        let vacancy = Handle::reserve()?;
        self.put_handle(vacancy.fill(make()?))
    }
}
