//! DLPack's structs and numbers, as `dlpack.h` lays them out in major version 1.

use std::ffi::c_void;

use crate::datatype::Datatype;
use crate::error::{Result, invalid, unsupported};

pub const FLAG_READ_ONLY: u64 = 1;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLPackVersion {
    pub major: u32,
    pub minor: u32,
}

impl DLPackVersion {
    /// Exports use nothing that later minor versions added.
    pub const OURS: Self = Self { major: 1, minor: 0 };

    /// Another major version has other fields, so none may be read before this passes.
    pub fn check(self) -> Result<()> {
        let Self { major, minor } = self;
        if major == Self::OURS.major {
            Ok(())
        } else {
            Err(unsupported!("DLPack version {major}.{minor} is not supported; the major version must be 1"))
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl From<Datatype> for DLDataType {
    fn from(datatype: Datatype) -> Self {
        use Datatype::*;
        let code = match datatype {
            Int8 | Int16 | Int32 | Int64 | Qdint8 => 0,
            Uint8 | Uint16 | Uint32 | Uint64 | Qduint8 => 1,
            Fp16 | Fp32 | Fp64 => 2,
            Bf16 => 4,
            Complex64 | Complex128 => 5,
            Bool => 6,
        };
        Self { code, bits: 8 * datatype.size() as u8, lanes: 1 }
    }
}

impl DLDataType {
    pub fn decode(self) -> Result<Datatype> {
        let Self { code, bits, lanes } = self;
        let known = Datatype::PLAIN.into_iter().find(|&datatype| self == datatype.into());
        known.ok_or_else(|| {
            unsupported!("no datatype has DLPack's code {code}, {bits} bits and {lanes} lanes")
        })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

impl DLTensor {
    pub fn rank(&self) -> Result<usize> {
        usize::try_from(self.ndim).map_err(|_| invalid!("ndim {found} is negative", found = self.ndim))
    }
}

#[repr(C)]
pub struct DLManagedTensor {
    pub dl_tensor: DLTensor,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut DLManagedTensor)>,
}

#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub version: DLPackVersion,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut DLManagedTensorVersioned)>,
    pub flags: u64,
    pub dl_tensor: DLTensor,
}

impl DLManagedTensorVersioned {
    pub fn is_read_only(&self) -> bool {
        self.flags & FLAG_READ_ONLY != 0
    }
}
