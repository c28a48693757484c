//! Sorts short rows side by side, one in each lane.
//!
//! An element's place is the number of those that come before it. Counting them takes no branch, and nor does
//! picking the next one, which is quicker for the first few places.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Routine, Simd};
use crate::kernels::steps::{keep_portable_rolled, keep_rolled};

/// The rows that are sorted at once.
pub const LANES: usize = 16;
pub const MAX_LEN: usize = 64;

/// Picking one place costs about as much as counting this many.
const PICKING_COST: usize = 3;

/// The keys, the length of a row, and room for the order.
type Columns = (*const u8, usize, *mut [i32; LANES]);

/// Sets `order[place][row]` to the index of the row's key that comes at that place, for the first `k` places at least.
/// Equal keys keep their order.
///
/// # Safety
/// `keys[index][row]` is an aligned int64 if they `are_wide`, and otherwise an int32. Both it and `order`
/// have `len` times `LANES` entries, and `len` is from `k` to `MAX_LEN`.
#[inline]
pub unsafe fn sort_columns(keys: *const u8, are_wide: bool, len: usize, k: usize, order: *mut [i32; LANES]) {
    static CODE: [[Compiled<Columns, usize>; 2]; 2] = [
        [Compiled::new::<Count<i32>>(), Compiled::new::<Count<i64>>()],
        [Compiled::new::<Pick<i32>>(), Compiled::new::<Pick<i64>>()],
    ];
    let picks = k * PICKING_COST <= len;
    // SAFETY: the caller's promise.
    unsafe { CODE[usize::from(picks)][usize::from(are_wide)].get(isa())(&(keys, len, order), &k) }
}

struct Count<Key>(PhantomData<Key>);
struct Pick<Key>(PhantomData<Key>);

macro_rules! counts {
    ($($Key:ident),*) => {$(
        impl Routine for Count<$Key> {
            type Data = Columns;
            type Params = usize;
            type Output = ();

            #[inline(always)]
            unsafe fn run<S: Simd>(&(keys, len, order): &Columns, _: &usize) {
                // SAFETY: the conditions of `sort_columns`.
                let keys = unsafe { std::slice::from_raw_parts(keys.cast::<[$Key; LANES]>(), len) };
                for (index, &own) in keys.iter().enumerate() {
                    // The earlier keys come before this one unless they are greater.
                    let mut places = [index as $Key; LANES];
                    for earlier in &keys[..index] {
                        for row in 0..LANES {
                            places[row] -= $Key::from(earlier[row] > own[row]);
                        }
                        keep_rolled();
                    }
                    for later in &keys[index + 1..] {
                        for row in 0..LANES {
                            places[row] += $Key::from(later[row] < own[row]);
                        }
                        keep_rolled();
                    }
                    // The compiler counts in vectors only if it has to store them.
                    let stored = { places };
                    for (row, &place) in std::hint::black_box(&stored).iter().enumerate() {
                        // SAFETY: a place is below `len`.
                        unsafe { order.add(place as usize).cast::<i32>().add(row).write(index as i32) };
                    }
                }
            }
        }

        impl Routine for Pick<$Key> {
            type Data = Columns;
            type Params = usize;
            type Output = ();

            #[inline(always)]
            unsafe fn run<S: Simd>(&(keys, len, order): &Columns, &k: &usize) {
                // SAFETY: the conditions of `sort_columns`.
                let keys = unsafe { std::slice::from_raw_parts(keys.cast::<[$Key; LANES]>(), len) };
                // The keys and the indices of the place before.
                let mut picked = [[$Key::MIN; LANES], [-1; LANES]];
                for place in 0..k {
                    let [last, last_indices] = picked;
                    let (mut least, mut indices) = ([$Key::MAX; LANES], [0; LANES]);
                    for (index, column) in keys.iter().enumerate().rev() {
                        for row in 0..LANES {
                            let (key, index) = (column[row], index as $Key);
                            let is_left = (key > last[row]) | (key == last[row]) & (index > last_indices[row]);
                            let is_next = is_left & (key <= least[row]);
                            least[row] = select_unpredictable(is_next, key, least[row]);
                            indices[row] = select_unpredictable(is_next, index, indices[row]);
                            keep_portable_rolled::<S>();
                        }
                        keep_rolled();
                    }
                    picked = [least, indices];
                    let [_, indices] = *std::hint::black_box(&picked);
                    // SAFETY: a place is below `len`.
                    unsafe { order.add(place).write(indices.map(|index| index as i32)) };
                }
            }
        }
    )*};
}
counts!(i32, i64);
