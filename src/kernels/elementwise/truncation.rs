//! Casts from floats to integers, at the speed of the processor's own truncation to int32.
//!
//! That gives `i32::MIN` for whatever does not fit, NaN included. A step with such a result is
//! mended, or for int64 done again by a kernel that saturates.

use std::marker::PhantomData;

use super::scalar_loop::{Formula, copy_vectors};
use super::staged::Loop;
use super::steps::{Step, StepBuffer, run_row_by_row, run_steps};
use crate::kernels::kernel::Function;
use crate::kernels::simd::{Float, Routine, Simd, Stored, Vector};
use crate::kernels::unaligned::{Read, Write};
use crate::kernels::{MAX_INPUTS, Params, Run};

/// `Rule` saturates an int32 or a float to `Out`, and the kernel `Exact` is right for every `In`.
pub struct Truncation<Rule, Exact, In, Out>(PhantomData<(Rule, Exact, In, Out)>);

impl<Rule, Exact, In, Out> Routine for Truncation<Rule, Exact, In, Out>
where
    Rule: Formula<i32, Out> + Formula<f64, Out>,
    Exact: Loop,
    In: Stored,
    Out: Copy,
{
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { S::F32::LANES == 1 } {
                run_row_by_row(run, params, S::compiled::<Exact>(), size_of::<In>(), size_of::<Out>(), false)
            } else {
                run_steps::<S, _>(run, params, S::compiled::<Self>(), &Truncated::<S, Self>(PhantomData))
            }
        }
    }
}

struct Truncated<S, T>(PhantomData<(S, T)>);

impl<S: Simd, Rule, Exact, In, Out> Step for Truncated<S, Truncation<Rule, Exact, In, Out>>
where
    Rule: Formula<i32, Out> + Formula<f64, Out>,
    Exact: Loop,
    In: Stored,
    Out: Copy,
{
    type In = In;
    type Out = Out;
    type Results = StepBuffer;
    const LEN: usize = In::Vector::<S>::LANES * if size_of::<Out>() <= 2 { 4 } else { 2 };
    const IS_BINARY: bool = false;
    const HAS_SCALAR_FORM: bool = size_of::<In>() > 2 && size_of::<Out>() > 2;

    #[inline(always)]
    unsafe fn compute(&self, a: *const In, _: *const In) -> StepBuffer {
        let (mut integers, mut results) = (StepBuffer::uninit(), StepBuffer::uninit());
        let (integers, lanes) = (integers.as_mut_ptr().cast::<i32>(), In::Vector::<S>::LANES);
        // SAFETY: the caller's promise, and each buffer holds a step.
        unsafe {
            let mut is_doubtful = false;
            if const { size_of::<Out>() == 1 } {
                // Through int16, where the test and the second narrowing take half the instructions.
                let shorts = integers.cast::<i16>();
                for pair in 0..Self::LEN / (2 * lanes) {
                    let (a, to) = (a.add(2 * pair * lanes), shorts.add(2 * pair * lanes));
                    In::Vector::<S>::load(a).truncate_pair(In::Vector::<S>::load(a.add(lanes)), to);
                }
                for index in 0..Self::LEN {
                    let x = shorts.cast_const().add(index).get();
                    is_doubtful |= x == i16::MIN;
                    results.as_mut_ptr().cast::<Out>().add(index).set(Rule::apply(i32::from(x), 0, 0));
                }
            } else {
                for vector in 0..Self::LEN / lanes {
                    In::Vector::<S>::load(a.add(vector * lanes)).truncate(integers.add(vector * lanes));
                }
                for index in 0..Self::LEN {
                    let x = integers.cast_const().add(index).get();
                    is_doubtful |= x == i32::MIN;
                    results.as_mut_ptr().cast::<Out>().add(index).set(Rule::apply(x, x, x));
                }
            }
            if is_doubtful && const { size_of::<Out>() <= 4 } {
                let mut floats = [<In::Vector<S> as Vector>::Scalar::from_f64(0.0); 32];
                for vector in 0..Self::LEN / lanes {
                    let x = In::Vector::<S>::load(a.add(vector * lanes));
                    x.truncate(integers.add(vector * lanes));
                    floats[vector * lanes..][..lanes].copy_from_slice(x.lanes());
                }
                for (index, &float) in floats[..Self::LEN].iter().enumerate() {
                    let (float, x): (f64, i32) = (float.into(), integers.cast_const().add(index).get());
                    // Flipping the bits of `i32::MIN` gives `i32::MAX`.
                    let x = (x ^ -i32::from(float >= 2_147_483_648.0)) & -i32::from(!float.is_nan());
                    results.as_mut_ptr().cast::<Out>().add(index).set(Rule::apply(x, x, x));
                }
            } else if is_doubtful {
                // A buffer of its own, so that the other can stay in registers.
                let mut exact = StepBuffer::uninit();
                self.run_part(Self::LEN, exact.as_mut_ptr().cast(), a, a);
                let (from, to) = (exact.as_ptr().cast::<Out>(), results.as_mut_ptr().cast());
                copy_vectors(from, to, Self::LEN, size_of::<S::F32>());
            }
        }
        results
    }

    #[inline(always)]
    unsafe fn store(results: StepBuffer, output: *mut Out) {
        // SAFETY: the caller's promise.
        unsafe { copy_vectors(results.as_ptr().cast(), output, Self::LEN, size_of::<S::F32>()) }
    }

    #[inline(always)]
    unsafe fn run_one(&self, output: *mut Out, a: *const In, _: *const In) {
        // SAFETY: the caller's promise, and with a scalar form the elements are those of the lanes.
        unsafe {
            let x: f64 = a.cast::<<In::Vector<S> as Vector>::Scalar>().get().into();
            output.set(Rule::apply(x, x, x));
        }
    }

    #[inline(always)]
    unsafe fn run_part(&self, len: usize, output: *mut Out, a: *const In, _: *const In) {
        // SAFETY: the caller's promise.
        unsafe { run_plainly(S::compiled::<Exact>(), len, output.cast(), a.cast()) }
    }
}

#[cold]
#[inline(never)]
unsafe fn run_plainly(kernel: Function, len: usize, output: *mut u8, input: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { kernel(&Run::new(len, output, [input; MAX_INPUTS]), &Params::default()) }
}
