//! Quantization with given scales and zero points, and its inverse.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::affine_bytes::{SHIFTER, dequantize_steps, quantize_steps, store_step};
use crate::datatype::Datatype;
use crate::kernels::isa;
use crate::kernels::movement::Axis;
use crate::kernels::simd::{Compiled, Float, Pair, Routine, Simd, Vector};
use crate::kernels::unaligned::{Read, Write};

/// Where each operand stands in a run.
const OUTPUT: usize = 0;
const INPUT: usize = 1;
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;

/// Rows of consecutive elements, none empty. The output is apart from each input, or coincides with it.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    pub len: usize,
    /// The output, the input, the scales and the zero points.
    pub data: [*mut u8; 4],
    /// Bit `i` says that operand `i` has one element for a whole row.
    pub repeated: u32,
    /// The hint of `kernels::Run::stream`.
    pub stream: bool,
    pub rows: Axis<4>,
}

impl Run {
    /// The `repeated` of rows that each have one scale and one zero point.
    pub const ONE_SCALE: u32 = 1 << SCALES | 1 << ZERO_POINTS;
}

/// What a loop works on at once.
pub(super) type Step<V> = Pair<Pair<V>>;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rule {
    pub least: f64,
    pub greatest: f64,
    pub multiplies: bool,
    /// Is xored into a byte to go between uint8 and int8.
    pub flip: u8,
}

/// A loop, with the datatypes that it works on.
#[derive(Debug, Clone, Copy)]
pub struct Affine {
    function: unsafe fn(&Run, &Rule),
    rule: Rule,
    pub output: Datatype,
    pub input: Datatype,
    /// Of the scales and the zero points.
    pub params: Datatype,
}

impl Affine {
    /// To levels from `least` to `greatest`, which `datatype` holds. Its output casts to that exactly.
    #[inline]
    pub fn quantize(datatype: Datatype, least: i64, greatest: i64, multiplies: bool) -> Self {
        static CODE: [Compiled<Run, Rule>; 3] = [
            Compiled::new::<Loop<Quantize<u8>>>(),
            Compiled::new::<Loop<Quantize<f32>>>(),
            Compiled::new::<Loop<QuantizeWide>>(),
        ];
        let width = datatype.size().ilog2() as usize;
        let rule = Rule { least: least as f64, greatest: greatest as f64, multiplies, flip: flip(datatype) };
        let output = [datatype, Datatype::Fp32, Datatype::Fp64][width];
        let params = if width == 2 { Datatype::Fp64 } else { Datatype::Fp32 };
        Self { function: CODE[width].get(isa()), rule, output, input: Datatype::Fp32, params }
    }

    /// From levels of `datatype`, in fp64 if `is_double` or if fp32 would round them, and otherwise in fp32.
    #[inline]
    pub fn dequantize(datatype: Datatype, is_double: bool) -> Self {
        static CODE: [Compiled<Run, Rule>; 3] = [
            Compiled::new::<Loop<Dequantize<u8, f32>>>(),
            Compiled::new::<Loop<Dequantize<f32, f32>>>(),
            Compiled::new::<Loop<Dequantize<f64, f64>>>(),
        ];
        let (form, input, real) = match datatype.size() {
            size if is_double || size > 2 => (2, Datatype::Fp64, Datatype::Fp64),
            1 => (0, datatype, Datatype::Fp32),
            _ => (1, Datatype::Fp32, Datatype::Fp32),
        };
        let rule = Rule { flip: flip(datatype), ..Rule::default() };
        Self { function: CODE[form].get(isa()), rule, output: real, input, params: real }
    }

    /// # Safety
    /// The run's operands are valid for its length, in this loop's datatypes.
    #[inline(always)]
    pub unsafe fn run(&self, run: &Run) {
        // SAFETY: the caller's promise.
        unsafe { (self.function)(run, &self.rule) }
    }
}

#[inline(always)]
fn flip(datatype: Datatype) -> u8 {
    if datatype == Datatype::Uint8 { 0x80 } else { 0 }
}

/// The arithmetic of one direction.
trait Formula {
    type In: Copy;
    type Out: Copy;
    type Real: Float;
    type V<S: Simd>: Vector<Scalar = Self::Real>;

    fn widen(element: Self::In, rule: &Rule) -> Self::Real;
    fn apply<V: Vector<Scalar = Self::Real>>(x: V, scale: V, zero_point: V, rule: &Rule) -> V;

    /// # Safety
    /// There is room for the step's elements.
    #[inline(always)]
    unsafe fn store<S: Simd>(results: Step<Self::V<S>>, output: *mut Self::Out, _rule: &Rule) {
        // SAFETY: the caller's promise; a formula whose output is not its arithmetic's has its own store.
        unsafe { results.store(output.cast::<Self::Real>()) }
    }

    /// A quicker way through a row with one scale. Returns whether it succeeded.
    ///
    /// # Safety
    /// The row has `len` elements, which is at least a step.
    #[inline(always)]
    unsafe fn shortcut<S: Simd>(_len: usize, _data: [*mut u8; 4], _stream: bool, _rule: &Rule) -> bool {
        false
    }
}

/// The level of a quotient, of which NaN counts as 0.
#[inline(always)]
fn level<V: Vector>(ratio: V, zero_point: V, rule: &Rule) -> V {
    let level = V::select(ratio.eq(ratio), ratio, V::constant(0.0)).round() + zero_point;
    level.max(V::constant(rule.least)).min(V::constant(rule.greatest))
}

struct Quantize<Out>(PhantomData<Out>);

impl<Out: Copy> Formula for Quantize<Out> {
    type In = f32;
    type Out = Out;
    type Real = f32;
    type V<S: Simd> = S::F32;

    #[inline(always)]
    fn widen(element: f32, _: &Rule) -> f32 {
        element
    }

    #[inline(always)]
    fn apply<V: Vector<Scalar = f32>>(x: V, scale: V, zero_point: V, rule: &Rule) -> V {
        let ratio = if rule.multiplies { x * (V::constant(1.0) / scale) } else { x / scale };
        level(ratio, zero_point, rule)
    }

    #[inline(always)]
    unsafe fn store<S: Simd>(levels: Step<S::F32>, output: *mut Out, rule: &Rule) {
        // SAFETY: the caller's promise.
        unsafe {
            match size_of::<Out>() {
                1 => store_step::<S>(levels + Vector::splat(SHIFTER), 0, output.cast(), rule),
                _ => levels.store(output.cast::<f32>()),
            }
        }
    }

    #[inline(always)]
    unsafe fn shortcut<S: Simd>(len: usize, data: [*mut u8; 4], _: bool, rule: &Rule) -> bool {
        // SAFETY: the caller's promise.
        size_of::<Out>() == 1 && unsafe { quantize_steps::<S>(len, data, rule) }
    }
}

/// To levels of 32 bits. The quotient is fp32's, but only fp64 holds every zero point, sum and bound.
struct QuantizeWide;

impl Formula for QuantizeWide {
    type In = f32;
    type Out = f64;
    type Real = f64;
    type V<S: Simd> = S::F64;

    #[inline(always)]
    fn widen(element: f32, _: &Rule) -> f64 {
        element.into()
    }

    #[inline(always)]
    fn apply<V: Vector<Scalar = f64>>(mut x: V, scale: V, zero_point: V, rule: &Rule) -> V {
        for lane in 0..V::LANES {
            let (real, scale) = (x.lanes()[lane] as f32, scale.lanes()[lane] as f32);
            x.lanes_mut()[lane] = if rule.multiplies { real * (1.0 / scale) } else { real / scale }.into();
        }
        level(x, zero_point, rule)
    }
}

struct Dequantize<In, Real>(PhantomData<(In, Real)>);

macro_rules! dequantize {
    ($($In:ident $Real:ident $V:ident |$level:ident, $rule:ident| $widened:expr;)*) => {$(
        impl Formula for Dequantize<$In, $Real> {
            type In = $In;
            type Out = $Real;
            type Real = $Real;
            type V<S: Simd> = S::$V;

            #[inline(always)]
            fn widen($level: $In, $rule: &Rule) -> $Real {
                $widened
            }

            #[inline(always)]
            fn apply<V: Vector<Scalar = $Real>>(level: V, scale: V, zero_point: V, _: &Rule) -> V {
                ((level - zero_point) * scale).canonical()
            }

            #[inline(always)]
            unsafe fn shortcut<S: Simd>(len: usize, data: [*mut u8; 4], stream: bool, rule: &Rule) -> bool {
                // SAFETY: the caller's promise.
                size_of::<$In>() == 1 && unsafe { dequantize_steps::<S>(len, data, stream, rule) }
            }
        }
    )*};
}
dequantize! {
    u8 f32 F32 |byte, rule| ((i32::from(byte) ^ i32::from(rule.flip ^ 0x80)) - i32::from(rule.flip ^ 0x80)) as f32;
    f32 f32 F32 |level, _rule| level;
    f64 f64 F64 |level, _rule| level;
}

struct Loop<F>(PhantomData<F>);

impl<F: Formula> Loop<F> {
    /// The results for the vector of elements at `data`.
    #[inline(always)]
    unsafe fn compute<V: Vector<Scalar = F::Real>>(data: [*mut u8; 4], repeated: u32, rule: &Rule) -> V {
        #[inline(always)]
        unsafe fn load<V: Vector>(data: [*mut u8; 4], repeated: u32, operand: usize) -> V {
            let from = data[operand].cast_const().cast::<V::Scalar>();
            // SAFETY: the caller's promise.
            unsafe { if repeated >> operand & 1 == 1 { V::splat(from.get()) } else { V::load(from) } }
        }
        let input = data[INPUT].cast_const().cast::<F::In>();
        // SAFETY: the caller passes a vector's elements, or one that is repeated.
        unsafe {
            let mut x = V::splat(F::widen(input.get(), rule));
            if repeated >> INPUT & 1 == 0 {
                for lane in 0..V::LANES {
                    x.lanes_mut()[lane] = F::widen(input.add(lane).get(), rule);
                }
            }
            F::apply(x, load(data, repeated, SCALES), load(data, repeated, ZERO_POINTS), rule)
        }
    }

    #[inline(always)]
    unsafe fn run_row<S: Simd>(
        mut len: usize,
        mut data: [*mut u8; 4],
        repeated: u32,
        stream: bool,
        rule: &Rule,
    ) {
        let (lanes, step) = (<F::V<S>>::LANES, <Step<F::V<S>>>::LANES);
        let sizes = [size_of::<F::Out>(), size_of::<F::In>(), size_of::<F::Real>(), size_of::<F::Real>()];
        // Quantizing tries its shortcut on a piece at a time, so that one NaN slows only its own piece.
        const PIECE: usize = 4096;
        let mut left_at_next_try = if repeated == Run::ONE_SCALE { len } else { 0 };
        while len != 0 {
            // SAFETY: `len` elements are left, and the buffer holds the longest step of the widest elements.
            let done = unsafe {
                let piece = if len < 2 * PIECE || sizes[INPUT] == 1 { len } else { PIECE };
                if lanes > 1
                    && len <= left_at_next_try
                    && len >= step
                    && F::shortcut::<S>(piece, data, stream, rule)
                {
                    piece
                } else if len >= step {
                    if len <= left_at_next_try {
                        left_at_next_try = len - piece;
                    }
                    F::store::<S>(Self::compute(data, repeated, rule), data[OUTPUT].cast(), rule);
                    step
                } else {
                    // A last element fills every lane, since a lane of padding could raise an exception.
                    let result = Self::compute(data, if len >= lanes { repeated } else { !0 }, rule);
                    let mut buffer = MaybeUninit::<[f64; 64]>::uninit();
                    let (buffer, output) =
                        (buffer.as_mut_ptr().cast::<F::Out>(), data[OUTPUT].cast::<F::Out>());
                    F::store::<S>(Pair(Pair(result, result), Pair(result, result)), buffer, rule);
                    if len >= lanes {
                        data[OUTPUT].copy_from_nonoverlapping(buffer.cast(), lanes * sizes[OUTPUT]);
                        lanes
                    } else {
                        output.set(buffer.read());
                        1
                    }
                }
            };
            len -= done;
            for operand in 0..data.len() {
                let size = if repeated >> operand & 1 == 1 { 0 } else { sizes[operand] };
                data[operand] = data[operand].wrapping_add(done * size);
            }
        }
    }
}

impl<F: Formula> Routine for Loop<F> {
    type Data = Run;
    type Params = Rule;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&Run { len, mut data, repeated, stream, ref rows }: &Run, &rule: &Rule) {
        for _ in 0..rows.len {
            // SAFETY: the conditions of `Affine::run`.
            unsafe { Self::run_row::<S>(len, data, repeated, stream, &rule) };
            for (pointer, &stride) in data.iter_mut().zip(&rows.strides) {
                *pointer = pointer.wrapping_add(stride);
            }
        }
        if stream {
            S::fence();
        }
    }
}
