//! The loop around a formula that is written for vectors.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::simd::{Float, Pair, Routine, Simd, Stored, Vector};
use super::streaming::elements_before_line;
use super::unaligned::{Read, Write};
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

    /// Takes `Wide` steps through the body, and `Narrow` ones at the edges.
    #[inline(always)]
    unsafe fn run_with<S: Simd, Narrow: Vector, Wide: Vector<Scalar = Narrow::Scalar>>(
        run: &Run,
        params: &Params,
    ) {
        let (len, output) = (run.len, run.output.cast::<Out>());
        let (mut a, mut b) = (run.inputs[0].cast::<In>(), run.inputs[1].cast::<In>());
        let (y, z) = (Self::param(params, 0), Self::param(params, 1));
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, and `copies` holds a wide vector.
        // Streaming starts at a cache line and moves by whole vectors.
        unsafe {
            // A repeated input becomes a vector of copies, whose index is masked to 0.
            let (mut a_mask, mut b_mask) = (usize::MAX, usize::MAX);
            let mut copies = MaybeUninit::<Wide>::uninit();
            if BINARY && run.repeated != 0 && len != 0 {
                let value = if run.repeated == 1 { a } else { b }.get();
                let copies = copies.as_mut_ptr().cast::<In>();
                for i in 0..Wide::LANES {
                    copies.add(i).set(value);
                }
                if run.repeated == 1 {
                    (a, a_mask) = (copies, 0);
                } else {
                    (b, b_mask) = (copies, 0);
                }
            }

            // A long formula takes more time than memory does, so it gains nothing by streaming.
            let head = if const { S::STREAMS && !F::IS_LONG } && run.stream {
                elements_before_line(run.output, size_of::<Out>())
            } else {
                None
            };
            let (mut done, mut edge_end) = (0, head.unwrap_or(0).min(len));
            loop {
                while const { Wide::LANES > 1 } && done < edge_end {
                    let count = Narrow::LANES.min(edge_end - done);
                    let x = Narrow::load_part(a.add(done & a_mask), count);
                    let y = if BINARY {
                        Narrow::load_part(b.add(done & b_mask), count)
                    } else {
                        Narrow::splat(y)
                    };
                    Self::apply(x, y, Narrow::splat(z)).store_part(output.add(done), count);
                    done += count;
                }
                let body_end = len - (len - done) % Wide::LANES;
                while done < body_end {
                    let x = Wide::load(a.add(done & a_mask));
                    let y = if BINARY { Wide::load(b.add(done & b_mask)) } else { Wide::splat(y) };
                    let result = Self::apply(x, y, Wide::splat(z));
                    if head.is_some() {
                        result.stream(output.add(done))
                    } else {
                        result.store(output.add(done))
                    }
                    done += Wide::LANES;
                }
                if done == len {
                    break;
                }
                edge_end = len;
            }
            if head.is_some() {
                S::fence();
            }
        }
    }
}
