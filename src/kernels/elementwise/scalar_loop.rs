//! The loop around a formula that is written for one element, which the compiler vectorises.

use std::marker::PhantomData;

use super::steps::{Step, StepBuffer, keep_rolled, run_steps};
use super::streaming::{Buffered, Inner, LINE_SIZE, copy_lines};
use crate::kernels::simd::{Routine, Simd, Vector};
use crate::kernels::unaligned::{Read, Write};
use crate::kernels::{MAX_INPUTS, Params, Run};

/// An operator on one element. Its second and third arguments are the params; with two inputs the
/// second is the other input.
pub trait Formula<In: Copy, Out = In> {
    const NUM_INPUTS: usize;
    /// Whether it is a few instructions, so that a vector of them unrolls.
    const IS_TINY: bool = false;
    const HAS_SHORTCUT: bool = false;

    fn apply(x: In, y: In, z: In) -> Out;

    /// A form that vectorises where [`Self::apply`] does not. Its result is right if the number
    /// beside it is 0.
    #[inline(always)]
    fn shortcut(x: In) -> (Out, u32) {
        (Self::apply(x, x, x), 0)
    }
}

/// Defines operators as [`Formula`]s: `Name<T: Bound>(inputs; params) -> Output { body }`.
macro_rules! formulas {
    (tiny: $tiny:literal; $($name:ident $(<$T:ident: $bound:path>)?
        ($x:ident: $In:ty $(, $y:ident)? $(; $($param:ident),+)?) -> $Out:ty $body:block)*) => {$(
        pub struct $name;
        impl $(<$T: $bound>)? $crate::kernels::elementwise::scalar_loop::Formula<$In, $Out> for $name {
            const NUM_INPUTS: usize = [stringify!($x) $(, stringify!($y))?].len();
            const IS_TINY: bool = $tiny;
            #[inline(always)]
            fn apply(x: $In, y: $In, z: $In) -> $Out {
                let ($x, $($y,)? $($($param,)+)? ..) = (x, y, z);
                $body
            }
        }
    )*};
}
pub(in crate::kernels) use formulas;

/// Applies `F` to each element of a run.
pub struct ScalarLoop<F, In, Out = In>(PhantomData<(F, In, Out)>);

impl<F: Formula<In, Out>, In: Copy, Out: Copy> Routine for ScalarLoop<F, In, Out> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        let (len, output) = (run.len, run.output.cast::<Out>());
        let (a, b) = (run.inputs[0].cast::<In>(), run.inputs[1].cast::<In>());
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, and an `Element` holds any `In`.
        unsafe {
            let (y, z) = (params[0].as_ptr().cast::<In>().get(), params[1].as_ptr().cast::<In>().get());
            if F::IS_TINY {
                let step = Unrolled::<S, F, In, Out> { y, z, formula: PhantomData };
                return run_steps::<S, _>(run, params, S::compiled::<Self>(), &step);
            }
            let in_place = const { size_of::<In>() == size_of::<Out>() }
                && (run.inputs[0] == run.output || F::NUM_INPUTS == 2 && run.inputs[1] == run.output);
            if S::STREAMS && run.stream || const { S::F32::LANES > 1 } && in_place {
                let (input_size, output_size) = (size_of::<In>(), size_of::<Out>());
                let kernel =
                    Inner { function: S::compiled::<Self>(), params: *params, input_size, output_size };
                return S::compiled::<Buffered>()(run, &kernel);
            }
            if const { S::F32::LANES == 1 && F::NUM_INPUTS == 2 } {
                // One short loop, since few such formulas suit the vectors that every processor has.
                let (mut a, mut b) = (a, b);
                let (a_step, b_step) = (usize::from(run.repeated != 1), usize::from(run.repeated != 2));
                for i in 0..len {
                    output.add(i).set(F::apply(a.get(), b.get(), z));
                    (a, b) = (a.add(a_step), b.add(b_step));
                    keep_rolled();
                }
            } else if F::NUM_INPUTS == 1 {
                Self::unary::<S>(len, output, a, y, z);
            } else if run.repeated == 0 || len == 0 {
                for i in 0..len {
                    output.add(i).set(F::apply(a.add(i).get(), b.add(i).get(), z));
                }
            } else if run.repeated == 1 {
                let x = a.get();
                for i in 0..len {
                    output.add(i).set(F::apply(x, b.add(i).get(), z));
                }
            } else {
                Self::unary::<S>(len, output, a, b.get(), z);
            }
        }
    }
}

impl<F: Formula<In, Out>, In: Copy, Out: Copy> ScalarLoop<F, In, Out> {
    #[inline(always)]
    unsafe fn unary<S: Simd>(len: usize, output: *mut Out, input: *const In, y: In, z: In) {
        // SAFETY: the caller's promise covers `len` elements.
        unsafe {
            if const { !F::HAS_SHORTCUT || S::F32::LANES == 1 } {
                for i in 0..len {
                    output.add(i).set(F::apply(input.add(i).get(), y, z));
                }
                return;
            }
            // The shortcut is tried on a block, and the block is done again if that was wrong. The
            // input is still there: a run in place has a buffer for its output.
            const BLOCK: usize = 512;
            let mut done = 0;
            while done < len {
                let (count, input, output) = (BLOCK.min(len - done), input.add(done), output.add(done));
                let mut doubt = 0;
                for i in 0..count {
                    let (result, more_doubt) = F::shortcut(input.add(i).get());
                    output.add(i).set(result);
                    doubt |= more_doubt;
                }
                if doubt != 0 {
                    let inputs = [input.cast(); MAX_INPUTS];
                    let run = Run::new(count, output.cast(), inputs);
                    Self::with_portable(&run, &Params::default());
                }
                done += count;
            }
        }
    }
}

/// The portable form has no vectors of its own, but the compiler has some.
pub const fn vector_size<S: Simd>() -> usize {
    if S::F32::LANES == 1 { 16 } else { size_of::<S::F32>() }
}

/// A tiny formula with its params, on up to four vectors of the wider type.
struct Unrolled<S, F, In, Out> {
    y: In,
    z: In,
    formula: PhantomData<(S, F, Out)>,
}

impl<S: Simd, F: Formula<In, Out>, In: Copy, Out: Copy> Unrolled<S, F, In, Out> {
    const VECTOR_SIZE: usize = vector_size::<S>();

    #[inline(always)]
    unsafe fn one(&self, index: usize, output: *mut Out, a: *const In, b: *const In) {
        // SAFETY: the caller passes operands that have this element.
        unsafe {
            let y = if F::NUM_INPUTS == 2 { b.add(index).get() } else { self.y };
            output.add(index).set(F::apply(a.add(index).get(), y, self.z));
        }
    }
}

impl<S: Simd, F: Formula<In, Out>, In: Copy, Out: Copy> Step for Unrolled<S, F, In, Out> {
    type In = In;
    type Out = Out;
    type Results = StepBuffer;
    const IS_BINARY: bool = F::NUM_INPUTS == 2;
    const STREAMS: bool = size_of::<In>() == size_of::<Out>();
    const HAS_SCALAR_FORM: bool = size_of::<In>() > 2 && size_of::<Out>() > 2;
    const LEN: usize = {
        let (input, output) = (size_of::<In>(), size_of::<Out>());
        let (narrow, wide) = if input < output { (input, output) } else { (output, input) };
        let size = if 2 * narrow < wide { 4 } else { 2 } * Self::VECTOR_SIZE;
        // One vector is enough if it is a whole cache line.
        (if narrow == wide && size > LINE_SIZE { LINE_SIZE } else { size }) / wide
    };

    /// Works on local copies, which the compiler knows to be apart and keeps in registers.
    #[inline(always)]
    unsafe fn compute(&self, a: *const In, b: *const In) -> StepBuffer {
        let (mut xs, mut ys, mut results) =
            (StepBuffer::uninit(), StepBuffer::uninit(), StepBuffer::uninit());
        let (xs, ys) = (xs.as_mut_ptr().cast::<In>(), ys.as_mut_ptr().cast::<In>());
        // SAFETY: the caller's promise, and each buffer holds a step.
        unsafe {
            copy_vectors(a, xs, Self::LEN, Self::VECTOR_SIZE);
            if Self::IS_BINARY {
                copy_vectors(b, ys, Self::LEN, Self::VECTOR_SIZE);
            }
            for index in 0..Self::LEN {
                self.one(index, results.as_mut_ptr().cast(), xs, ys);
            }
        }
        results
    }

    #[inline(always)]
    unsafe fn store(results: StepBuffer, output: *mut Out) {
        // SAFETY: the caller's promise.
        unsafe { copy_vectors(results.as_ptr().cast(), output, Self::LEN, Self::VECTOR_SIZE) }
    }

    #[inline(always)]
    unsafe fn stream(results: StepBuffer, output: *mut Out) {
        // SAFETY: the caller's promise, and a step that streams is a whole number of vectors.
        unsafe { copy_lines::<S>(results.as_ptr().cast(), output.cast(), Self::LEN * size_of::<Out>(), true) }
    }

    #[inline(always)]
    unsafe fn run_one(&self, output: *mut Out, a: *const In, b: *const In) {
        // SAFETY: the caller's promise.
        unsafe { self.one(0, output, a, b) }
    }

    #[inline(always)]
    unsafe fn run_part(&self, len: usize, output: *mut Out, a: *const In, b: *const In) {
        for index in 0..len {
            // SAFETY: the caller's promise.
            unsafe { self.one(index, output, a, b) };
            keep_rolled();
        }
    }
}

/// Copies `len` elements a vector at a time, in ascending order, which one copy of them all would not keep.
#[inline(always)]
pub unsafe fn copy_vectors<T>(from: *const T, to: *mut T, len: usize, vector_size: usize) {
    let size = len * size_of::<T>();
    let piece = if size < vector_size { size } else { vector_size };
    for start in 0..size / piece {
        // SAFETY: the caller passes `len` elements on each side.
        unsafe {
            to.cast::<u8>()
                .add(start * piece)
                .copy_from_nonoverlapping(from.cast::<u8>().add(start * piece), piece)
        };
    }
}
