//! Checked conversions from what C passes: pointers, arrays, enums, flags, growable structs and handles.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use crate::error::{Error, Result};
use crate::handle::{Handle, Object};

#[inline(always)]
fn check_pointer<T>(pointer: *const T, name: &'static str) -> Result<()> {
    if pointer.is_null() {
        Err(Error::NullPointer { name })
    } else if !pointer.is_aligned() {
        Err(Error::MisalignedPointer { name, address: pointer.addr(), alignment: align_of::<T>() })
    } else {
        Ok(())
    }
}

/// Checks that `pointer` could be an array of `count` items; any pointer will do for none.
#[inline(always)]
pub fn check_array<T>(pointer: *const T, count: usize, name: &'static str) -> Result<()> {
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Error::ImpossibleCount { name, count });
    }
    if count == 0 { Ok(()) } else { check_pointer(pointer, name) }
}

/// # Safety
/// `pointer` is NULL, or points to a `T` that nothing writes while the reference is in use.
#[inline(always)]
pub unsafe fn borrow<'a, T>(pointer: *const T, name: &'static str) -> Result<&'a T> {
    check_pointer(pointer, name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { &*pointer })
}

/// # Safety
/// `pointer` is NULL, or points to `count` items that nothing writes while the slice is in use.
#[inline(always)]
pub unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &'static str) -> Result<&'a [T]> {
    check_array(pointer, count, name)?;
    // SAFETY: the caller's promise.
    Ok(if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pointer, count) } })
}

/// The bytes of a string before its NUL, but at most `limit`; none for NULL.
///
/// # Safety
/// `pointer` is NULL, or has a NUL or `limit` bytes, which nothing writes while the slice is in use.
pub unsafe fn text<'a>(pointer: *const c_char, limit: usize) -> &'a [u8] {
    if pointer.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts(
            pointer.cast(),
            (0..limit).take_while(|&index| *pointer.add(index) != 0).count(),
        )
    }
}

/// An `_out` argument: checked before the work, and written after it.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` is NULL, or may be written for the rest of the call.
    #[inline(always)]
    pub unsafe fn new(pointer: *mut T, name: &'static str) -> Result<Self> {
        check_pointer(pointer, name).map(|()| Self(pointer))
    }

    /// Always succeeds; the `Result` lets it end an entry point's body.
    #[inline(always)]
    pub fn put(self, value: T) -> Result<()> {
        // SAFETY: the promise made to `new`.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// A `repr(u32)` enum that C passes, and may have set to any number.
pub trait CEnum: Sized {
    const NAME: &'static str;
    fn from_value(value: u32) -> Option<Self>;
}

macro_rules! c_enum {
    ($type:ty, $name:literal) => {
        impl $crate::ffi::convert::CEnum for $type {
            const NAME: &'static str = $name;

            #[inline(always)]
            fn from_value(value: u32) -> Option<Self> {
                Self::from_repr(value)
            }
        }
    };
}
pub(crate) use c_enum;

/// For enums that came from C, and so hold some number.
#[inline(always)]
pub fn decode<T: CEnum>(raw: MaybeUninit<T>) -> Result<T> {
    const { assert!(size_of::<T>() == size_of::<u32>()) };
    // SAFETY: C initialised these four bytes, and any value is a valid `u32`.
    let value = unsafe { raw.as_ptr().cast::<u32>().read() };
    T::from_value(value).ok_or(Error::UnknownValue { name: T::NAME, value })
}

/// Refuses any flag but these, and says which of them are set.
#[inline(always)]
pub fn take_flags<const N: usize>(flags: u32, taken: [u32; N]) -> Result<[bool; N]> {
    let allowed = taken.iter().fold(0, |all, flag| all | flag);
    if flags & !allowed != 0 {
        return Err(Error::UnknownFlags { flags, allowed });
    }
    Ok(taken.map(|flag| flags & flag != 0))
}

/// A struct that may gain fields in later releases.
///
/// # Safety
/// It is `repr(C)`, starts with `struct_size: usize`, has no tail padding, and all zeros is a valid value.
pub unsafe trait Growable {
    /// Its size in the first release. Set it when the struct first grows.
    const FIRST_SIZE: Option<usize> = None;
}

/// No struct will ever be this large, so a size past it is a field that was left uninitialised.
const MAX_STRUCT_SIZE: usize = 4096;

/// # Safety
/// `pointer` is NULL, or its `struct_size` may be read.
#[inline(always)]
unsafe fn struct_size<T: Growable>(pointer: *const T, name: &'static str) -> Result<usize> {
    // SAFETY: the caller's promise, and `Growable`'s.
    let size = *unsafe { borrow(pointer.cast::<usize>(), name) }?;
    let least = T::FIRST_SIZE.unwrap_or(size_of::<T>());
    if size < least {
        return Err(Error::ShortStruct { name, size, least });
    }
    Error::check_limit("bytes of struct_size", size, MAX_STRUCT_SIZE).map(|()| size)
}

/// Fields that the caller's version lacks are zero, and so are all of them when `pointer` is NULL.
///
/// # Safety
/// `pointer` is NULL, or points to as many bytes as its `struct_size` says.
#[inline(always)]
pub unsafe fn read_growable<T: Growable>(pointer: *const T, name: &'static str) -> Result<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise; and by `Growable`'s, zeros and the caller's fields make a valid `T`.
    unsafe {
        if !pointer.is_null() {
            let size = struct_size(pointer, name)?;
            if size == size_of::<T>() {
                return Ok(pointer.read());
            }
            let (bytes, known) = (pointer.cast::<u8>(), size.min(size_of::<T>()));
            if (known..size).any(|position| *bytes.add(position) != 0) {
                return Err(Error::UnknownField { name, size, known });
            }
            value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes, known);
        }
        Ok(value.assume_init())
    }
}

/// A `reserved` field that is set is one that a later release has given a meaning.
pub fn check_reserved(reserved: u32) -> Result<()> {
    if reserved == 0 { Ok(()) } else { Err(Error::ReservedField(reserved)) }
}

/// A growable `_out` argument.
pub struct GrowableOut<T>(*mut T, usize);

impl<T: Growable> GrowableOut<T> {
    /// # Safety
    /// `pointer` is NULL, or points to as many writable bytes as its `struct_size` says.
    #[inline(always)]
    pub unsafe fn new(pointer: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(pointer, unsafe { struct_size(pointer, name) }?))
    }

    /// Keeps the caller's `struct_size`, and zeroes the fields that this version lacks.
    #[inline(always)]
    pub fn put(self, value: T) -> Result<()> {
        let Self(pointer, size) = self;
        let known = size.min(size_of::<T>());
        // SAFETY: the promise made to `new`.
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

impl<T: Opaque> Out<*mut T> {
    #[inline(always)]
    pub fn put_handle(self, handle: Handle<T::Object>) -> Result<()> {
        self.put(std::ptr::without_provenance_mut(handle.bits() as usize))
    }

    /// Makes an object and its handle. Nothing can fail after `make` succeeds.
    #[inline(always)]
    pub fn put_new<E: From<Error>>(self, make: impl FnOnce() -> Result<T::Object, E>) -> Result<(), E> {
        let vacancy = Handle::reserve()?;
        Ok(self.put_handle(vacancy.fill(make()?))?)
    }
}
