//! Turns elements into *keys*: integers whose ascending order is the wanted one.

use std::marker::PhantomData;

use crate::datatype::{Category, Datatype};
use crate::kernels::isa;
use crate::kernels::number::Bool;
use crate::kernels::simd::{Compiled, Routine, Simd};
use crate::kernels::unaligned::Read;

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
