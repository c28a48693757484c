//! Kernels made of others, which pass blocks to one another through the first-level cache.
//! This keeps the number of loops, and so the library, small.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::kernel::Function;
use super::simd::{Routine, Simd};
use super::streaming::{LINE_SIZE, Line};
use super::{Params, Run};

/// A routine with a kernel's signature.
pub trait Loop: Routine<Data = Run, Params = Params, Output = ()> {}
impl<R: Routine<Data = Run, Params = Params, Output = ()>> Loop for R {}

/// The fp32 elements in a block.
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
        let inputs = [buffers[0].cast_const(), buffers[1], std::ptr::null()];
        let staged = Run { inputs, repeated: 0, ..part };
        // SAFETY: `part` lies within the run, and each buffer holds `len` fp32 elements. The result
        // replaces an input that is not repeated.
        unsafe {
            for (i, &output) in buffers[..stages.num_inputs].iter().enumerate() {
                let len = if repeated >> i & 1 == 1 { 1 } else { len };
                (stages.widen)(&Run { len, output, inputs: [part.inputs[i]; 3], ..staged }, params);
            }
            let result = buffers[usize::from(repeated == 1)];
            if let Some(compute) = stages.compute {
                compute(&Run { output: result, repeated, ..staged }, params);
            }
            (stages.narrow)(&Run { inputs: [result.cast_const(); 3], ..staged }, params);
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

/// Runs the fp32 kernel `Compute` on halves, which `Widen` and `Narrow` cast.
pub struct InF32<Widen, Compute, Narrow, const BINARY: bool>(PhantomData<(Widen, Compute, Narrow)>);

impl<Widen: Loop, Compute: Loop, Narrow: Loop, const BINARY: bool> Routine
    for InF32<Widen, Compute, Narrow, BINARY>
{
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        let stages = &Stages {
            input_size: 2,
            output_size: 2,
            num_inputs: 1 + usize::from(BINARY),
            widen: S::compiled::<Widen>(),
            compute: Some(S::compiled::<Compute>()),
            narrow: S::compiled::<Narrow>(),
        };
        // SAFETY: the caller's promise.
        unsafe { run_stages(run, params, stages) }
    }
}

/// Runs the binary kernel `R` with the first param as its second input.
pub struct WithScalar<R>(PhantomData<R>);

impl<R: Loop> Routine for WithScalar<R> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        let inputs = [run.inputs[0], params[0].as_ptr(), std::ptr::null()];
        // SAFETY: the caller's promise, and the param is one element of the inputs' datatype.
        unsafe { S::compiled::<R>()(&Run { inputs, repeated: 0b10, ..*run }, params) }
    }
}
