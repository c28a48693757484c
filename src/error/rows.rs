//! Why a reduction, a softmax or a norm was refused.

use super::{Failure, Status};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RowsError {}

impl Failure for RowsError {
    fn status(&self) -> Status {
        Status::InvalidParameter
    }
}
