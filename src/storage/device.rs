//! Where bytes live.

use crate::error::{Error, Result};

/// DLPack's device type and index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Device {
    kind: i32,
    index: i32,
}

impl Device {
    pub const CPU: Self = Self { kind: 1, index: 0 };

    /// Type 0 is read as the CPU.
    pub fn new(kind: i32, index: i32) -> Result<Self> {
        if kind < 0 || index < 0 {
            return Err(Error::BadDevice { kind, index });
        }
        Ok(Self { kind: if kind == 0 { Self::CPU.kind } else { kind }, index })
    }

    #[inline]
    pub fn is_cpu(self) -> bool {
        self.kind == Self::CPU.kind
    }

    #[inline]
    pub fn kind_and_index(self) -> (i32, i32) {
        (self.kind, self.index)
    }
}
