//! Turns elements into integers that sort as they should, so that two copies of a sort serve every datatype.
//!
//! An element becomes a *key*, whose ascending order is the wanted one. A key and the element's index
//! make an *item*. No two items of a row are equal, so every way to select and sort them gives one result.

use std::marker::PhantomData;

use crate::datatype::{Category, Datatype};
use crate::kernels::isa;
use crate::kernels::number::Bool;
use crate::kernels::simd::{Compiled, Routine, Simd};
use crate::kernels::unaligned::{Read, Write};

/// Consecutive elements, and room for their keys.
type Conversion = (*const u8, usize, *mut u8);

#[derive(Debug, Clone, Copy)]
struct KeyRule {
    /// Is xored into the key, to reverse the order or to drop the sign's meaning.
    flip: i64,
    /// The bits of a float's infinity.
    infinity: i64,
}

/// Makes keys for a datatype that is not complex: int64 for elements of 8 bytes, and otherwise int32.
#[derive(Debug, Clone, Copy)]
pub struct Keys {
    function: unsafe fn(&Conversion, &KeyRule),
    rule: KeyRule,
}

impl Keys {
    #[inline]
    pub fn new(datatype: Datatype, ascending: bool) -> Self {
        const fn code<T: Keyed>() -> Compiled<Conversion, KeyRule> {
            Compiled::new::<MakeKeys<T>>()
        }
        static INTEGERS: [Compiled<Conversion, KeyRule>; 4] =
            [code::<i8>(), code::<i16>(), code::<i32>(), code::<i64>()];
        static FLOATS: [Compiled<Conversion, KeyRule>; 3] =
            [code::<FloatBits<i16>>(), code::<FloatBits<i32>>(), code::<FloatBits<i64>>()];
        static BOOL: Compiled<Conversion, KeyRule> = code::<Bool>();

        let width = datatype.size().ilog2() as usize;
        let code = match datatype.category() {
            Category::Bool => &BOOL,
            Category::Integer => &INTEGERS[width],
            _ => &FLOATS[width - 1],
        };
        let infinity = match datatype {
            Datatype::Fp16 => 0x7c00,
            Datatype::Bf16 => 0x7f80,
            Datatype::Fp32 => f32::INFINITY.to_bits().into(),
            _ => f64::INFINITY.to_bits() as i64,
        };
        let sign = if datatype.is_unsigned() { -1 << (8 * datatype.size() - 1) } else { 0 };
        Self {
            function: code.get(isa()),
            rule: KeyRule { flip: if ascending { sign } else { !sign }, infinity },
        }
    }

    /// # Safety
    /// `len` elements are readable, and `keys` is aligned and has room for as many keys, apart from them.
    #[inline(always)]
    pub unsafe fn write(&self, elements: *const u8, len: usize, keys: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { (self.function)(&(elements, len, keys), &self.rule) }
    }
}

trait Keyed: Copy {
    type Key;
    fn key(self, rule: KeyRule) -> Self::Key;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct FloatBits<I>(I);

macro_rules! keyed {
    ($($T:ty => $Key:ty),*; |$x:ident, $rule:ident| $key:expr) => {$(
        impl Keyed for $T {
            type Key = $Key;
            #[inline(always)]
            fn key(self, $rule: KeyRule) -> $Key {
                let $x = self;
                let key = $key;
                key ^ $rule.flip as $Key
            }
        }
    )*};
}
keyed!(Bool => i32; |x, rule| i32::from(x.get()));
keyed!(i8 => i32, i16 => i32, i32 => i32, i64 => i64; |x, rule| x as Self::Key);
// The two zeros get one key, and every NaN gets the one after infinity's.
keyed!(FloatBits<i16> => i32, FloatBits<i32> => i32, FloatBits<i64> => i64; |x, rule| {
    let (bits, infinity) = (x.0 as Self::Key, rule.infinity as Self::Key);
    let magnitude = bits & (u64::MAX >> (65 - 8 * size_of::<Self>())) as Self::Key;
    let signed = if bits < 0 { -magnitude } else { magnitude };
    if magnitude > infinity { infinity.wrapping_add(1) } else { signed }
});

struct MakeKeys<T>(PhantomData<T>);

impl<T: Keyed> Routine for MakeKeys<T> {
    type Data = Conversion;
    type Params = KeyRule;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&(elements, len, keys): &Conversion, &rule: &KeyRule) {
        for i in 0..len {
            // SAFETY: the conditions of `Keys::write`.
            unsafe { keys.cast::<T::Key>().add(i).write(elements.cast::<T>().add(i).get().key(rule)) };
        }
    }
}

/// A key in the upper half, and an index in the lower.
pub trait Item: Copy + Ord + Send + Sync + 'static {
    type Key: Copy + Ord + From<i32>;
    const LAST_KEY: Self::Key;

    fn new(key: Self::Key, index: usize) -> Self;
    fn index(self) -> usize;
    /// The greatest key with which a later element comes before this item, if there is one.
    fn key_to_beat(self) -> Option<Self::Key>;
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
            fn key_to_beat(self) -> Option<$Key> {
                ((self >> $Key::BITS) as $Key).checked_sub(1)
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
