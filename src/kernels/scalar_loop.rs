//! The loop around a formula that is written for one element, which the compiler vectorises.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::simd::{Routine, Simd, Vector};
use super::streaming::{Buffered, Inner, LINE_SIZE, Line};
use super::unaligned::{Read, Write};
use super::{MAX_INPUTS, Params, Run};

/// An operator on one element. Its second and third arguments are the params; with two inputs the
/// second is the other input.
pub trait Formula<In: Copy, Out = In> {
    const NUM_INPUTS: usize;
    /// Whether it is a few instructions on types of one size, so that a cache line of them unrolls.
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
        impl $(<$T: $bound>)? $crate::kernels::scalar_loop::Formula<$In, $Out> for $name {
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
pub(super) use formulas;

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
            let in_place = const { size_of::<In>() == size_of::<Out>() && !F::IS_TINY }
                && (run.inputs[0] == run.output || F::NUM_INPUTS == 2 && run.inputs[1] == run.output);
            if S::STREAMS && run.stream || const { S::F32::LANES > 1 } && in_place {
                let (input_size, output_size) = (size_of::<In>(), size_of::<Out>());
                let kernel =
                    Inner { function: S::compiled::<Self>(), params: *params, input_size, output_size };
                return S::compiled::<Buffered>()(run, &kernel);
            }
            let (y, z) = (params[0].as_ptr().cast::<In>().get(), params[1].as_ptr().cast::<In>().get());
            if F::IS_TINY {
                Self::by_lines(run, y, z);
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

    /// Reads a whole cache line before it writes one, which is vectorised in place at no cost.
    #[inline(always)]
    unsafe fn by_lines(run: &Run, y: In, z: In) {
        let (len, output, count) = (run.len, run.output.cast::<Out>(), LINE_SIZE / size_of::<In>());
        let (mut a, mut b) = (run.inputs[0].cast::<In>(), run.inputs[1].cast::<In>());
        // SAFETY: the caller's promise covers `len` elements, and a line is read only where written.
        unsafe {
            let mut copies = MaybeUninit::<Line>::uninit();
            let (a_mask, b_mask) = if F::NUM_INPUTS == 2 {
                spread_repeated(run, &mut a, &mut b, copies.as_mut_ptr().cast(), count)
            } else {
                (usize::MAX, 0)
            };
            let mut done = 0;
            loop {
                let (a, b, output) = (a.add(done & a_mask), b.wrapping_add(done & b_mask), output.add(done));
                let second = |i| if F::NUM_INPUTS == 2 { b.add(i).get() } else { y };
                if len - done < count {
                    for i in 0..len % count {
                        output.add(i).set(F::apply(a.add(i).get(), second(i), z));
                    }
                    return;
                }
                let mut line = MaybeUninit::<Line>::uninit();
                let results = line.as_mut_ptr().cast::<Out>();
                for i in 0..count {
                    results.add(i).set(F::apply(a.add(i).get(), second(i), z));
                }
                output.cast::<Line>().set(line.assume_init());
                done += count;
            }
        }
    }
}

/// Points a repeated input at `count` copies of its element. Returns a mask for each input's index,
/// which keeps that of the copies at 0.
#[inline(always)]
pub unsafe fn spread_repeated<T: Copy>(
    run: &Run,
    a: &mut *const T,
    b: &mut *const T,
    copies: *mut T,
    count: usize,
) -> (usize, usize) {
    if run.repeated == 0 || run.len == 0 {
        return (usize::MAX, usize::MAX);
    }
    // SAFETY: the repeated element is readable, and the caller gives room for the copies.
    unsafe {
        let value = if run.repeated == 1 { *a } else { *b }.get();
        for i in 0..count {
            copies.add(i).set(value);
        }
    }
    if run.repeated == 1 {
        *a = copies;
        (0, usize::MAX)
    } else {
        *b = copies;
        (usize::MAX, 0)
    }
}
