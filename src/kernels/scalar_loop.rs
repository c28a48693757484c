//! The loop around a formula that is written for one element, which the compiler vectorises.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::simd::{Routine, Simd};
use super::streaming::{LINE_SIZE, Line, Streamed, Unstreamed};
use super::unaligned::{Read, Write};
use super::{Params, Run};

/// An operator on one element. Its second and third arguments are the params; with two inputs the
/// second is the other input.
pub trait Formula<In, Out = In> {
    const NUM_INPUTS: usize;
    fn apply(x: In, y: In, z: In) -> Out;
}

/// Defines operators as [`Formula`]s: `Name<T: Bound>(inputs; params) -> Output { body }`.
macro_rules! formulas {
    ($($(#[$doc:meta])* $name:ident $(<$T:ident: $bound:path>)?
        ($x:ident: $In:ty $(, $y:ident)? $(; $($param:ident),+)?) -> $Out:ty $body:block)*) => {$(
        $(#[$doc])*
        pub struct $name;
        impl $(<$T: $bound>)? $crate::kernels::scalar_loop::Formula<$In, $Out> for $name {
            const NUM_INPUTS: usize = [stringify!($x) $(, stringify!($y))?].len();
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
        if S::STREAMS && run.stream {
            let (input_size, output_size) = (size_of::<In>(), size_of::<Out>());
            let kernel = Unstreamed { function: S::compiled::<Self>(), params, input_size, output_size };
            // SAFETY: the caller's promise.
            return unsafe { S::compiled::<Streamed>()(run, &kernel) };
        }
        let (len, output) = (run.len, run.output.cast::<Out>());
        let (mut a, mut b) = (run.inputs[0].cast::<In>(), run.inputs[1].cast::<In>());
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, an `Element` holds any `In`,
        // and a line is read only where it was written.
        unsafe {
            let (y, z) = (params[0].as_ptr().cast::<In>().get(), params[1].as_ptr().cast::<In>().get());
            if const { size_of::<In>() != size_of::<Out>() } {
                // Such runs cannot coincide, so the compiler's own check for overlap passes.
                for i in 0..len {
                    output.add(i).set(F::apply(a.add(i).get(), y, z));
                }
                return;
            }

            let count = LINE_SIZE / size_of::<In>();
            let (mut a_mask, mut b_mask) = (usize::MAX, usize::MAX);
            let mut copies = MaybeUninit::<Line>::uninit();
            let copies = copies.as_mut_ptr().cast::<In>();
            if F::NUM_INPUTS == 2 && run.repeated != 0 && len != 0 {
                let value = if run.repeated == 1 { a } else { b }.get();
                for i in 0..count {
                    copies.add(i).set(value);
                }
                if run.repeated == 1 {
                    (a, a_mask) = (copies, 0);
                } else {
                    (b, b_mask) = (copies, 0);
                }
            }

            // A whole line is read before it is written, so that work in place is vectorised too.
            let mut done = 0;
            while len - done >= count {
                let mut results = MaybeUninit::<Line>::uninit();
                let results = results.as_mut_ptr().cast::<Out>();
                for i in 0..count {
                    let x = a.add(done & a_mask).add(i).get();
                    let y = if F::NUM_INPUTS == 2 { b.add(done & b_mask).add(i).get() } else { y };
                    results.add(i).set(F::apply(x, y, z));
                }
                output.add(done).cast::<Line>().set(results.cast_const().cast::<Line>().get());
                done += count;
            }
            for i in done..len {
                let x = a.add(i & a_mask).get();
                let y = if F::NUM_INPUTS == 2 { b.add(i & b_mask).get() } else { y };
                output.add(i).set(F::apply(x, y, z));
            }
        }
    }
}
