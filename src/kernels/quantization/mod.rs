//! Dynamic quantization of fp32 runs to 8 bits, and its inverse.
//!
//! A row is quantized in three steps: [`Isa::range`], [`Quantizer::new`] and [`Isa::quantize`].
//! [`Isa::quantize_rows`] does all three for whole rows. No pointer needs to be aligned.

mod short_rows;

use std::ptr::null_mut;

use super::Isa;
use super::movement::{CACHE_LINE, prefetch};
use super::simd::{Compiled, Routine, Simd, Vector};
pub use crate::abi::QuantizationParams;
use crate::datatype::Datatype;

/// The smallest interval that holds zero and some values. The default holds only zero.
///
/// It keeps the greatest of their bits as signed and as unsigned integers. Those are the largest
/// positive value and the most negative one, and infinities and NaNs outrank both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    signed: i32,
    unsigned: u32,
}

impl Range {
    #[inline(always)]
    pub fn merge(self, other: Range) -> Range {
        Range { signed: self.signed.max(other.signed), unsigned: self.unsigned.max(other.unsigned) }
    }

    #[inline(always)]
    pub fn min(self) -> f32 {
        f32::from_bits(self.unsigned.max((-0.0f32).to_bits()))
    }

    #[inline(always)]
    pub fn max(self) -> f32 {
        f32::from_bits(self.signed as u32)
    }

    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.min().is_finite() & self.max().is_finite()
    }

    /// What stretches a finite range over 255 levels, or 1 if it holds only zero.
    #[inline(always)]
    fn multiplier(self) -> f32 {
        255.0 / if self.min() == self.max() { 255.0 } else { self.max() - self.min() }
    }

    #[inline(always)]
    unsafe fn of(input: *const f32, len: usize) -> Range {
        let mut range = Range::default();
        for i in 0..len {
            // SAFETY: the caller's promise.
            let bits = unsafe { input.add(i).read_unaligned() }.to_bits();
            range = range.merge(Range { signed: bits as i32, unsigned: bits });
        }
        range
    }
}

/// What uint8 adds to the values and the zero point of int8.
#[inline(always)]
fn offset(datatype: Datatype) -> u8 {
    if matches!(datatype, Datatype::Uint8 | Datatype::Qduint8) { 128 } else { 0 }
}

/// Adding this to a magnitude below 2^22 rounds it to an integer, ties to even, and adds that to its bits.
const SHIFTER: f32 = 1.5 * (1 << 23) as f32;

#[inline(always)]
fn round(value: f32) -> i32 {
    (value + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) as i32
}

/// The elements to prefetch ahead, at most: a quarter of a small L1 cache.
const MAX_AHEAD: usize = 2048;

/// Within these limits, the scale is a normal number too.
const MIN_MULTIPLIER: f32 = f32::MIN_POSITIVE;
const MAX_MULTIPLIER: f32 = 1.0 / f32::MIN_POSITIVE;

/// How to quantize one row.
#[derive(Debug, Clone, Copy)]
pub struct Quantizer {
    /// The inverse of the scale; NaN if the row is not finite.
    multiplier: f32,
    /// That of int8.
    zero_point: i32,
    offset: u8,
}

impl Quantizer {
    /// For a row with this range. `datatype` is int8, uint8 or one of their quantized forms.
    #[inline(always)]
    pub fn new(range: Range, datatype: Datatype) -> Self {
        if !range.is_finite() {
            return Self { multiplier: f32::NAN, zero_point: 0, offset: 0 };
        }
        let mut multiplier = range.multiplier();
        if !Self::is_usual(multiplier) {
            let width = f64::from(range.max()) - f64::from(range.min());
            multiplier = (255.0 / width).clamp(MIN_MULTIPLIER.into(), MAX_MULTIPLIER.into()) as f32;
        }
        Self::with_multiplier(range, multiplier, datatype)
    }

    #[inline(always)]
    fn is_usual(multiplier: f32) -> bool {
        (MIN_MULTIPLIER..=MAX_MULTIPLIER).contains(&multiplier)
    }

    #[inline(always)]
    fn with_multiplier(range: Range, multiplier: f32, datatype: Datatype) -> Self {
        let (low, high) = (range.min() * multiplier, range.max() * multiplier);
        let zero_point = if (-128.0 + low) + (127.0 + high) > 0.0 { -128.0 - low } else { 127.0 - high };
        Self { multiplier, zero_point: round(zero_point).clamp(-128, 127), offset: offset(datatype) }
    }

    #[inline(always)]
    fn level(self, real: f32) -> u8 {
        round(real * self.multiplier).wrapping_add(self.zero_point).clamp(-128, 127) as u8 ^ self.offset
    }

    #[inline(always)]
    pub fn params(&self) -> QuantizationParams {
        QuantizationParams {
            zero_point: self.zero_point + i32::from(self.offset),
            scale: 1.0 / self.multiplier,
        }
    }

    #[inline(always)]
    unsafe fn apply<S: Simd>(self, input: *const f32, output: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.multiplier.is_nan() {
                return output.write_bytes(0, len);
            }
            let (lanes, multiplier) = (S::F32::LANES, S::F32::splat(self.multiplier));
            let bias = S::F32::with_bits((self.zero_point as u32).wrapping_sub(SHIFTER.to_bits()).into());
            // The compiler vectorises the last loop too, but with many more shuffles.
            let whole = if lanes == 1 { 0 } else { len - len % (4 * lanes) };
            let mut done = 0;
            while done < whole {
                // These elements are cached, so memory is free to bring those whose range is found next.
                for line in 0..size_of::<[S::F32; 4]>() / CACHE_LINE {
                    prefetch(
                        input
                            .wrapping_add(done + len.min(MAX_AHEAD))
                            .wrapping_byte_add(line * CACHE_LINE)
                            .cast(),
                    );
                }
                let mut levels = [bias; 4];
                for (index, level) in levels.iter_mut().enumerate() {
                    let scaled = S::F32::load(input.add(done + index * lanes)) * multiplier;
                    *level = (scaled + S::F32::splat(SHIFTER)).add_bits(bias);
                }
                S::store_bytes(levels, self.offset, output.add(done));
                done += 4 * lanes;
            }
            for i in whole..len {
                output.add(i).write(self.level(input.add(i).read_unaligned()));
            }
        }
    }
}

/// Consecutive rows of fp32, of bytes and of params. Each routine uses those that it needs.
struct Rows {
    count: usize,
    len: usize,
    reals: *mut f32,
    bytes: *mut u8,
    params: *mut QuantizationParams,
}

/// Defines a routine on [`Rows`], and a static with its machine code.
macro_rules! routine {
    ($name:ident, $Routine:ident, |$rows:ident, $params:ident: $Params:ty| -> $Output:ty $body:block) => {
        struct $Routine;

        impl Routine for $Routine {
            type Data = Rows;
            type Params = $Params;
            type Output = $Output;

            #[inline(always)]
            unsafe fn run<S: Simd>($rows: &Rows, $params: &$Params) -> $Output {
                // SAFETY: the conditions of the public method that runs this.
                unsafe { $body }
            }
        }

        static $name: Compiled<Rows, $Params, $Output> = Compiled::new::<$Routine>();
    };
}

routine!(RANGE, FindRange, |rows, _nothing: ()| -> Range { Range::of(rows.reals, rows.len) });

routine!(QUANTIZE, Quantize, |rows, quantizer: Quantizer| -> () {
    quantizer.apply::<S>(rows.reals, rows.bytes, rows.len)
});

routine!(QUANTIZE_ROWS, QuantizeRows, |rows, datatype: Datatype| -> () {
    let Rows { count, len, reals, bytes, params } = *rows;
    for row in 0..count {
        let quantizer = Quantizer::new(Range::of(reals.add(row * len), len), *datatype);
        quantizer.apply::<S>(reals.add(row * len), bytes.add(row * len), len);
        params.add(row).write_unaligned(quantizer.params());
    }
});

routine!(DEQUANTIZE_ROWS, DequantizeRows, |rows, datatype: Datatype| -> () {
    let Rows { count, len, reals, bytes, params } = *rows;
    let offset = offset(*datatype);
    for row in 0..count {
        let QuantizationParams { zero_point, scale } = params.add(row).read_unaligned();
        let zero = (i64::from(zero_point) - i64::from(offset)) as f32;
        for i in row * len..(row + 1) * len {
            reals.add(i).write_unaligned((f32::from((bytes.add(i).read() ^ offset) as i8) - zero) * scale);
        }
    }
});

/// For all of these, the instruction set must be available, and inputs must be apart from outputs.
impl Isa {
    /// # Safety
    /// `len` elements are readable.
    #[inline]
    pub unsafe fn range(self, input: *const f32, len: usize) -> Range {
        let rows = Rows { count: 1, len, reals: input.cast_mut(), bytes: null_mut(), params: null_mut() };
        // SAFETY: the caller's promise.
        unsafe { RANGE.get(self)(&rows, &()) }
    }

    /// Quantizes a run of the row for whose range `quantizer` was made.
    ///
    /// # Safety
    /// `len` elements are readable, and `len` bytes writable.
    #[inline]
    pub unsafe fn quantize(self, quantizer: &Quantizer, input: *const f32, output: *mut u8, len: usize) {
        let rows = Rows { count: 1, len, reals: input.cast_mut(), bytes: output, params: null_mut() };
        // SAFETY: the caller's promise.
        unsafe { QUANTIZE.get(self)(&rows, quantizer) }
    }

    /// Quantizes `count` consecutive rows of `len` elements to `datatype`, each by its own range.
    ///
    /// # Safety
    /// `count * len` elements are readable; as many bytes, and `count` params, are writable.
    #[inline]
    pub unsafe fn quantize_rows(
        self,
        datatype: Datatype,
        input: *const f32,
        output: *mut u8,
        params: *mut QuantizationParams,
        count: usize,
        len: usize,
    ) {
        let rows = Rows { count, len, reals: input.cast_mut(), bytes: output, params };
        // SAFETY: the caller's promise.
        unsafe {
            if short_rows::suit(self, &rows) {
                short_rows::quantize(self, &rows, datatype)
            } else {
                QUANTIZE_ROWS.get(self)(&rows, &datatype)
            }
        }
    }

    /// The inverse of [`Isa::quantize_rows`]. A run within one row is one shorter row.
    ///
    /// # Safety
    /// `count * len` bytes and `count` params are readable, and `count * len` elements writable.
    #[inline]
    pub unsafe fn dequantize_rows(
        self,
        datatype: Datatype,
        input: *const u8,
        output: *mut f32,
        params: *const QuantizationParams,
        count: usize,
        len: usize,
    ) {
        let rows = Rows { count, len, reals: output, bytes: input.cast_mut(), params: params.cast_mut() };
        // SAFETY: the caller's promise.
        unsafe { DEQUANTIZE_ROWS.get(self)(&rows, &datatype) }
    }
}
