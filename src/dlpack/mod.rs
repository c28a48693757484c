//! Exchanging tensors with other libraries through DLPack, without a copy.

mod abi;
mod export;
mod import;

pub use abi::{DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor};
pub use export::{export_unversioned, export_versioned};
pub use import::{Import, Producer};
