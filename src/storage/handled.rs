//! The references that are the caller's handles. The others are tensors', so making a view counts nothing more.

use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use super::Storage;
use crate::handle::handle_object;

/// The object behind a storage's handle.
pub struct Handled(Storage);

handle_object!(Handled, Storage);

impl From<Storage> for Handled {
    fn from(storage: Storage) -> Self {
        storage.count_handles(1);
        Self(storage)
    }
}

impl Drop for Handled {
    fn drop(&mut self) {
        self.count_handles(-1);
    }
}

impl Deref for Handled {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        &self.0
    }
}

impl Storage {
    fn count_handles(&self, change: i32) {
        let _counting = self.block.lock();
        self.num_handles.fetch_add(change, Relaxed);
    }

    /// Notes that the bytes are also those of a tensor outside the library.
    pub fn add_outside_tensor(&self) {
        self.count_handles(-1);
    }

    /// Whether one tensor alone is on it. A graph's workspace counts as another, and so does a call that is growing it.
    pub fn has_one_tensor(&self) -> bool {
        // Each handle that is counted under the lock has its reference.
        let _counting = self.block.lock();
        self.usage.num_references() as i64 - i64::from(self.num_handles.load(Relaxed)) == 1
    }
}
