//! Operators on the bits of integers, and on bools, where any byte but 0 is one true bit.

use super::comparison;
use super::entry::{BinaryEntry, Entry, moving, with_integer};
use super::integer::{self, Integer};
use super::scalar_loop::formulas;
use crate::abi::{BinaryOp, UnaryOp};
use crate::datatype::Datatype;
use crate::kernels::number::Bool;

formulas! {
    tiny: true;
    Not<T: Integer>(x: T) -> T { !x }
    And<T: Integer>(x: T, y) -> T { x & y }
    Or<T: Integer>(x: T, y) -> T { x | y }
    Xor<T: Integer>(x: T, y) -> T { x ^ y }
    ShiftLeft<T: Integer>(x: T, count) -> T { x.shift_left(count) }
    ShiftRight<T: Integer>(x: T, count) -> T { x.shift_right(count) }
}

const fn of_integers<T: Integer>(op: BinaryOp) -> Option<BinaryEntry> {
    let cost = moving::<T>();
    Some(match op {
        BinaryOp::BitwiseAnd => BinaryEntry::formula::<And, T::Unsigned>(cost),
        BinaryOp::BitwiseOr => BinaryEntry::formula::<Or, T::Unsigned>(cost),
        BinaryOp::BitwiseXor => BinaryEntry::formula::<Xor, T::Unsigned>(cost),
        BinaryOp::ShiftLeft => BinaryEntry::formula::<ShiftLeft, T::Unsigned>(cost),
        BinaryOp::ShiftRight => BinaryEntry::formula::<ShiftRight, T>(cost),
        _ => return None,
    })
}

pub const fn unary(op: UnaryOp, datatype: Datatype) -> Option<Entry> {
    match (op, datatype) {
        (UnaryOp::BitwiseNot, Datatype::Bool) => comparison::unary(UnaryOp::LogicalNot, datatype),
        (UnaryOp::BitwiseNot, _) => {
            with_integer!(datatype, T => Some(Entry::formula::<Not, <T as Integer>::Unsigned>(moving::<T>())))
        }
        _ => None,
    }
}

pub const fn binary(op: BinaryOp, datatype: Datatype) -> Option<BinaryEntry> {
    use BinaryOp as Op;
    match (op, datatype) {
        (Op::BitwiseAnd | Op::LogicalAnd, Datatype::Bool) => {
            Some(BinaryEntry::formula::<integer::And, Bool>(1))
        }
        (Op::BitwiseOr | Op::LogicalOr, Datatype::Bool) => Some(BinaryEntry::formula::<integer::Or, Bool>(1)),
        (Op::BitwiseXor | Op::LogicalXor, Datatype::Bool) => comparison::binary(Op::NotEqual, datatype),
        _ => with_integer!(datatype, T => of_integers::<T>(op)),
    }
}
