//! Locking several objects at once. A call that must wait takes them in the order of their handles, so no
//! two calls can deadlock.

use smallvec::SmallVec;

use super::{Guard, Handle, Object};
use crate::error::{Error, Result};
use crate::fallible::reserve;

/// So many handles need no heap.
const FEW: usize = 8;

/// The objects of any number of handles, by position. A handle may be NULL, or stand more than once.
pub struct LockSet<T: Object> {
    /// One for each distinct handle.
    guards: SmallVec<[Guard<T>; FEW]>,
    /// For each position, the place of its guard.
    places: SmallVec<[u32; FEW]>,
}

const NO_PLACE: u32 = u32::MAX;

impl<T: Object> LockSet<T> {
    /// Fills an empty set where it lies. A failure comes with the position of the first stale handle, if it is one.
    #[inline]
    pub fn lock(
        &mut self,
        count: usize,
        handle: impl Fn(usize) -> Handle<T>,
    ) -> Result<(), (Option<usize>, Error)> {
        let room = reserve(&mut self.guards, count).and_then(|()| reserve(&mut self.places, count));
        room.map_err(|error| (None, error.into()))?;
        if (0..count).all(|position| self.try_add(handle(position)).is_some()) {
            return Ok(());
        }
        self.lock_in_order(count, &handle)
    }

    /// It keeps each lock that it has waited for. Letting go to try them all again could go on for ever.
    #[cold]
    #[inline(never)]
    fn lock_in_order(
        &mut self,
        count: usize,
        handle: &dyn Fn(usize) -> Handle<T>,
    ) -> Result<(), (Option<usize>, Error)> {
        self.unlock();
        let mut order = SmallVec::<[u32; FEW]>::new();
        reserve(&mut order, count).map_err(|error| (None, error.into()))?;
        for position in 0..count as u32 {
            order.push(position);
            self.places.push(NO_PLACE);
        }
        order.sort_unstable_by_key(|&position| handle(position as usize).bits());
        for position in order.iter().map(|&position| position as usize) {
            let next = handle(position);
            if next.is_null() {
                continue;
            }
            if self.guards.last().is_none_or(|guard| guard.key() != next.bits()) {
                let Ok(guard) = next.lock() else {
                    self.unlock();
                    let is_stale = |handle: Handle<T>| !handle.is_null() && handle.check().is_err();
                    let first = (0..position).find(|&earlier| is_stale(handle(earlier))).unwrap_or(position);
                    return Err((Some(first), handle(first).refusal()));
                };
                self.guards.push(guard);
            }
            self.places[position] = self.guards.len() as u32 - 1;
        }
        Ok(())
    }

    /// A handle that stands again is found only among the first few. Any other fails to lock.
    #[inline(always)]
    fn try_add(&mut self, handle: Handle<T>) -> Option<()> {
        let place = match self.guards.iter().take(FEW).position(|guard| guard.key() == handle.bits()) {
            Some(place) => place as u32,
            None if handle.is_null() => NO_PLACE,
            None => {
                self.guards.push(handle.try_lock()?);
                self.guards.len() as u32 - 1
            }
        };
        self.places.push(place);
        Some(())
    }

    /// `None` for a NULL.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<&Guard<T>> {
        self.guards.get(self.places[position] as usize)
    }

    #[inline(always)]
    pub fn is_same(&self, position: usize, other: usize) -> bool {
        self.places[position] == self.places[other]
    }

    #[inline]
    pub fn unlock(&mut self) {
        self.guards.clear();
        self.places.clear();
    }
}

impl<T: Object> Default for LockSet<T> {
    #[inline(always)]
    fn default() -> Self {
        Self { guards: SmallVec::new(), places: SmallVec::new() }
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
