//! The loop around a formula that is written for vectors.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::padding::padded;
use super::steps::{Step, keep_rolled, run_row_by_row, run_steps, spread};
use crate::kernels::movement::{CACHE_LINE, INPUT_AHEAD, OUTPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Float, Pair, Routine, Simd, Stored, Vector};
use crate::kernels::unaligned::{Read, Write};
use crate::kernels::{Params, Run};

/// An operator on vectors. Its second and third arguments are the params; with two inputs the
/// second is the other input.
pub trait VectorFormula {
    /// A long formula is unrolled further, and makes its own NaNs canonical.
    const IS_LONG: bool = false;
    /// Whether a long formula repays twice the code for AVX-512, which has the registers to unroll it again.
    const UNROLLS_AGAIN: bool = false;
    /// A common formula of two operands gets a loop of its own for a scalar.
    const IS_COMMON: bool = false;
    /// Whether NaNs pass as they are, as in a cast.
    const KEEPS_NANS: bool = Self::IS_LONG;
    /// Whether it needs lanes of `f64` even for `f32` operands.
    const NEEDS_DOUBLES: bool = false;

    fn apply<V: Vector>(x: V, y: V, z: V) -> V;
}

/// Applies `F` to a run of `In`, or to two if `BINARY`.
pub struct VectorLoop<F, In, Out, const BINARY: bool>(PhantomData<(F, In, Out)>);

impl<F: VectorFormula, In: Stored, Out: Stored, const BINARY: bool> Routine
    for VectorLoop<F, In, Out, BINARY>
{
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        // SAFETY: the caller's promise.
        unsafe {
            // One vector is enough if it is a whole cache line. A debug build does not unroll, which
            // halves the time that it takes to compile.
            if const { !F::IS_LONG && S::F32::LANES > 1 && (S::FILLS_LINE || cfg!(debug_assertions)) } {
                Self::run_in_steps::<S, In::Vector<S>, In::Vector<S>>(run, params)
            } else if const { !F::IS_LONG && S::F32::LANES > 1 } {
                Self::run_in_steps::<S, In::Vector<S>, Pair<In::Vector<S>>>(run, params)
            } else if !F::IS_LONG && run.rows.len != 1 {
                run_row_by_row(run, params, S::compiled::<Self>(), size_of::<In>(), size_of::<Out>(), false)
            } else if const { cfg!(debug_assertions) && F::NEEDS_DOUBLES } {
                Self::run_with::<S::F64, S::F64>(run, params)
            } else if cfg!(debug_assertions) {
                Self::run_with::<In::Vector<S>, In::Vector<S>>(run, params)
            } else if F::NEEDS_DOUBLES {
                Self::run_with::<S::F64, S::Unrolled<S::F64>>(run, params)
            } else if const { S::FILLS_LINE && F::UNROLLS_AGAIN } {
                Self::run_with::<In::Vector<S>, Pair<S::Unrolled<In::Vector<S>>>>(run, params)
            } else {
                Self::run_with::<In::Vector<S>, S::Unrolled<In::Vector<S>>>(run, params)
            }
        }
    }
}

impl<F: VectorFormula, In: Stored, Out: Stored, const BINARY: bool> VectorLoop<F, In, Out, BINARY> {
    #[inline(always)]
    fn apply<V: Vector>(x: V, y: V, z: V) -> V {
        // Storing as bf16 makes NaNs canonical anyway.
        if const { F::KEEPS_NANS || Out::IS_BF16 } {
            F::apply(x, y, z)
        } else {
            F::apply(x, y, z).canonical()
        }
    }

    #[inline(always)]
    fn param<T: Float>(params: &Params, index: usize) -> T {
        let param = params[index].as_ptr();
        // SAFETY: a param is aligned, and holds the arithmetic type of `In`.
        unsafe {
            if size_of::<In>() == 8 {
                T::from_f64(*param.cast())
            } else {
                T::from_f64((*param.cast::<f32>()).into())
            }
        }
    }

    #[inline(always)]
    unsafe fn run_in_steps<S: Simd, Narrow: Vector, Wide: Vector<Scalar = Narrow::Scalar>>(
        run: &Run,
        params: &Params,
    ) {
        // SAFETY: the caller's promise.
        unsafe { run_steps::<S, _>(run, params, S::compiled::<Self>(), &Self::step::<Narrow, Wide>(params)) }
    }

    #[inline(always)]
    fn step<Narrow: Vector, Wide>(params: &Params) -> VectorStep<Self, Narrow, Wide> {
        VectorStep { y: Self::param(params, 0), z: Self::param(params, 1), formula: PhantomData }
    }

    /// The loop of a long formula, which has no room for an overlapping last step. It takes more time
    /// than memory does, so it gains nothing by streaming.
    #[inline(always)]
    unsafe fn run_with<Narrow: Vector, Wide: Vector<Scalar = Narrow::Scalar>>(run: &Run, params: &Params) {
        let (len, output, step) = (run.len, run.output.cast::<Out>(), Self::step::<Narrow, Wide>(params));
        let (mut a, mut b) = (run.inputs[0].cast::<In>(), run.inputs[1].cast::<In>());
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, and `copies` holds a wide vector.
        unsafe {
            // A repeated input is read from copies of its element, and a mask keeps its index at 0.
            let mut copies = MaybeUninit::<Wide>::uninit();
            let (mut a_mask, mut b_mask) = (usize::MAX, usize::MAX);
            if BINARY && run.repeated != 0 && len != 0 {
                let copies = copies.as_mut_ptr().cast();
                spread(if run.repeated == 1 { a } else { b }, copies, Wide::LANES);
                if run.repeated == 1 { (a, a_mask) = (copies, 0) } else { (b, b_mask) = (copies, 0) }
            }
            let mut done = 0;
            while done < len - len % Wide::LANES {
                if const { size_of::<Narrow>() == CACHE_LINE } {
                    prefetch_lines(output.add(done), OUTPUT_AHEAD, Wide::LANES * size_of::<Out>());
                    prefetch_lines(a.add(done & a_mask), INPUT_AHEAD, Wide::LANES * size_of::<In>());
                }
                step.compute(a.add(done & a_mask), b.wrapping_add(done & b_mask)).store(output.add(done));
                done += Wide::LANES;
                // Its portable form calls the C library, so the compiler's vectors would only be longer.
                if const { F::IS_LONG && Wide::LANES == 1 } {
                    keep_rolled();
                }
            }
            if const { Wide::LANES > 1 } {
                step.run_part(
                    len - done,
                    output.add(done),
                    a.add(done & a_mask),
                    b.wrapping_add(done & b_mask),
                );
            }
        }
    }
}

/// The formula of the loop `L` with its params, on a `Wide` vector or on some `Narrow` ones.
struct VectorStep<L, Narrow: Vector, Wide> {
    y: Narrow::Scalar,
    z: Narrow::Scalar,
    formula: PhantomData<(L, Wide)>,
}

impl<F, In, Out, const BINARY: bool, Narrow, Wide> Step
    for VectorStep<VectorLoop<F, In, Out, BINARY>, Narrow, Wide>
where
    F: VectorFormula,
    In: Stored,
    Out: Stored,
    Narrow: Vector,
    Wide: Vector<Scalar = Narrow::Scalar>,
{
    type In = In;
    type Out = Out;
    type Results = Wide;
    const LEN: usize = Wide::LANES;
    const IS_BINARY: bool = BINARY;
    const STREAMS: bool = true;
    const HAS_SCALAR_FORM: bool = size_of::<In>() > 2 && size_of::<Out>() > 2;

    #[inline(always)]
    unsafe fn compute(&self, a: *const In, b: *const In) -> Wide {
        // SAFETY: the caller's promise.
        let (x, y) = unsafe { (Wide::load(a), if BINARY { Wide::load(b) } else { Wide::splat(self.y) }) };
        VectorLoop::<F, In, Out, BINARY>::apply(x, y, Wide::splat(self.z))
    }

    #[inline(always)]
    unsafe fn store(results: Wide, output: *mut Out) {
        // SAFETY: the caller's promise.
        unsafe { results.store(output) }
    }

    #[inline(always)]
    unsafe fn stream(results: Wide, output: *mut Out) {
        // SAFETY: the caller's promise.
        unsafe { results.stream(output) }
    }

    #[inline(always)]
    unsafe fn run_one(&self, output: *mut Out, a: *const In, b: *const In) {
        // SAFETY: the caller's promise, and with a scalar form the elements are those of the lanes.
        unsafe {
            let x = Narrow::splat(a.cast::<Narrow::Scalar>().get());
            let y = Narrow::splat(if BINARY { b.cast::<Narrow::Scalar>().get() } else { self.y });
            let result = VectorLoop::<F, In, Out, BINARY>::apply(x, y, Narrow::splat(self.z));
            output.cast::<Narrow::Scalar>().set(result.lanes()[0]);
        }
    }

    #[inline(always)]
    unsafe fn run_part(&self, len: usize, output: *mut Out, a: *const In, b: *const In) {
        let mut done = 0;
        while done < len {
            let count = Narrow::LANES.min(len - done);
            // SAFETY: the caller's promise.
            unsafe {
                let x = padded(Narrow::load_part(a.add(done), count), count);
                let y = if BINARY {
                    padded(Narrow::load_part(b.add(done), count), count)
                } else {
                    Narrow::splat(self.y)
                };
                let result = VectorLoop::<F, In, Out, BINARY>::apply(x, y, Narrow::splat(self.z));
                if count == Narrow::LANES {
                    result.store(output.add(done))
                } else {
                    result.store_part(output.add(done), count)
                }
            }
            done += count;
            keep_rolled();
        }
    }
}
