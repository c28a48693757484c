//! Quantization with given scales and zero points, and its inverse.

use std::marker::PhantomData;

use crate::datatype::Datatype;
use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Float, Routine, Simd, Vector};
use crate::kernels::unaligned::{Read, Write};

/// Consecutive elements. The output is apart from each input, or coincides with it.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    pub len: usize,
    pub output: *mut u8,
    pub input: *const u8,
    pub scales: *const u8,
    pub zero_points: *const u8,
    /// For the input, the scales and the zero points: whether one element serves the whole run.
    pub repeated: [bool; 3],
}

#[derive(Debug, Clone, Copy, Default)]
struct Rule {
    least: f64,
    greatest: f64,
    multiplies: bool,
    /// Is xored into a byte to go between uint8 and int8.
    flip: u8,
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
            Compiled::new::<Loop<Quantize<f64>>>(),
        ];
        let width = datatype.size().ilog2() as usize;
        let rule = Rule { least: least as f64, greatest: greatest as f64, multiplies, flip: flip(datatype) };
        let output = [datatype, Datatype::Fp32, Datatype::Fp64][width];
        Self { function: CODE[width].get(isa()), rule, output, input: Datatype::Fp32, params: Datatype::Fp32 }
    }

    /// From levels of `datatype`, in fp64 if `is_double`, and otherwise in fp32.
    #[inline]
    pub fn dequantize(datatype: Datatype, is_double: bool) -> Self {
        static CODE: [Compiled<Run, Rule>; 3] = [
            Compiled::new::<Loop<Dequantize<u8, f32>>>(),
            Compiled::new::<Loop<Dequantize<f32, f32>>>(),
            Compiled::new::<Loop<Dequantize<f64, f64>>>(),
        ];
        let (form, input, real) = match datatype.size() {
            _ if is_double => (2, Datatype::Fp64, Datatype::Fp64),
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

    unsafe fn load<S: Simd>(input: *const Self::In, rule: &Rule) -> Self::V<S>;
    fn widen(element: Self::In, rule: &Rule) -> Self::Real;
    /// What `apply` wants in the place of a scale.
    fn factor<V: Vector>(scale: V, rule: &Rule) -> V;
    fn apply<V: Vector>(x: V, factor: V, zero_point: V, rule: &Rule) -> V;
    /// Stores four vectors.
    unsafe fn store<S: Simd>(results: [Self::V<S>; 4], output: *mut Self::Out, rule: &Rule);
}

struct Quantize<Out>(PhantomData<Out>);

impl<Out: Copy> Formula for Quantize<Out> {
    type In = f32;
    type Out = Out;
    type Real = f32;
    type V<S: Simd> = S::F32;

    #[inline(always)]
    unsafe fn load<S: Simd>(input: *const f32, _: &Rule) -> S::F32 {
        // SAFETY: the caller passes a vector's elements.
        unsafe { S::F32::load(input) }
    }

    #[inline(always)]
    fn widen(element: f32, _: &Rule) -> f32 {
        element
    }

    #[inline(always)]
    fn factor<V: Vector>(scale: V, rule: &Rule) -> V {
        if rule.multiplies { V::constant(1.0) / scale } else { scale }
    }

    #[inline(always)]
    fn apply<V: Vector>(x: V, factor: V, zero_point: V, rule: &Rule) -> V {
        let ratio = if rule.multiplies { x * factor } else { x / factor };
        let level = V::select(ratio.eq(ratio), ratio, V::constant(0.0)).round() + zero_point;
        // Only fp64 holds every bound of 32 bits, so those are applied by the store.
        if size_of::<Out>() == 8 {
            level
        } else {
            level.max(V::constant(rule.least)).min(V::constant(rule.greatest))
        }
    }

    #[inline(always)]
    unsafe fn store<S: Simd>(mut levels: [S::F32; 4], output: *mut Out, rule: &Rule) {
        // SAFETY: the caller passes room for four vectors' elements.
        unsafe {
            if size_of::<Out>() == 1 {
                // This much more puts a small integer in the low bits.
                const SHIFTER: f32 = 1.5 * (1 << 23) as f32;
                let bias =
                    S::F32::with_bits((SHIFTER.to_bits() + u32::from(rule.flip)).wrapping_neg().into());
                for level in &mut levels {
                    *level = (*level + S::F32::splat(SHIFTER)).add_bits(bias);
                }
                return S::store_bytes(levels, rule.flip, output.cast());
            }
            for (index, vector) in levels.iter().enumerate() {
                let output = output.add(index * S::F32::LANES);
                if size_of::<Out>() == 4 {
                    vector.store(output.cast::<f32>());
                    continue;
                }
                for lane in 0..S::F32::LANES {
                    let level = f64::from(vector.lanes()[lane]);
                    let level = if level > rule.least { level } else { rule.least };
                    output.add(lane).cast::<f64>().set(if level < rule.greatest {
                        level
                    } else {
                        rule.greatest
                    });
                }
            }
        }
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
            unsafe fn load<S: Simd>(input: *const $In, rule: &Rule) -> S::$V {
                let mut vector = S::$V::constant(0.0);
                for lane in 0..S::$V::LANES {
                    // SAFETY: the caller passes a vector's elements.
                    vector.lanes_mut()[lane] = Self::widen(unsafe { input.add(lane).get() }, rule);
                }
                vector
            }

            #[inline(always)]
            fn widen($level: $In, $rule: &Rule) -> $Real {
                $widened
            }

            #[inline(always)]
            fn factor<V: Vector>(scale: V, _: &Rule) -> V {
                scale
            }

            #[inline(always)]
            fn apply<V: Vector>(level: V, scale: V, zero_point: V, _: &Rule) -> V {
                ((level - zero_point) * scale).canonical()
            }

            #[inline(always)]
            unsafe fn store<S: Simd>(results: [S::$V; 4], output: *mut $Real, _: &Rule) {
                for (index, vector) in results.iter().enumerate() {
                    // SAFETY: the caller passes room for four vectors' elements.
                    unsafe { vector.store(output.add(index * S::$V::LANES)) };
                }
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
    /// The result for the vector of elements from `start`, or with `SINGLE` for that one element in every
    /// lane, since a lane of padding could raise an exception.
    #[inline(always)]
    unsafe fn compute<S: Simd, const SINGLE: bool>(
        run: &Run,
        start: usize,
        [x, factor, zero_point]: [F::V<S>; 3],
        rule: &Rule,
    ) -> F::V<S> {
        #[inline(always)]
        unsafe fn load<V: Vector, const SINGLE: bool>(array: *const u8, start: usize) -> V {
            // SAFETY: the caller's promise.
            unsafe {
                let from = array.cast::<V::Scalar>().add(start);
                if SINGLE { V::splat(from.get()) } else { V::load(from) }
            }
        }
        // SAFETY: the caller passes elements of the run.
        unsafe {
            let input = run.input.cast::<F::In>().wrapping_add(start);
            let x = if run.repeated[0] {
                x
            } else if SINGLE {
                Vector::splat(F::widen(input.get(), rule))
            } else {
                F::load::<S>(input, rule)
            };
            let factor =
                if run.repeated[1] { factor } else { F::factor(load::<_, SINGLE>(run.scales, start), rule) };
            let zero_point =
                if run.repeated[2] { zero_point } else { load::<_, SINGLE>(run.zero_points, start) };
            F::apply(x, factor, zero_point, rule)
        }
    }

    /// Does the steps of four vectors, and returns the number of their elements.
    #[inline(always)]
    unsafe fn run_steps<S: Simd>(run: &Run, constants: [F::V<S>; 3], rule: &Rule) -> usize {
        let (lanes, mut done) = (<F::V<S>>::LANES, 0);
        while run.len - done >= 4 * lanes {
            let mut results = [constants[0]; 4];
            // SAFETY: the step lies in the run.
            unsafe {
                for (index, result) in results.iter_mut().enumerate() {
                    *result = Self::compute::<S, false>(run, done + index * lanes, constants, rule);
                }
                F::store::<S>(results, run.output.cast::<F::Out>().add(done), rule);
            }
            done += 4 * lanes;
        }
        done
    }
}

impl<F: Formula> Routine for Loop<F> {
    type Data = Run;
    type Params = Rule;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&run: &Run, &rule: &Rule) {
        let (lanes, output) = (<F::V<S>>::LANES, run.output.cast::<F::Out>());
        // Room for four of the longest vectors, widened to fp64.
        let mut buffer = std::mem::MaybeUninit::<[f64; 64]>::uninit();
        let buffer = buffer.as_mut_ptr().cast::<F::Out>();
        // SAFETY: the conditions of `Affine::run`, and a run is not empty.
        unsafe {
            let (scale, zero_point) =
                (run.scales.cast::<F::Real>().get(), run.zero_points.cast::<F::Real>().get());
            let x = Vector::splat(F::widen(run.input.cast::<F::In>().get(), &rule));
            let constants = [x, F::factor(<F::V<S>>::splat(scale), &rule), Vector::splat(zero_point)];
            // The most common run gets a loop without tests.
            let mut done = if run.repeated == [false, true, true] {
                Self::run_steps::<S>(&Run { repeated: [false, true, true], ..run }, constants, &rule)
            } else {
                Self::run_steps::<S>(&run, constants, &rule)
            };
            while lanes > 1 && run.len - done >= lanes {
                F::store::<S>([Self::compute::<S, false>(&run, done, constants, &rule); 4], buffer, &rule);
                output.add(done).copy_from_nonoverlapping(buffer, lanes);
                done += lanes;
            }
            for index in done..run.len {
                F::store::<S>([Self::compute::<S, true>(&run, index, constants, &rule); 4], buffer, &rule);
                output.add(index).set(buffer.read());
            }
        }
    }
}
