//! The loop around a formula that is written for vectors.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::scalar_loop::spread_repeated;
use super::simd::{Float, Pair, Routine, Simd, Stored, Vector};
use super::streaming::{LINE_SIZE, stream_from_next_line};
use super::{Params, Run};

/// An operator on vectors. Its second and third arguments are the params; with two inputs the
/// second is the other input.
pub trait VectorFormula {
    /// A long formula is unrolled further, and makes its own NaNs canonical.
    const IS_LONG: bool = false;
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
            // A debug build does not unroll, which halves the time that it takes to compile.
            if const { cfg!(debug_assertions) && F::NEEDS_DOUBLES } {
                Self::run_with::<S, S::F64, S::F64>(run, params)
            } else if cfg!(debug_assertions) {
                Self::run_with::<S, In::Vector<S>, In::Vector<S>>(run, params)
            } else if F::NEEDS_DOUBLES {
                Self::run_with::<S, S::F64, S::Unrolled<S::F64>>(run, params)
            } else if F::IS_LONG {
                Self::run_with::<S, In::Vector<S>, S::Unrolled<In::Vector<S>>>(run, params)
            } else {
                Self::run_with::<S, In::Vector<S>, Pair<In::Vector<S>>>(run, params)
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

    /// Takes `Wide` steps through the body, and `Narrow` ones through the tail.
    #[inline(always)]
    unsafe fn run_with<S: Simd, Narrow: Vector, Wide: Vector<Scalar = Narrow::Scalar>>(
        run: &Run,
        params: &Params,
    ) {
        // A long formula takes more time than memory does, so it gains nothing by streaming.
        let stream = const { S::STREAMS && !F::IS_LONG } && run.stream;
        if stream && !run.output.addr().is_multiple_of(LINE_SIZE) {
            // SAFETY: the caller's promise.
            return unsafe {
                stream_from_next_line(run, params, S::compiled::<Self>(), size_of::<In>(), size_of::<Out>())
            };
        }
        let (len, output) = (run.len, run.output.cast::<Out>());
        let (mut a, mut b) = (run.inputs[0].cast::<In>(), run.inputs[1].cast::<In>());
        let (y, z) = (Self::param(params, 0), Self::param(params, 1));
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, and `copies` holds a wide vector.
        // Streaming starts at a cache line and moves by whole vectors.
        unsafe {
            let mut copies = MaybeUninit::<Wide>::uninit();
            let (a_mask, b_mask) = if BINARY {
                spread_repeated(run, &mut a, &mut b, copies.as_mut_ptr().cast(), Wide::LANES)
            } else {
                (usize::MAX, 0)
            };
            let mut done = 0;
            while done < len - len % Wide::LANES {
                let x = Wide::load(a.add(done & a_mask));
                let y = if BINARY { Wide::load(b.add(done & b_mask)) } else { Wide::splat(y) };
                let result = Self::apply(x, y, Wide::splat(z));
                if stream {
                    result.stream(output.add(done))
                } else {
                    result.store(output.add(done))
                }
                done += Wide::LANES;
            }
            while const { Wide::LANES > 1 } && done < len {
                let count = Narrow::LANES.min(len - done);
                let x = Narrow::load_part(a.add(done & a_mask), count);
                let y =
                    if BINARY { Narrow::load_part(b.add(done & b_mask), count) } else { Narrow::splat(y) };
                let (result, to) = (Self::apply(x, y, Narrow::splat(z)), output.add(done));
                if count == Narrow::LANES {
                    result.store(to)
                } else {
                    result.store_part(to, count)
                }
                done += count;
            }
            if stream {
                S::fence();
            }
        }
    }
}
