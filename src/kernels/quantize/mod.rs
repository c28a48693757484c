//! Quantization and its inverse, as kernels of three inputs: the elements, the scales and the zero points.

mod bytes;
pub mod dynamic;

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bytes::{SHIFTER, dequantize_steps, quantize_steps, shifted_levels, shifted_zero, store_step};

use super::movement::Axis;
use super::simd::{Compiled, Float, Pair, Routine, Simd, Vector};
use super::steps::keep_rolled;
use super::unaligned::{Read, Write};
use super::{Arguments, Kernel, KernelFacts, Params, Run, isa};
use crate::datatype::{Datatype, Element};

/// Where each operand stands in a row.
const OUTPUT: usize = 0;
const INPUT: usize = 1;
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;
/// The repeated operands of a row that has one scale and one zero point.
const ONE_SCALE: u32 = 1 << SCALES | 1 << ZERO_POINTS;

/// What a loop works on at once.
type Step<V> = Pair<Pair<V>>;

/// How an element meets its scale.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scaling {
    Divide,
    ByReciprocal,
    /// The scale is given as its reciprocal.
    Multiply,
}

/// A kernel's params, unpacked.
#[derive(Clone, Copy)]
struct Rule {
    least: f64,
    greatest: f64,
    scaling: Scaling,
    /// Is xored into a byte to go between uint8 and int8.
    flip: u8,
}

impl Rule {
    #[inline(always)]
    fn pack([least, greatest]: [i64; 2], scaling: Scaling, levels: Datatype) -> Params {
        let flip = if levels == Datatype::Uint8 { 0x80 } else { 0 };
        let bounds = Element::from_parts((least as f64).to_ne_bytes(), (greatest as f64).to_ne_bytes());
        [bounds, Element::from_bytes([scaling as u8, flip])]
    }

    #[inline(always)]
    fn unpack([bounds, Element([scaling, flip, ..])]: &Params) -> Self {
        let bound = |index: usize| f64::from_ne_bytes(bounds.0.as_chunks().0[index]);
        let scaling = match scaling {
            0 => Scaling::Divide,
            1 => Scaling::ByReciprocal,
            _ => Scaling::Multiply,
        };
        Self { least: bound(0), greatest: bound(1), scaling, flip: *flip }
    }
}

/// To levels within `bounds`, which `datatype` holds. The kernel's output casts to that exactly.
#[inline]
pub fn quantize(datatype: Datatype, bounds: [i64; 2], scaling: Scaling) -> Kernel {
    static CODE: [Compiled<Run, Params>; 3] = [
        Compiled::new::<EachRow<Quantize<u8>>>(),
        Compiled::new::<EachRow<Quantize<f32>>>(),
        Compiled::new::<EachRow<QuantizeWide>>(),
    ];
    let width = datatype.size().ilog2() as usize;
    let output = [datatype, Datatype::Fp32, Datatype::Fp64][width];
    let real = if width == 2 { Datatype::Fp64 } else { Datatype::Fp32 };
    kernel(&CODE[width], Rule::pack(bounds, scaling, datatype), [Datatype::Fp32, real, real], output)
}

/// From levels of `datatype`, in fp64 if `is_double` or if fp32 would round them, and otherwise in fp32.
#[inline]
pub fn dequantize(datatype: Datatype, is_double: bool) -> Kernel {
    static CODE: [Compiled<Run, Params>; 3] = [
        Compiled::new::<EachRow<Dequantize<u8, f32>>>(),
        Compiled::new::<EachRow<Dequantize<f32, f32>>>(),
        Compiled::new::<EachRow<Dequantize<f64, f64>>>(),
    ];
    let (form, input, real) = match datatype.size() {
        size if is_double || size > 2 => (2, Datatype::Fp64, Datatype::Fp64),
        1 => (0, datatype, Datatype::Fp32),
        _ => (1, Datatype::Fp32, Datatype::Fp32),
    };
    kernel(&CODE[form], Rule::pack([0; 2], Scaling::Multiply, datatype), [input, real, real], real)
}

#[inline(always)]
fn kernel(code: &Compiled<Run, Params>, params: Params, inputs: [Datatype; 3], output: Datatype) -> Kernel {
    let (function, cost) = (code.get(isa()), if output.size() == 8 { 8 } else { 2 });
    Kernel(KernelFacts {
        function,
        params,
        arguments: Arguments::AsGiven,
        inputs,
        output,
        num_inputs: 3,
        cost,
        takes_rows: true,
    })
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
        let ratio = match rule.scaling {
            Scaling::Divide => x / scale,
            Scaling::ByReciprocal => x * (V::constant(1.0) / scale),
            Scaling::Multiply => x * scale,
        };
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
            x.lanes_mut()[lane] = f64::from(match rule.scaling {
                Scaling::Divide => real / scale,
                Scaling::ByReciprocal => real * (1.0 / scale),
                Scaling::Multiply => real * scale,
            });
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
        }
    )*};
}
dequantize! {
    u8 f32 F32 |byte, rule| ((i32::from(byte) ^ i32::from(rule.flip ^ 0x80)) - i32::from(rule.flip ^ 0x80)) as f32;
    f32 f32 F32 |level, _rule| level;
    f64 f64 F64 |level, _rule| level;
}

struct EachRow<F>(PhantomData<F>);

impl<F: Formula> EachRow<F> {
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
            if repeated >> INPUT & 1 == 0 && size_of::<F::In>() == 1 {
                x = shifted_levels::<V>(data[INPUT], rule) - V::constant(shifted_zero(rule).into());
            } else if repeated >> INPUT & 1 == 0 {
                for lane in 0..V::LANES {
                    x.lanes_mut()[lane] = F::widen(input.add(lane).get(), rule);
                }
            }
            F::apply(x, load(data, repeated, SCALES), load(data, repeated, ZERO_POINTS), rule)
        }
    }

    /// Rows from one vector to one step, with one scale each. Each is a step whose vectors overlap.
    #[inline(always)]
    unsafe fn run_short_rows<S: Simd>(len: usize, mut data: [*mut u8; 4], rows: &Axis<4>, rule: &Rule) {
        let (lanes, rows) = (<F::V<S>>::LANES, *rows);
        let starts = [0, lanes.min(len - lanes), (2 * lanes).min(len - lanes), len - lanes];
        for _ in 0..rows.len {
            keep_rolled();
            // SAFETY: each vector lies in the row, and all are read before any is written.
            unsafe {
                let mut results = [<F::V<S>>::constant(0.0); 4];
                for index in 0..starts.len() {
                    let mut part = data;
                    part[INPUT] = data[INPUT].add(starts[index] * size_of::<F::In>());
                    results[index] = Self::compute(part, ONE_SCALE, rule);
                }
                let ([a, b, c, d], mut buffer) = (results, MaybeUninit::<[f32; 64]>::uninit());
                let (buffer, output) = (buffer.as_mut_ptr().cast::<F::Out>(), data[OUTPUT].cast::<F::Out>());
                F::store::<S>(Pair(Pair(a, b), Pair(c, d)), buffer, rule);
                for (index, start) in starts.into_iter().enumerate() {
                    let (to, from) = (output.add(start).cast::<u8>(), buffer.add(index * lanes));
                    to.copy_from_nonoverlapping(from.cast(), lanes * size_of::<F::Out>());
                }
            }
            for (pointer, &stride) in data.iter_mut().zip(&rows.strides) {
                *pointer = pointer.wrapping_add(stride);
            }
        }
    }

    #[inline(always)]
    unsafe fn run_row<S: Simd>(mut len: usize, mut data: [*mut u8; 4], repeated: u32, rule: &Rule) {
        let (lanes, step) = (<F::V<S>>::LANES, <Step<F::V<S>>>::LANES);
        let sizes = [size_of::<F::Out>(), size_of::<F::In>(), size_of::<F::Real>(), size_of::<F::Real>()];
        let mut is_quick = lanes > 1 && sizes[OUTPUT] == 1 && repeated == ONE_SCALE;
        let may_overlap = len >= lanes && !data[INPUT..].contains(&data[OUTPUT]);
        while len != 0 {
            // SAFETY: `len` elements are left, and the buffer holds the longest step of the widest elements.
            let done = unsafe {
                if is_quick && len >= step {
                    let done = quantize_steps::<S>(len, data, rule);
                    is_quick = done != 0;
                    done
                } else if len >= step {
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
            // The last vector goes back over the one before, unless that has overwritten an input.
            let done = if may_overlap && (1..lanes).contains(&(len - done)) { len - lanes } else { done };
            len -= done;
            for operand in 0..data.len() {
                let size = if repeated >> operand & 1 == 1 { 0 } else { sizes[operand] };
                data[operand] = data[operand].wrapping_add(done * size);
            }
        }
    }
}

impl<F: Formula> Routine for EachRow<F> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(
        &Run { len, output, inputs: [a, b, c], repeated, stream, ref rows }: &Run,
        params: &Params,
    ) {
        let (mut data, rule) = ([output, a.cast_mut(), b.cast_mut(), c.cast_mut()], Rule::unpack(params));
        let (repeated, lanes) = (u32::from(repeated) << INPUT, <F::V<S>>::LANES);
        let suits_vectors = lanes > 1 && repeated == ONE_SCALE && len >= lanes;
        if size_of::<F::Out>() == 1 && suits_vectors && len <= 4 * lanes {
            // SAFETY: the conditions of `Kernel::run`.
            return unsafe { Self::run_short_rows::<S>(len, data, rows, &rule) };
        }
        for _ in 0..rows.len {
            // SAFETY: the conditions of `Kernel::run`.
            unsafe {
                if !(size_of::<F::In>() == 1
                    && suits_vectors
                    && dequantize_steps::<S>(len, data, stream, &rule))
                {
                    Self::run_row::<S>(len, data, repeated, &rule);
                }
            }
            for (pointer, &stride) in data.iter_mut().zip(&rows.strides) {
                *pointer = pointer.wrapping_add(stride);
            }
        }
        if stream {
            S::fence();
        }
    }
}
