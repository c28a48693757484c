//! Locking several objects at once.

use std::mem::ManuallyDrop;

use super::{Guard, Handle, Object};
use crate::error::Result;

/// Several objects locked together. A handle may appear more than once.
///
/// It never waits while it holds a lock, so any number of sets cannot deadlock.
pub struct LockSet<T: Object, const N: usize> {
    handles: [Handle<T>; N],
    /// Only a handle's first position owns its guard, and the later ones have aliases of it. So a
    /// position is never looked up at run time, and a set can live in registers.
    guards: [Option<ManuallyDrop<Guard<T>>>; N],
}

impl<T: Object, const N: usize> LockSet<T, N> {
    #[inline(always)]
    pub fn lock(handles: [Handle<T>; N]) -> Result<Self> {
        loop {
            if let Some(set) = Self::try_lock(handles) {
                return Ok(set);
            }
            wait_for_each(&handles)?;
        }
    }

    /// `None` if a handle is stale, or another thread has its lock.
    #[inline(always)]
    pub fn try_lock(handles: [Handle<T>; N]) -> Option<Self> {
        let mut set = Self { handles, guards: [const { None }; N] };
        for position in 0..N {
            let mut alias = None;
            for earlier in (0..position).filter(|&earlier| handles[earlier] == handles[position]) {
                // SAFETY: the set owns both, and lends out one mutably only when it lends out no other.
                alias = Some(unsafe { set.get(earlier).alias() });
            }
            set.guards[position] = Some(match alias {
                Some(alias) => alias,
                None => ManuallyDrop::new(handles[position].try_lock()?),
            });
        }
        Some(set)
    }

    /// Whether no earlier position has the same handle.
    #[inline(always)]
    pub fn is_first(&self, position: usize) -> bool {
        (0..position).all(|earlier| !self.is_same(position, earlier))
    }

    #[inline(always)]
    pub fn is_same(&self, position: usize, other: usize) -> bool {
        self.handles[position] == self.handles[other]
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> &Guard<T> {
        self.guards[position].as_ref().expect("every position is locked")
    }

    #[inline(always)]
    pub fn get_mut(&mut self, position: usize) -> &mut Guard<T> {
        self.guards[position].as_mut().expect("every position is locked")
    }
}

impl<T: Object, const N: usize> Drop for LockSet<T, N> {
    #[inline(always)]
    fn drop(&mut self) {
        for position in 0..N {
            if let Some(guard) = self.guards[position].take().filter(|_| self.is_first(position)) {
                drop(ManuallyDrop::into_inner(guard));
            }
        }
    }
}

/// Fails for the first handle that is stale.
#[cold]
fn wait_for_each<T: Object>(handles: &[Handle<T>]) -> Result<()> {
    handles.iter().try_for_each(|handle| handle.lock().map(drop))
}
