//! Reads and writes at any address.
//!
//! The standard library's carry checks in debug builds that double the time to compile the kernels.

#[repr(C, packed)]
struct Unaligned<T>(T);

pub trait Read<T> {
    /// # Safety
    /// The pointer is to a readable `T`.
    unsafe fn get(self) -> T;
}

pub trait Write<T> {
    /// # Safety
    /// The pointer is to room for a `T`.
    unsafe fn set(self, value: T);
}

impl<T: Copy> Read<T> for *const T {
    #[inline(always)]
    unsafe fn get(self) -> T {
        // SAFETY: the caller's promise, and the wrapper needs no alignment.
        unsafe { (*(self as *const Unaligned<T>)).0 }
    }
}

impl<T: Copy> Write<T> for *mut T {
    #[inline(always)]
    unsafe fn set(self, value: T) {
        // SAFETY: the caller's promise, and the wrapper needs no alignment.
        unsafe { (*(self as *mut Unaligned<T>)).0 = value }
    }
}

/// Reads the bytes at `from` as a `T`.
///
/// # Safety
/// They are readable, and are a valid `T`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn read<T: Copy, Any>(from: *const Any) -> T {
    // SAFETY: the caller's promise.
    unsafe { from.cast::<T>().get() }
}

/// # Safety
/// There is room for a `T` at `to`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn write<T: Copy, Any>(to: *mut Any, value: T) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<T>().set(value) }
}
