//! Keeping a `pthread_cancel` pending. It would unwind through the library, and so end the process.

const DISABLE: i32 = if cfg!(any(target_vendor = "apple", target_os = "aix")) { 0 } else { 1 };

// The libc crate has it for only a few systems.
unsafe extern "C" {
    safe fn pthread_setcancelstate(state: i32, previous: &mut i32) -> i32;
}

/// The thread cannot be cancelled while this lives.
pub struct Deferral(i32);

impl Deferral {
    pub fn begin() -> Self {
        let mut previous = DISABLE;
        pthread_setcancelstate(DISABLE, &mut previous);
        Self(previous)
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        pthread_setcancelstate(self.0, &mut 0);
    }
}
