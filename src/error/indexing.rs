//! Why an operator that indexes, sorts, pads or quantizes was refused.

use super::{Failure, Status};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum IndexingError {}

impl Failure for IndexingError {
    fn status(&self) -> Status {
        Status::InvalidParameter
    }
}
