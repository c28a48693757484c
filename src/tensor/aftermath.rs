//! What a change to a tensor leaves to be done once its lock is gone.

use crate::log;
use crate::shape::Shape;
use crate::storage::{Block, Storage};

/// Each of these may reach a callback that calls the library. So declare the aftermath of a change
/// before locking its tensor: it is then dropped, and does its work, after the guard.
#[derive(Default)]
pub struct Aftermath {
    pub(super) left_block: Option<Block>,
    pub(super) left_storage: Option<Storage>,
    /// The old and new shapes of an output that had elements.
    pub(super) resized_output: Option<(Shape, Shape)>,
}

impl Drop for Aftermath {
    #[inline]
    fn drop(&mut self) {
        if let Some((from, to)) = &self.resized_output {
            log::warn(format_args!(
                "an output of shape {from} was resized to {to}; to reuse an output on purpose, first resize it to [0]"
            ));
        }
    }
}
