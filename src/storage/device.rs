//! Where bytes live.

use crate::error::{Error, Result, invalid};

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
            return Err(invalid!("device ({kind}, {index}) has a negative field"));
        }
        Ok(Self { kind: if kind == 0 { Self::CPU.kind } else { kind }, index })
    }

    const CUDA_HOST: i32 = 3;
    const ROCM_HOST: i32 = 11;

    /// Whether the CPU may read and write the bytes, as it may those that a GPU's driver has pinned.
    #[inline]
    pub fn is_cpu(self) -> bool {
        self.kind == Self::CPU.kind || self.kind == Self::CUDA_HOST || self.kind == Self::ROCM_HOST
    }

    /// Whether a storage's `data` is an address. On other devices it can be a handle, such as a
    /// `cl_mem`, which has no alignment and to which nothing may be added.
    #[inline]
    pub fn has_addresses(self) -> bool {
        // CUDA, ROCm, CUDA's managed memory, and oneAPI.
        self.is_cpu() || matches!(self.kind, 2 | 10 | 13 | 14)
    }

    /// Checks that `size` bytes at `data` could exist.
    pub fn check_range(self, data: *const u8, size: usize) -> Result<()> {
        super::check_size(size as u128)?;
        if data.is_null() && size > 0 {
            return Err(Error::null_pointer("data"));
        }
        if data.addr().checked_add(size).is_none() && self.has_addresses() {
            return Err(invalid!(
                "{size} bytes at {address:#x} pass the end of the address space",
                address = data.addr()
            ));
        }
        Ok(())
    }

    #[inline]
    pub fn check_alignment(self, data: *const u8, alignment: usize) -> Result<()> {
        if data.addr() & (alignment - 1) == 0 || !self.has_addresses() {
            Ok(())
        } else {
            Err(invalid!(
                "data at {address:#x} is not aligned to the {alignment} bytes that its elements need",
                address = data.addr()
            ))
        }
    }

    #[inline]
    pub fn kind_and_index(self) -> (i32, i32) {
        (self.kind, self.index)
    }
}
