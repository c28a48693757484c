//! A thread's floating-point mode: its rounding, its flushing of subnormals and its traps.

/// Work that moves to another thread takes its mode along, or its bits would depend on where it ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FloatMode(control::Word);

impl FloatMode {
    #[inline]
    pub fn current() -> Self {
        Self(control::read())
    }

    /// Runs `work` in this mode, and then gives the thread its own back. `work` must not unwind.
    #[inline]
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let own = Self::current();
        if own != self {
            control::write(self.0);
        }
        let result = work();
        if own != self {
            control::write(own.0);
        }
        result
    }
}

#[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse"))]
mod control {
    use std::arch::asm;

    /// MXCSR without its flags, and the x87 control word, which the C library's functions may obey.
    pub type Word = (u32, u16);
    const FLAGS: u32 = 0x3F;

    #[inline]
    fn read_with_flags() -> Word {
        let (mut sse, mut x87) = (0, 0);
        // SAFETY: each instruction writes the variable that it is given.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &mut sse, in(reg) &mut x87, options(nostack, preserves_flags));
        }
        (sse, x87)
    }

    #[inline]
    pub fn read() -> Word {
        let (sse, x87) = read_with_flags();
        (sse & !FLAGS, x87)
    }

    pub fn write((sse, x87): Word) {
        let sse = sse | read_with_flags().0 & FLAGS;
        // SAFETY: both values were read from these registers. Unmasking an x87 exception whose flag
        // is up would trap at once, so those flags are cleared first.
        unsafe { asm!("ldmxcsr [{}]", "fnclex", "fldcw [{}]", in(reg) &sse, in(reg) &x87, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Word = u64;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: reading FPCR has no effect.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the value was read from this register.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack, preserves_flags)) };
    }
}

/// Other processors go through the C library, whose environment has the flags too.
#[cfg(not(any(
    all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse"),
    target_arch = "aarch64"
)))]
mod control {
    /// Larger than any system's `fenv_t`.
    pub type Word = [u64; 16];

    #[cfg(unix)]
    #[link(name = "m")]
    unsafe extern "C" {
        safe fn fegetenv(environment: &mut Word) -> std::ffi::c_int;
        fn fesetenv(environment: &Word) -> std::ffi::c_int;
    }

    pub fn read() -> Word {
        #[allow(unused_mut)]
        let mut word = [0; _];
        #[cfg(unix)]
        fegetenv(&mut word);
        word
    }

    pub fn write(_word: Word) {
        #[cfg(unix)]
        // SAFETY: the value came from `fegetenv`.
        unsafe {
            fesetenv(&_word);
        }
    }
}
