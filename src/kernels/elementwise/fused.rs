//! Runs several cheap fp32 operators in one loop, with the values in registers from first to last.
//!
//! The operators are those of `float.rs`, but NaNs are not made canonical between them. No step
//! lets a NaN's bits into a number, so every number comes out as the operators' own kernels give it.
//! The loop stops at a block that ends with a NaN, and leaves that to those kernels.

use std::mem::MaybeUninit;

use super::float::*;
use super::vector_loop::VectorFormula;
use crate::abi::{BinaryOp, UnaryOp};
use crate::kernels::simd::{Compiled, Mask, Routine, Simd, Vector};
use crate::kernels::{Isa, Params};

/// The vectors in a block: enough to hide the jump to each step, and half of AVX2's registers.
const VECTORS: usize = 8;

/// The elements in a block of the widest vectors.
pub const MAX_BLOCK_LEN: usize = VECTORS * 16;

pub const MAX_FUSED_STEPS: usize = 16;

/// Fewer elements than this are no block on x86, and too few to repay making the steps anywhere.
pub const MIN_STEPPED_LEN: usize = 64;

/// What a step does to the value so far. `From` and `Into` take it as the second operand.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Action {
    /// Ends the steps.
    Store,
    Abs,
    Negate,
    Round,
    Ceiling,
    Floor,
    /// Its operand is the operator's [`Params`].
    Clamp,
    Relu,
    Hardswish,
    Reciprocal,
    Square,
    SquareRoot,
    // From here on they read an operand for each element.
    Add,
    Subtract,
    SubtractFrom,
    Multiply,
    Divide,
    DivideInto,
    Maximum,
    Minimum,
    Copysign,
    SquaredDifference,
    Prelu,
}

impl Action {
    /// The operand is the operator's params.
    pub fn unary(op: UnaryOp) -> Option<Self> {
        Some(match op {
            UnaryOp::Abs => Self::Abs,
            UnaryOp::BankersRounding => Self::Round,
            UnaryOp::Ceiling => Self::Ceiling,
            UnaryOp::Clamp => Self::Clamp,
            UnaryOp::Floor => Self::Floor,
            UnaryOp::Hardswish => Self::Hardswish,
            UnaryOp::LeakyRelu => Self::Prelu,
            UnaryOp::Negate => Self::Negate,
            UnaryOp::Reciprocal => Self::Reciprocal,
            UnaryOp::Relu => Self::Relu,
            UnaryOp::Square => Self::Square,
            UnaryOp::SquareRoot => Self::SquareRoot,
            _ => return None,
        })
    }

    /// The operand is the operator's first input if `is_reversed`, and otherwise its second.
    pub fn binary(op: BinaryOp, is_reversed: bool) -> Option<Self> {
        Some(match (op, is_reversed) {
            (BinaryOp::Add, _) => Self::Add,
            (BinaryOp::Subtract, false) => Self::Subtract,
            (BinaryOp::Subtract, true) => Self::SubtractFrom,
            (BinaryOp::Multiply, _) => Self::Multiply,
            (BinaryOp::Divide, false) => Self::Divide,
            (BinaryOp::Divide, true) => Self::DivideInto,
            (BinaryOp::Maximum, _) => Self::Maximum,
            (BinaryOp::Minimum, _) => Self::Minimum,
            // Reversed, it would read the sign of a NaN that is not canonical.
            (BinaryOp::Copysign, false) => Self::Copysign,
            (BinaryOp::SquaredDifference, _) => Self::SquaredDifference,
            (BinaryOp::Prelu, false) => Self::Prelu,
            _ => return None,
        })
    }
}

/// Consecutive elements, or one that stands for them all.
#[derive(Clone, Copy)]
pub struct Source {
    pub data: *const u8,
    pub is_repeated: bool,
}

struct Program {
    first: Source,
    steps: *const [(Action, Source)],
    len: usize,
    output: *mut f32,
    stream: bool,
}

/// A source as whole blocks. The mask keeps a repeated one on its block of copies.
#[derive(Clone, Copy)]
struct Blocks {
    data: *const f32,
    mask: usize,
}

impl Blocks {
    /// # Safety
    /// A repeated source is readable, and `copies` is writable.
    #[inline(always)]
    unsafe fn new<V: Vector<Scalar = f32>>(source: Source, copies: *mut [V; VECTORS]) -> Self {
        if !source.is_repeated {
            return Self { data: source.data.cast(), mask: usize::MAX };
        }
        // SAFETY: the caller's promise.
        unsafe { copies.write([V::splat(source.data.cast::<f32>().read_unaligned()); VECTORS]) };
        Self { data: copies.cast(), mask: 0 }
    }

    #[inline(always)]
    fn at(self, start: usize) -> *const f32 {
        self.data.wrapping_add(start & self.mask)
    }
}

/// A plain loop, since closures and adapters may keep vector code from inlining.
macro_rules! for_each_in_block {
    (|$index:ident| $body:expr) => {
        for $index in 0..VECTORS {
            $body
        }
    };
}

struct Interpreter;

impl Routine for Interpreter {
    type Data = Program;
    type Params = ();
    type Output = usize;

    #[inline(always)]
    unsafe fn run<S: Simd>(&Program { first, steps, len, output, stream }: &Program, _: &()) -> usize {
        let lanes = S::F32::LANES;
        if lanes == 1 {
            return 0;
        }
        let mut copies = MaybeUninit::<[[S::F32; VECTORS]; MAX_FUSED_STEPS + 1]>::uninit();
        let mut code = MaybeUninit::<[(Action, Blocks); MAX_FUSED_STEPS + 1]>::uninit();
        let (copies, code) =
            (copies.as_mut_ptr().cast::<[S::F32; VECTORS]>(), code.as_mut_ptr().cast::<(Action, Blocks)>());
        let mut done = 0;
        // SAFETY: the conditions of `Isa::run_fused` cover each whole block, and both arrays have a
        // place for each step and one more.
        unsafe {
            let first = Blocks::new(first, copies.add(MAX_FUSED_STEPS));
            for (index, &(action, source)) in (*steps).iter().enumerate() {
                let is_repeated = source.is_repeated && action >= Action::Add;
                code.add(index)
                    .write((action, Blocks::new(Source { is_repeated, ..source }, copies.add(index))));
            }
            code.add(steps.len()).write((Action::Store, first));
            // A last block may overlap the one before. The output may be a source, so it is computed first, and waits.
            let (block_len, mut ending) = (VECTORS * lanes, None);
            let mut start = if len % block_len == 0 || stream { 0 } else { len.saturating_sub(block_len) };
            while len - start >= block_len {
                let block = compute::<S::F32>(first, code, start);
                let mut has_nan = block[0].unordered(block[1]);
                for pair in 1..VECTORS / 2 {
                    has_nan = has_nan.or(block[2 * pair].unordered(block[2 * pair + 1]));
                }
                if start != done {
                    ending = if has_nan.any() { None } else { Some(block) };
                    start = 0;
                    continue;
                } else if has_nan.any() {
                    break;
                } else if stream {
                    for_each_in_block!(|index| block[index].stream(output.add(done + index * lanes)));
                } else {
                    for_each_in_block!(|index| block[index].store(output.add(done + index * lanes)));
                }
                done += block_len;
                start = done;
            }
            if let Some(block) = &ending
                && len - done < block_len
            {
                for_each_in_block!(|index| block[index].store(output.add(len - block_len + index * lanes)));
                done = len;
            }
        }
        if stream {
            S::fence();
        }
        done
    }
}

/// # Safety
/// The code ends with a store, and its operands cover the block of elements from `start`.
#[inline(always)]
unsafe fn compute<V: Vector<Scalar = f32>>(
    first: Blocks,
    mut code: *const (Action, Blocks),
    start: usize,
) -> [V; VECTORS] {
    let mut block = [V::constant(0.0); VECTORS];
    macro_rules! unary {
        (|$x:ident| $result:expr) => {
            for_each_in_block!(|index| {
                let $x = block[index];
                block[index] = $result;
            })
        };
        ($Formula:ident) => {
            unary!(|x| $Formula::apply(x, x, x))
        };
    }
    macro_rules! binary {
        (|$x:ident, $y:ident| $result:expr) => {{
            let operand = (*code).1.at(start);
            for_each_in_block!(|index| {
                let ($x, $y) = (block[index], V::load(operand.add(index * V::LANES)));
                block[index] = $result;
            })
        }};
        ($Formula:ident) => {
            binary!(|x, y| $Formula::apply(x, y, y))
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        for_each_in_block!(|index| block[index] = V::load(first.at(start).add(index * V::LANES)));
        loop {
            match (*code).0 {
                Action::Store => return block,
                Action::Abs => unary!(|x| x.abs()),
                Action::Negate => unary!(|x| x.negate()),
                Action::Round => unary!(Round),
                Action::Ceiling => unary!(Ceiling),
                Action::Floor => unary!(Floor),
                Action::Clamp => {
                    let [low, high] = &*(*code).1.data.cast::<Params>();
                    let (low, high) = (V::splat(*low.as_ptr().cast()), V::splat(*high.as_ptr().cast()));
                    unary!(|x| Clamp::apply(x, low, high))
                }
                Action::Relu => unary!(Relu),
                Action::Hardswish => unary!(Hardswish),
                Action::Reciprocal => unary!(Reciprocal),
                Action::Square => unary!(Square),
                Action::SquareRoot => unary!(SquareRoot),
                Action::Add => binary!(Add),
                Action::Subtract => binary!(Subtract),
                Action::SubtractFrom => binary!(|x, y| Subtract::apply(y, x, x)),
                Action::Multiply => binary!(Multiply),
                Action::Divide => binary!(Divide),
                Action::DivideInto => binary!(|x, y| Divide::apply(y, x, x)),
                Action::Maximum => binary!(Maximum),
                Action::Minimum => binary!(Minimum),
                Action::Copysign => binary!(|x, y| x.abs() | y.sign()),
                Action::SquaredDifference => binary!(SquaredDifference),
                Action::Prelu => binary!(Prelu),
            }
            code = code.add(1);
        }
    }
}

impl Isa {
    /// Takes as many of `len` elements of `first` as it can through the steps, and returns how many
    /// that was. The rest of the output is untouched.
    ///
    /// # Safety
    /// The instruction set is available. Sources and output are as for [`crate::kernels::Kernel::run`], in
    /// fp32. To `stream`, the output starts a cache line.
    #[inline]
    pub unsafe fn run_fused(
        self,
        first: Source,
        steps: &[(Action, Source)],
        len: usize,
        output: *mut u8,
        stream: bool,
    ) -> usize {
        static CODE: Compiled<Program, (), usize> = Compiled::new::<Interpreter>();
        assert!(steps.len() <= MAX_FUSED_STEPS);
        // SAFETY: the caller's promise.
        unsafe { CODE.get(self)(&Program { first, steps, len, output: output.cast(), stream }, &()) }
    }
}
