//! The instruction sets, and the choice among them.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::platform::with_variable;

/// An instruction set for which every kernel is compiled. Those of one architecture are in order.
#[repr(u8)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
pub enum Isa {
    Portable,
    Neon,
    /// With FMA and F16C.
    Avx2,
    /// The F, BW, DQ and VL subsets.
    Avx512,
}

impl Isa {
    const ALL: [Isa; 4] = [Isa::Portable, Isa::Neon, Isa::Avx2, Isa::Avx512];

    pub const fn name(self) -> &'static CStr {
        match self {
            Isa::Portable => c"portable",
            Isa::Neon => c"neon",
            Isa::Avx2 => c"avx2",
            Isa::Avx512 => c"avx512",
        }
    }

    /// The instruction sets that this machine can run, the best one last.
    pub fn available() -> impl Iterator<Item = Isa> {
        Self::ALL.into_iter().filter(|isa| isa.is_available())
    }

    fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            Isa::Portable => true,
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => true,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => {
                Isa::Avx2.is_available()
                    && has!("avx512f")
                    && has!("avx512bw")
                    && has!("avx512dq")
                    && has!("avx512vl")
            }
            _ => false,
        }
    }

    /// The requested instruction set if it is among the available ones, else the best of them.
    fn choose(available: impl Iterator<Item = Isa>, requested: Option<&CStr>) -> Isa {
        available.max_by_key(|&isa| (Some(isa.name()) == requested, isa)).unwrap_or(Isa::Portable)
    }
}

static CHOSEN: AtomicU8 = AtomicU8::new(u8::MAX);

/// The instruction set in use: the machine's best, unless `TENSORCORE_ISA` names a lower one.
#[inline]
pub fn isa() -> Isa {
    Isa::from_repr(CHOSEN.load(Ordering::Relaxed)).unwrap_or_else(choose_once)
}

#[cold]
fn choose_once() -> Isa {
    let chosen = with_variable(c"TENSORCORE_ISA", |requested| Isa::choose(Isa::available(), requested));
    super::caches::tune_prefetching();
    CHOSEN.store(chosen as u8, Ordering::Relaxed);
    chosen
}

#[cfg(test)]
mod tests {
    use super::Isa::{self, *};

    #[test]
    fn the_variable_only_lowers_the_choice() {
        let choose = |requested| Isa::choose([Portable, Avx2].into_iter(), requested);
        assert_eq!(choose(Some(c"portable")), Portable);
        for requested in [None, Some(c"avx2"), Some(c"avx512"), Some(c"neon"), Some(c""), Some(c"sse")] {
            assert_eq!(choose(requested), Avx2);
        }
    }
}
