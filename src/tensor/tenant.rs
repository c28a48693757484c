//! A tensor's reference to its storage, which is counted apart from those of handles and calls.

use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use crate::storage::Storage;

pub struct Tenant(Storage);

impl Tenant {
    #[inline]
    pub fn new(storage: Storage) -> Self {
        // The only reference has nobody to race with.
        if storage.is_unshared() {
            storage.num_tensors.store(1, Relaxed);
        } else {
            storage.num_tensors.fetch_add(1, Relaxed);
        }
        Self(storage)
    }

    /// Whether no other tensor is on the storage.
    pub fn is_alone(&self) -> bool {
        self.num_tensors.load(Relaxed) == 1
    }
}

impl Deref for Tenant {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        &self.0
    }
}

impl Drop for Tenant {
    #[inline]
    fn drop(&mut self) {
        if !self.is_unshared() {
            self.num_tensors.fetch_sub(1, Relaxed);
        }
    }
}
