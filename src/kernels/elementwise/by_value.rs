//! A binary operator with a scalar that the datatype cannot stand in for. That is rare, so one kernel serves
//! all: it widens a block of elements, works there, and narrows the results.

use super::integer::power;
use crate::abi::BinaryOp;
use crate::datatype::{Category, Datatype, Element, Scalar};
use crate::kernels::cast;
use crate::kernels::{Arguments, Kernel, KernelFacts, Params, Run, binary};

const BLOCK: usize = 64;

/// `op` on integers of any two datatypes, to be wrapped into the result's. It is not for the operators that give
/// the same on wrapped operands, nor for the bounds.
pub fn on_integers(op: BinaryOp, a: i128, b: i128) -> i128 {
    use BinaryOp::*;
    match op {
        Equal | NotEqual => ((a == b) == (op == Equal)).into(),
        Less | GreaterEqual => ((a < b) == (op == Less)).into(),
        Greater | LessEqual => ((a > b) == (op == Greater)).into(),
        ShiftLeft => (a as u64).checked_shl((b as u128).min(64) as u32).unwrap_or(0).into(),
        ShiftRight => a >> (b as u128).min(127),
        Pow if b < 0 && a.abs() != 1 => 0,
        Pow => power(a as u64, b as u64).into(),
        _ if b == 0 => 0,
        _ => {
            let magnitude = i128::from(a.unsigned_abs() as u64 / b.unsigned_abs() as u64);
            let rounds_down = matches!(op, FloorDivide | FloorRemainder) && magnitude * b.abs() != a.abs();
            let quotient = if a ^ b < 0 { -magnitude - i128::from(rounds_down) } else { magnitude };
            if matches!(op, FloorDivide | TruncatingDivide) { quotient } else { a - quotient * b }
        }
    }
}

/// The kernel has one input. The scalar is the operator's first operand if it `leads`, and else its second.
pub fn kernel(op: BinaryOp, datatype: Datatype, scalar: Scalar, leads: bool) -> Option<Kernel> {
    let value = match scalar.integer() {
        Some(value) if datatype.category() == Category::Integer => Element(value.to_ne_bytes()),
        _ => scalar.wrapping_element(datatype.widest()),
    };
    // Past 2^53 every fp64 is even, which would lose the sign of a power.
    let is_odd_power = op == BinaryOp::Pow && !leads && scalar.integer().is_some_and(|value| value & 1 == 1);
    let setting = Element::from_bytes([op as u8, datatype as u8, leads.into(), is_odd_power.into()]);
    Some(Kernel(KernelFacts {
        function: run,
        params: [value, setting],
        arguments: Arguments::AsGiven,
        num_inputs: 1,
        cost: 32,
        takes_rows: false,
        ..*binary(op, datatype)?
    }))
}

unsafe fn run(run: &Run, [value, setting]: &Params) {
    let [op, datatype, leads, is_odd_power, ..] = setting.0;
    let (op, datatype) = BinaryOp::from_repr(op.into())
        .zip(Datatype::from_repr(datatype.into()))
        .expect("`kernel` wrote the setting");
    let (wide, result, leads) = (datatype.widest(), op.result_datatype(datatype), leads != 0);
    let select = |op| binary(op, wide).expect("the widest datatype has its category's operators");
    let mut buffers = [[0u64; 2 * BLOCK]; 2];
    let [x, y] = buffers.each_mut().map(|buffer| buffer.as_mut_ptr().cast::<u8>());
    for start in (0..run.len).step_by(BLOCK) {
        let len = BLOCK.min(run.len - start);
        // SAFETY: the block lies within the run, and each buffer holds it in any datatype.
        unsafe {
            cast(datatype, wide).run(&run.part(start, len, datatype.size(), x));
            if wide.category() == Category::Integer {
                for index in 0..len {
                    let (bits, scalar) = (*x.cast::<u64>().add(index), i128::from_ne_bytes(value.0));
                    let element = if wide.is_unsigned() { bits.into() } else { bits.cast_signed().into() };
                    let (a, b) = if leads { (scalar, element) } else { (element, scalar) };
                    *y.cast::<u64>().add(index) = on_integers(op, a, b) as u64;
                }
            } else {
                let mut inputs = [x.cast_const(); _];
                inputs[usize::from(!leads)] = value.as_ptr();
                select(op).run(&Run { repeated: 1 << u8::from(!leads), ..Run::new(len, y, inputs) });
                if is_odd_power != 0 && wide == Datatype::Fp64 {
                    select(BinaryOp::Copysign).run(&Run::new(len, y, [y, x, x]));
                }
            }
            let output = run.output.add(start * result.size());
            cast(op.result_datatype(wide), result).run(&Run::new(len, output, [y; _]));
        }
    }
}
