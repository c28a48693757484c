//! Locking several objects at once, without ever waiting while a lock is held. So no two calls can deadlock.

use smallvec::SmallVec;

use super::{Guard, Handle, Object};
use crate::error::Result;
use crate::fallible::reserve;

/// So many handles need no heap.
const FEW: usize = 8;

/// The objects of any number of handles, among which some may be equal.
pub struct LockSet<T: Object> {
    /// One for each distinct handle, in the order of their keys.
    guards: SmallVec<[Guard<T>; FEW]>,
}

impl<T: Object> LockSet<T> {
    #[inline]
    pub fn lock(handles: impl Iterator<Item = Handle<T>> + Clone) -> Result<Self> {
        let (mut keys, mut guards) = (SmallVec::<[u64; FEW]>::new(), SmallVec::new());
        reserve(&mut keys, handles.clone().count())?;
        keys.extend(handles.clone().map(Handle::bits));
        keys.sort_unstable();
        keys.dedup();
        reserve(&mut guards, keys.len())?;
        loop {
            guards.extend(keys.iter().map_while(|&key| Handle::from_bits(key).try_lock()));
            if guards.len() == keys.len() {
                return Ok(Self { guards });
            }
            guards.clear();
            // This fails for the first handle that is stale.
            handles.clone().try_for_each(|handle| handle.lock().map(drop))?;
        }
    }

    #[inline(always)]
    fn position(&self, handle: Handle<T>) -> usize {
        self.guards.binary_search_by_key(&handle.bits(), Guard::key).expect("the set has this handle")
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle<T>) -> &Guard<T> {
        &self.guards[self.position(handle)]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, handle: Handle<T>) -> &mut Guard<T> {
        let position = self.position(handle);
        &mut self.guards[position]
    }
}

/// A fixed number of handles, locked in registers for a call that can give up.
pub struct FewLocks<T: Object, const N: usize> {
    /// `None` for a handle that an earlier position has too.
    guards: [Option<Guard<T>>; N],
}

impl<T: Object, const N: usize> FewLocks<T, N> {
    pub const EMPTY: Self = Self { guards: [const { None }; N] };

    /// Fills an empty set where it lies. `None` if a handle is stale, or another thread has its lock.
    #[inline(always)]
    pub fn try_lock(&mut self, handles: [Handle<T>; N]) -> Option<[&T; N]> {
        for position in 0..N {
            if (0..position).all(|earlier| handles[earlier] != handles[position]) {
                self.guards[position] = Some(handles[position].try_lock()?);
            }
        }
        let mut objects = [self.guards[0].as_deref()?; N];
        for position in 1..N {
            for earlier in (1..position).filter(|&earlier| handles[earlier] == handles[position]) {
                objects[position] = objects[earlier];
            }
            objects[position] = self.guards[position].as_deref().unwrap_or(objects[position]);
        }
        Some(objects)
    }

    #[inline(always)]
    pub fn unlock(&mut self) {
        *self = Self::EMPTY;
    }
}
