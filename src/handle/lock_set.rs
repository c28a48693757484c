//! Locking several objects at once.

use std::mem::ManuallyDrop;

use super::{Guard, Handle, Object};
use crate::error::Result;

/// Several objects locked together. A handle may appear more than once.
///
/// It never waits while it holds a lock, so any number of sets cannot deadlock.
pub struct LockSet<T: Object, const N: usize> {
    /// Only a handle's first position owns its guard, and the later ones have aliases of it. So a
    /// position is never looked up at run time, and a set can live in registers.
    guards: [Option<ManuallyDrop<Guard<T>>>; N],
}

impl<T: Object, const N: usize> LockSet<T, N> {
    /// Holds nothing yet.
    pub const EMPTY: Self = Self { guards: [const { None }; N] };

    #[inline(always)]
    pub fn lock(handles: [Handle<T>; N]) -> Result<Self> {
        loop {
            let mut set = Self::EMPTY;
            if set.try_lock(handles).is_some() {
                return Ok(set);
            }
            set.unlock();
            wait_for_each(&handles)?;
        }
    }

    /// Fills an empty set where it lies. `None` if a handle is stale, or another thread has its
    /// lock; the set may then hold some of the locks, and must be unlocked or dropped.
    #[inline(always)]
    pub fn try_lock(&mut self, handles: [Handle<T>; N]) -> Option<()> {
        for position in 0..N {
            let mut alias = None;
            for earlier in (0..position).filter(|&earlier| handles[earlier] == handles[position]) {
                // SAFETY: the set owns both, and lends out one mutably only when it lends out no other.
                alias = Some(unsafe { self.get(earlier).alias() });
            }
            self.guards[position] = Some(match alias {
                Some(alias) => alias,
                None => ManuallyDrop::new(handles[position].try_lock()?),
            });
        }
        Some(())
    }

    /// Whether no earlier position has the same handle.
    #[inline(always)]
    pub fn is_first(&self, position: usize) -> bool {
        (0..position).all(|earlier| !self.is_same(position, earlier))
    }

    #[inline(always)]
    pub fn is_same(&self, position: usize, other: usize) -> bool {
        self.get(position).key() == self.get(other).key()
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> &Guard<T> {
        self.guards[position].as_ref().expect("every position is locked")
    }

    #[inline(always)]
    pub fn get_mut(&mut self, position: usize) -> &mut Guard<T> {
        self.guards[position].as_mut().expect("every position is locked")
    }

    /// Lets go of every lock. After it the set can only be dropped or unlocked again.
    #[inline(always)]
    pub fn unlock(&mut self) {
        for position in (0..N).rev() {
            let is_owner = self.guards[position].is_some() && self.is_first(position);
            drop(self.guards[position].take().filter(|_| is_owner).map(ManuallyDrop::into_inner));
        }
    }
}

impl<T: Object, const N: usize> Drop for LockSet<T, N> {
    #[inline(always)]
    fn drop(&mut self) {
        self.unlock();
    }
}

/// Fails for the first handle that is stale.
#[cold]
fn wait_for_each<T: Object>(handles: &[Handle<T>]) -> Result<()> {
    handles.iter().try_for_each(|handle| handle.lock().map(drop))
}
