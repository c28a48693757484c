//! Any other system, such as WebAssembly. The library starts no thread there, but can use the host's.

use std::convert::Infallible;
use std::ffi::CStr;

use super::Runnable;

pub struct Thread(Infallible);

impl Thread {
    /// # Safety
    /// It does nothing.
    pub unsafe fn spawn<T: Runnable>(_work: &T) -> Result<Self, i32> {
        let _never_called = T::run;
        Err(0)
    }

    pub fn join(self) {}
}

pub fn process_id() -> u32 {
    0
}

pub fn num_cores() -> usize {
    1
}

pub fn with_variable<T>(_name: &CStr, read: impl FnOnce(Option<&CStr>) -> T) -> T {
    read(None)
}
