//! Divides many integers by one, with a multiplication and two shifts (Granlund and Montgomery, 1994).

use std::marker::PhantomData;

use super::division::{GIVES_REMAINDER, IS_SIGNED, ROUNDS_DOWN};
use super::integer::Integer;
use super::staged::Loop;
use super::steps::keep_rolled;
use crate::kernels::kernel::Function;
use crate::kernels::simd::{Routine, Simd, Vector};
use crate::kernels::unaligned::{Read, Write};
use crate::kernels::{Params, Run};

/// What is divided by a multiplier is a whole number of these. A shorter run does not repay finding it.
const UNIT: usize = 32;

/// An unsigned integer, which also stands for the signed one of its width.
pub trait Word: Integer {
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    fn shifted_right(self, count: u32) -> Self;
    /// All bits set if the top one is, or else none.
    fn sign_mask(self) -> Self;
    /// The upper half of the product.
    fn high_product<S: Simd>(self, other: Self) -> Self;
    /// `self / divisor`, which is below 1, in fixed point.
    fn fraction(self, divisor: Self) -> Self;
}

macro_rules! words {
    ($($T:ident $Signed:ident $Wide:ident),*) => {$(
        impl Word for $T {
            #[inline(always)]
            fn shifted_right(self, count: u32) -> Self {
                self.wrapping_shr(count)
            }
            #[inline(always)]
            fn sign_mask(self) -> Self {
                (self as $Signed >> ($T::BITS - 1)) as Self
            }
            #[inline(always)]
            fn high_product<S: Simd>(self, other: Self) -> Self {
                if $T::BITS == 64 && S::FILLS_LINE {
                    return high_product_by_halves(self as u64, other as u64) as Self;
                }
                (($Wide::from(self) * $Wide::from(other)) >> $T::BITS) as Self
            }
            #[inline(always)]
            fn fraction(self, divisor: Self) -> Self {
                (($Wide::from(self) << $T::BITS) / $Wide::from(divisor)) as Self
            }
        }
    )*};
}
words!(u8 i8 u16, u16 i16 u32, u32 i32 u64, u64 i64 u128);

/// Vectors multiply no more than 32 bits into a full product.
#[inline(always)]
fn high_product_by_halves(a: u64, b: u64) -> u64 {
    const LOW: u64 = u32::MAX as u64;
    let first = (a >> 32) * (b & LOW) + (((a & LOW) * (b & LOW)) >> 32);
    let second = (a & LOW) * (b >> 32) + (first & LOW);
    (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)
}

/// A divisor that is not 0, prepared for one of the four operators.
#[derive(Clone, Copy)]
struct Divisor<T> {
    value: T,
    /// Masks: whether the datatype is signed, and whether the divisor is negative.
    signed: T,
    negative: T,
    /// Is added to the magnitude of a dividend whose quotient is negative.
    bias: T,
    multiplier: T,
    shifts: [u32; 2],
}

impl<T: Word> Divisor<T> {
    #[inline(always)]
    fn new(value: T, setting: u16) -> Self {
        let signed = T::mask(setting & IS_SIGNED != 0);
        let negative = value.sign_mask() & signed;
        let magnitude = negated_if(negative, value);
        let less = magnitude.subtract(T::ONE);
        let log = u64::BITS - less.to_u64().leading_zeros();
        let below_power = if log == 0 { T::ZERO } else { (!T::ZERO).shifted_right(T::BITS - log) };
        Self {
            value,
            signed,
            negative,
            bias: less & T::mask(setting & ROUNDS_DOWN != 0),
            multiplier: below_power.subtract(less).fraction(magnitude).add(T::ONE),
            shifts: [log.min(1), log.saturating_sub(1)],
        }
    }

    #[inline(always)]
    fn quotient<S: Simd>(&self, x: T) -> T {
        let sign = x.sign_mask() & self.signed;
        let magnitude = negated_if(sign, x).add((sign ^ self.negative) & self.bias);
        let high = magnitude.high_product::<S>(self.multiplier);
        let sum = magnitude.subtract(high).shifted_right(self.shifts[0]).add(high);
        negated_if(sign ^ self.negative, sum.shifted_right(self.shifts[1]))
    }
}

#[inline(always)]
fn negated_if<T: Word>(mask: T, x: T) -> T {
    (x ^ mask).subtract(mask)
}

/// Divides whole units of the first input by the second, which is repeated and not 0.
struct Steps<T>(PhantomData<T>);

impl<T: Word> Routine for Steps<T> {
    type Data = Run;
    type Params = u16;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, &setting: &u16) {
        let (input, output) = (run.inputs[0].cast::<T>(), run.output.cast::<T>());
        // SAFETY: `Kernel::run`'s conditions cover each step, which is read before it is written.
        unsafe {
            let divisor = Divisor::new(run.inputs[1].cast::<T>().get(), setting);
            if const { S::F32::LANES == 1 || T::BITS == 64 && !S::FILLS_LINE } {
                divide::<S, T, 1>(&divisor, setting, input, output, run.len)
            } else if const { T::BITS >= 32 } {
                divide::<S, T, { UNIT / 2 }>(&divisor, setting, input, output, run.len)
            } else {
                divide::<S, T, UNIT>(&divisor, setting, input, output, run.len)
            }
        }
    }
}

/// # Safety
/// Both operands have `len` elements, which is a multiple of `N`.
#[inline(always)]
unsafe fn divide<S: Simd, T: Word, const N: usize>(
    divisor: &Divisor<T>,
    setting: u16,
    input: *const T,
    output: *mut T,
    len: usize,
) {
    for step in 0..len / N {
        // SAFETY: the caller's promise.
        let xs = unsafe { input.cast::<[T; N]>().add(step).get() };
        let mut results = xs;
        for result in &mut results {
            *result = divisor.quotient::<S>(*result);
        }
        if setting & GIVES_REMAINDER != 0 {
            for lane in 0..N {
                results[lane] = xs[lane].subtract(results[lane].multiply(divisor.value));
            }
        }
        // SAFETY: as above.
        unsafe { output.cast::<[T; N]>().add(step).set(results) };
        keep_rolled();
    }
}

/// The loop of an integer division. `Each` divides element by element, and gets whatever has no single divisor.
pub struct Division<T, Each>(PhantomData<(T, Each)>);

impl<T: Word, Each: Loop> Routine for Division<T, Each> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        // No instruction set divides vectors of 64 bits.
        let each = if const { T::BITS == 64 } { Each::with_portable } else { S::compiled::<Each>() };
        // SAFETY: the caller's promise.
        unsafe { share(run, params, size_of::<T>(), S::compiled::<Steps<T>>(), each) }
    }
}

#[inline(never)]
unsafe fn share(run: &Run, params: &Params, size: usize, steps: unsafe fn(&Run, &u16), each: Function) {
    // SAFETY: the caller's promise, and the two parts make up a row.
    unsafe {
        if run.repeated != 0b10 || run.len < UNIT {
            return each(run, params);
        }
        let setting = params[1].as_ptr().cast::<u16>().get();
        run.for_each_row(|row| {
            let by_zero = std::slice::from_raw_parts(row.inputs[1], size).iter().all(|&byte| byte == 0);
            let whole = if by_zero { 0 } else { row.len - row.len % UNIT };
            if whole != 0 {
                steps(&Run { len: whole, ..*row }, &setting);
            }
            if whole != row.len {
                each(&row.part(whole, row.len - whole, size, row.output.add(whole * size)), params);
            }
        });
    }
}
