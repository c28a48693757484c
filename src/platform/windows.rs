//! Windows, through kernel32 alone, so that it does not matter which C runtime the host has.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use super::groups::count_processors;
use super::{MIN_STACK_SIZE, Runnable};

const STACK_SIZE_PARAM_IS_A_RESERVATION: u32 = 0x10000;
const INFINITE: u32 = u32::MAX;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CreateThread(
        security: *mut c_void,
        stack_size: usize,
        main: extern "system" fn(*mut c_void) -> u32,
        argument: *mut c_void,
        flags: u32,
        id_out: *mut u32,
    ) -> *mut c_void;
    fn WaitForSingleObject(handle: *mut c_void, milliseconds: u32) -> u32;
    fn CloseHandle(handle: *mut c_void) -> i32;
    safe fn GetLastError() -> u32;
    safe fn GetCurrentProcess() -> *mut c_void;
    fn GetProcessAffinityMask(process: *mut c_void, allowed: &mut usize, present: &mut usize) -> i32;
    fn GetProcessGroupAffinity(process: *mut c_void, count: &mut u16, groups: *mut u16) -> i32;
    safe fn GetActiveProcessorCount(group: u16) -> u32;
    fn GetEnvironmentVariableA(name: *const c_char, value: *mut u8, size: u32) -> u32;
}

pub struct Thread(*mut c_void);

// SAFETY: a handle belongs to the whole process.
unsafe impl Send for Thread {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Thread {}

impl Thread {
    /// The error is the system's number.
    ///
    /// # Safety
    /// `work` outlives the thread.
    pub unsafe fn spawn<T: Runnable>(work: &T) -> Result<Self, i32> {
        extern "system" fn main<T: Runnable>(work: *mut c_void) -> u32 {
            // SAFETY: the promise made to `spawn`.
            unsafe { &*work.cast::<T>() }.run();
            0
        }
        let (work, flags) = (std::ptr::from_ref(work).cast_mut().cast(), STACK_SIZE_PARAM_IS_A_RESERVATION);
        // SAFETY: both null pointers are optional.
        let handle = unsafe { CreateThread(null_mut(), MIN_STACK_SIZE, main::<T>, work, flags, null_mut()) };
        if handle.is_null() { Err(GetLastError() as i32) } else { Ok(Self(handle)) }
    }

    pub fn join(self) {
        // SAFETY: the handle came from `spawn`, and is closed once.
        unsafe {
            WaitForSingleObject(self.0, INFINITE);
            CloseHandle(self.0);
        }
    }
}

pub fn process_id() -> u32 {
    std::process::id()
}

/// How many threads the process's affinity lets run at once.
pub fn num_cores() -> usize {
    let (mut allowed, mut present) = (0, 0);
    // The call wants its array aligned to 4 bytes.
    #[repr(align(4))]
    struct Groups([u16; 64]);
    let (mut groups, mut num_groups) = (Groups([0; _]), 64);
    // SAFETY: the handle is always valid, and the array has room for the count.
    unsafe {
        GetProcessAffinityMask(GetCurrentProcess(), &mut allowed, &mut present);
        if GetProcessGroupAffinity(GetCurrentProcess(), &mut num_groups, groups.0.as_mut_ptr()) == 0 {
            num_groups = 0;
        }
    }
    count_processors(&groups.0[..num_groups.into()], allowed, |group| GetActiveProcessorCount(group))
}

/// Lends out an environment variable's value, without allocating. A long one reads as empty.
pub fn with_variable<T>(name: &CStr, read: impl FnOnce(Option<&CStr>) -> T) -> T {
    let mut value = [0; 64];
    // SAFETY: the name is a C string, and the call is given the buffer's true size.
    let length = unsafe { GetEnvironmentVariableA(name.as_ptr(), value.as_mut_ptr(), value.len() as u32) };
    let text = value.get(..=length as usize).and_then(|text| CStr::from_bytes_with_nul(text).ok());
    read((length > 0).then(|| text.unwrap_or_default()))
}

/// As on Unix.
#[cfg(keyed_thread_state)]
pub mod key {
    use std::ffi::c_void;

    const FLS_OUT_OF_INDEXES: u32 = u32::MAX;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn FlsAlloc(at_exit: unsafe extern "system" fn(*mut c_void) -> *mut c_void) -> u32;
        fn FlsFree(key: u32) -> i32;
        fn FlsGetValue(key: u32) -> *mut c_void;
        fn FlsSetValue(key: u32, value: *mut c_void) -> i32;
        safe fn LocalAlloc(flags: u32, size: usize) -> *mut c_void;
        fn LocalFree(block: *mut c_void) -> *mut c_void;
        safe fn GetCurrentThreadId() -> u32;
        fn GetModuleHandleA(name: *const std::ffi::c_char) -> *mut c_void;
        fn GetProcAddress(
            module: *mut c_void,
            name: *const std::ffi::c_char,
        ) -> Option<unsafe extern "system" fn(*mut c_void) -> *mut c_void>;
    }

    pub fn create() -> Option<usize> {
        // SAFETY: `LocalFree` suits what `allocate` returns. Its address is asked of kernel32, since
        // the linker's may be that of a stub in this library, which can be unloaded.
        let key = unsafe {
            let free = GetProcAddress(GetModuleHandleA(c"kernel32".as_ptr()), c"LocalFree".as_ptr());
            FlsAlloc(free.unwrap_or(LocalFree))
        };
        (key != FLS_OUT_OF_INDEXES).then_some(key as usize)
    }

    pub unsafe fn delete(key: usize) {
        // SAFETY: the caller's promise.
        unsafe { FlsFree(key as u32) };
    }

    pub unsafe fn get(key: usize) -> *mut c_void {
        // SAFETY: the caller's promise.
        unsafe { FlsGetValue(key as u32) }
    }

    pub unsafe fn set(key: usize, value: *mut c_void) -> bool {
        // SAFETY: the caller's promise.
        unsafe { FlsSetValue(key as u32, value) != 0 }
    }

    pub fn allocate(size: usize) -> *mut c_void {
        LocalAlloc(0, size)
    }

    pub fn this_thread() -> usize {
        GetCurrentThreadId() as usize
    }
}
