//! Selects and sorts by keys, so that two copies of a sort serve every datatype.
//!
//! A key and its element's index make an *item*. No two items of a row are equal, so every way to select
//! and sort them gives one result.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Routine, Simd};
use crate::kernels::unaligned::{Read, Write};

/// A key in the upper half, and an index in the lower.
pub trait Item: Copy + Ord + Send + Sync + 'static {
    type Key: Copy + Ord + From<i32>;
    const LAST_KEY: Self::Key;

    fn new(key: Self::Key, index: usize) -> Self;
    fn index(self) -> usize;
    /// The greatest key with which the element at `index` comes before this item, if there is one.
    fn key_to_beat(self, index: usize) -> Option<Self::Key>;
    /// Puts an element's bits in the key's place.
    fn with_bits(self, bits: u64) -> Self;
    fn bits(self) -> u64;

    /// Writes an item for each key that is at most `bound`, and returns their number. The first key has
    /// the index `first`.
    ///
    /// # Safety
    /// `items` has room for an item of every key.
    unsafe fn collect(keys: &[Self::Key], first: usize, bound: Self::Key, items: *mut Self) -> usize;
}

macro_rules! items {
    ($($Item:ident $Key:ident $Index:ident),*) => {$(
        impl Item for $Item {
            type Key = $Key;
            const LAST_KEY: $Key = $Key::MAX;

            #[inline(always)]
            fn new(key: $Key, index: usize) -> Self {
                Self::from(key) << $Key::BITS | Self::from(index as $Index)
            }
            #[inline(always)]
            fn index(self) -> usize {
                self as $Index as usize
            }
            #[inline(always)]
            fn key_to_beat(self, index: usize) -> Option<$Key> {
                ((self >> $Key::BITS) as $Key).checked_sub((index > self.index()).into())
            }
            #[inline(always)]
            fn with_bits(self, bits: u64) -> Self {
                Self::new(bits as $Key, self.index())
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                (self >> $Key::BITS) as u64
            }
            #[inline(always)]
            unsafe fn collect(keys: &[$Key], first: usize, bound: $Key, items: *mut Self) -> usize {
                static CODE: Compiled<Candidates<$Item>, $Key, usize> = Compiled::new::<Collect<$Item>>();
                // SAFETY: the caller's promise.
                unsafe { CODE.get(isa())(&Candidates { keys, first, items }, &bound) }
            }
        }
    )*};
}
items!(i64 i32 u32, i128 i64 u64);

struct Candidates<I: Item> {
    keys: *const [I::Key],
    first: usize,
    items: *mut I,
}

struct Collect<I>(PhantomData<I>);

impl<I: Item> Routine for Collect<I> {
    type Data = Candidates<I>;
    type Params = I::Key;
    type Output = usize;

    #[inline(always)]
    unsafe fn run<S: Simd>(&Candidates { keys, first, items }: &Candidates<I>, &bound: &I::Key) -> usize {
        const GROUP: usize = 32;
        // SAFETY: the conditions of `Item::collect`.
        unsafe {
            let keys = &*keys;
            if bound == I::LAST_KEY {
                for (i, &key) in keys.iter().enumerate() {
                    items.add(i).write(I::new(key, first + i));
                }
                return keys.len();
            }
            let (groups, rest) = keys.as_chunks::<GROUP>();
            let (mut count, mut index) = (0, first);
            for group in groups {
                let mut passed = 0u32;
                for (i, &key) in group.iter().enumerate() {
                    passed |= u32::from(key <= bound) << i;
                }
                while passed != 0 {
                    let i = passed.trailing_zeros() as usize;
                    items.add(count).write(I::new(group[i], index + i));
                    (count, passed) = (count + 1, passed & (passed - 1));
                }
                index += GROUP;
            }
            for (i, &key) in rest.iter().enumerate() {
                items.add(count).write(I::new(key, index + i));
                count += usize::from(key <= bound);
            }
            count
        }
    }
}

#[inline(never)]
pub fn sort<I: Item>(items: &mut [I]) {
    items.sort_unstable();
}

/// Fewer items do not repay the counts of a digit's values.
const MIN_DISTRIBUTED: usize = 192;
/// Fewer do not repay more than two passes.
const MIN_FOR_ALL_DIGITS: usize = 1 << 17;

/// As [`sort`], but quicker with as much `spare` room again. Given that, the items must be in the order of their indices.
#[inline]
pub fn sort_with_spare<I: Item>(items: &mut [I], spare: &mut [MaybeUninit<I>]) {
    if !sort_by_digits(items, spare) {
        sort(items);
    }
}

/// Distributes the items on each byte of their keys in turn, between `items` and `spare`. Returns false, and does
/// nothing, if comparing is quicker.
#[inline(never)]
fn sort_by_digits<I: Item>(items: &mut [I], spare: &mut [MaybeUninit<I>]) -> bool {
    const MAX_DIGITS: usize = 4;
    let (len, key) = (items.len(), |item: &I| item.bits() as i64);
    if len < MIN_DISTRIBUTED || spare.len() < len || u32::try_from(len).is_err() {
        return false;
    } else if items.is_sorted() {
        return true;
    } else if items.is_sorted_by(|a, b| a > b) {
        items.reverse();
        return true;
    }
    let most_digits = if len < MIN_FOR_ALL_DIGITS { 2 } else { MAX_DIGITS };
    let (mut least, mut greatest) = (i64::MAX, i64::MIN);
    for item in &*items {
        (least, greatest) = (least.min(key(item)), greatest.max(key(item)));
        if greatest.abs_diff(least) >> (8 * most_digits) != 0 {
            return false;
        }
    }
    let digits = |item: &I| key(item).wrapping_sub(least) as u32;
    let mut counts = [[0u32; 256]; MAX_DIGITS];
    for item in &*items {
        for (counts, digit) in counts.iter_mut().zip(digits(item).to_le_bytes()) {
            counts[usize::from(digit)] += 1;
        }
    }
    let home = items.as_mut_ptr();
    let (mut from, mut to) = (home, spare.as_mut_ptr().cast::<I>());
    for (position, places) in counts.iter_mut().enumerate() {
        let digit = |item: &I| usize::from((digits(item) >> (8 * position)) as u8);
        // SAFETY: `from` has `len` items, and their digits' counts share out as many places in `to`.
        unsafe {
            if places[digit(&*from)] as usize == len {
                continue;
            }
            places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
            for &item in std::slice::from_raw_parts(from, len) {
                let place = &mut places[digit(&item)];
                to.add(*place as usize).write(item);
                *place += 1;
            }
        }
        (from, to) = (to, from);
    }
    if from != home {
        // SAFETY: the spare room has all the items.
        unsafe { home.copy_from_nonoverlapping(from, len) };
    }
    true
}

/// Moves the least `k` items to the front, and returns the greatest of them.
#[inline(never)]
pub fn keep_least<I: Item>(items: &mut [I], k: usize) -> I {
    *items.select_nth_unstable(k - 1).1
}

/// Evaluates `$body` with `$T` as the unsigned integer of `$size` bytes.
macro_rules! with_unsigned {
    ($size:expr, $T:ident => $body:expr) => {
        with_unsigned!($size, $T, $body; 1 u8, 2 u16, 4 u32, _ u64)
    };
    ($size:expr, $T:ident, $body:expr; $($pattern:tt $type:ty),*) => {
        match $size {
            $($pattern => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// Gives each item the bits of its element, of `size` bytes, in a row.
///
/// # Safety
/// The row has an element at each item's index.
pub unsafe fn read_bits<I: Item>(items: &mut [I], size: usize, row: *const u8, stride: usize) {
    with_unsigned!(size, T => for item in items {
        // SAFETY: the caller's promise.
        *item = item.with_bits(unsafe { row.add(item.index() * stride).cast::<T>().get() } as _);
    })
}

/// Writes the low `size` bytes of each item's index, or of its bits, to a row.
///
/// # Safety
/// The row is writable, and has an element for each item.
pub unsafe fn write_bits<I: Item>(items: &[I], indices: bool, size: usize, row: *mut u8, stride: usize) {
    with_unsigned!(size, T => for (i, item) in items.iter().enumerate() {
        let bits = if indices { item.index() as u64 } else { item.bits() };
        // SAFETY: the caller's promise.
        unsafe { row.add(i * stride).cast::<T>().set(bits as T) };
    })
}
