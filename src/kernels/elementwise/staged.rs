//! Kernels made of others, which pass blocks to one another through the first-level cache.
//! This keeps the number of loops, and so the library, small.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::streaming::{LINE_SIZE, Line};
use crate::kernels::kernel::Function;
use crate::kernels::simd::{Routine, Simd};
use crate::kernels::{Params, Run};

/// A routine with a kernel's signature.
pub trait Loop: Routine<Data = Run, Params = Params, Output = ()> {}
impl<R: Routine<Data = Run, Params = Params, Output = ()>> Loop for R {}

/// The 32-bit elements in a block.
const BLOCK: usize = 512;

struct Stages {
    input_size: usize,
    output_size: usize,
    num_inputs: usize,
    widen: Function,
    compute: Option<Function>,
    narrow: Function,
}

#[inline(never)]
unsafe fn run_stages(run: &Run, params: &Params, stages: &Stages) {
    let mut buffers = MaybeUninit::<[[Line; 4 * BLOCK / LINE_SIZE]; 2]>::uninit();
    let first = buffers.as_mut_ptr().cast::<u8>();
    let buffers = [first, first.wrapping_add(4 * BLOCK)];
    let repeated = if stages.num_inputs == 2 { run.repeated } else { 0 };
    for start in (0..run.len).step_by(BLOCK) {
        let len = BLOCK.min(run.len - start);
        let part =
            run.part(start, len, stages.input_size, run.output.wrapping_add(start * stages.output_size));
        // SAFETY: `part` lies within the run, and each buffer holds `len` 32-bit elements. The result
        // replaces an input that is not repeated.
        unsafe {
            for (i, &output) in buffers[..stages.num_inputs].iter().enumerate() {
                let len = if repeated >> i & 1 == 1 { 1 } else { len };
                (stages.widen)(&Run::new(len, output, [part.inputs[i]; 3]), params);
            }
            let result = buffers[usize::from(repeated == 1)];
            if let Some(compute) = stages.compute {
                let run =
                    Run { repeated, ..Run::new(len, result, [buffers[0], buffers[1], std::ptr::null()]) };
                compute(&if stages.num_inputs == 1 { run.with_constant(&params[0]) } else { run }, params);
            }
            (stages.narrow)(&Run::new(len, part.output, [result.cast_const(); 3]), params);
        }
    }
}

/// Casts `In` to fp32 with `Widen`, and that to `Out` with `Narrow`.
pub struct CastThroughF32<In, Widen, Narrow, Out>(PhantomData<(In, Widen, Narrow, Out)>);

impl<In, Widen: Loop, Narrow: Loop, Out> Routine for CastThroughF32<In, Widen, Narrow, Out> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        let stages = &Stages {
            input_size: size_of::<In>(),
            output_size: size_of::<Out>(),
            num_inputs: 1,
            widen: S::compiled::<Widen>(),
            compute: None,
            narrow: S::compiled::<Narrow>(),
        };
        // SAFETY: the caller's promise.
        unsafe { run_stages(run, params, stages) }
    }
}

/// Runs `Compute`, a kernel of 32-bit elements, on a narrower `T`, which `Widen` and `Narrow` cast. With one
/// input, it also gets the first param as a second.
pub struct In32Bits<T, Widen, Compute, Narrow, const INPUTS: usize>(PhantomData<(T, Widen, Compute, Narrow)>);

impl<T, Widen: Loop, Compute: Loop, Narrow: Loop, const INPUTS: usize> Routine
    for In32Bits<T, Widen, Compute, Narrow, INPUTS>
{
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        let stages = &Stages {
            input_size: size_of::<T>(),
            output_size: size_of::<T>(),
            num_inputs: INPUTS,
            widen: S::compiled::<Widen>(),
            compute: Some(S::compiled::<Compute>()),
            narrow: S::compiled::<Narrow>(),
        };
        // SAFETY: the caller's promise.
        unsafe { run_stages(run, params, stages) }
    }
}

/// Raises elements of `size` bytes to a power of 2 or more, by squaring and multiplying whole blocks.
#[inline(never)]
pub unsafe fn raise(run: &Run, size: usize, exponent: u64, multiply: Function) {
    const BYTES: usize = 4 * BLOCK;
    let mut buffer = MaybeUninit::<[Line; BYTES / LINE_SIZE]>::uninit();
    let buffer = buffer.as_mut_ptr().cast::<u8>();
    for start in (0..run.len).step_by(BYTES / size) {
        let len = (BYTES / size).min(run.len - start);
        let block = run.part(start, len, size, run.output.wrapping_add(start * size));
        let (base, mut power) = (block.inputs[0], block.inputs[0]);
        let mut times = |factor: Option<*const u8>, is_last: bool| {
            let output = if is_last { block.output } else { buffer };
            let inputs = [power, factor.unwrap_or(power), std::ptr::null()];
            // SAFETY: the block lies within the run and fits the buffer. Its base is overwritten last.
            unsafe { multiply(&Run { output, inputs, ..block }, &Params::default()) };
            power = output;
        };
        for bit in (0..exponent.ilog2()).rev() {
            let is_set = exponent >> bit & 1 == 1;
            times(None, bit == 0 && !is_set);
            if is_set {
                times(Some(base), bit == 0);
            }
        }
    }
}
