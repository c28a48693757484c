//! Finds the kernel for an operator and a datatype, in tables that are built at compile time.

use strum::VariantArray;

use super::simd::{Compiled, Routine};
use super::{Isa, Kernel, Params, Run, isa};
use crate::datatype::{Datatype, Element};
use crate::operator::{BinaryOp, UnaryOp};

/// An elementwise loop for each instruction set.
pub(super) type Code = Compiled<Run, Params>;

pub(super) const fn code<R: Routine<Data = Run, Params = Params, Output = ()>>() -> Code {
    Code::new::<R>()
}

/// A table with a row for each of `$rows` and a column for each plain datatype.
macro_rules! table {
    ($rows:expr, $entry:expr) => {{
        let mut table = [[$entry($rows[0], Datatype::Bool); Datatype::PLAIN.len()]; $rows.len()];
        let mut index = 0;
        while index < $rows.len() * Datatype::PLAIN.len() {
            let (row, column) =
                ($rows[index / Datatype::PLAIN.len()], Datatype::PLAIN[index % Datatype::PLAIN.len()]);
            table[row as usize - 1][column as usize - 1] = $entry(row, column);
            index += 1;
        }
        table
    }};
}

type Row<T> = [T; Datatype::PLAIN.len()];

static CASTS: Row<Row<Code>> = table!(Datatype::PLAIN, super::cast::cast);
static BINARY: [Row<Option<[Code; 2]>>; BinaryOp::VARIANTS.len()] =
    table!(BinaryOp::VARIANTS, super::arithmetic::binary);

/// The kernels of one instruction set, which must be available for them to run.
impl Isa {
    #[inline]
    pub fn unary(self, op: UnaryOp, datatype: Datatype, _params: Params) -> Option<Kernel> {
        (op == UnaryOp::Convert).then(|| self.cast(datatype, datatype))
    }

    #[inline]
    pub fn binary(self, op: BinaryOp, datatype: Datatype) -> Option<Kernel> {
        let function = BINARY[op as usize - 1].get(datatype as usize - 1)?.as_ref()?[0].get(self);
        Some(Kernel {
            function,
            params: Params::default(),
            input: datatype,
            output: datatype,
            num_inputs: 2,
            cost: 1,
        })
    }

    #[inline]
    pub fn binary_scalar(self, op: BinaryOp, datatype: Datatype, scalar: Element) -> Option<Kernel> {
        let function = BINARY[op as usize - 1].get(datatype as usize - 1)?.as_ref()?[1].get(self);
        Some(Kernel {
            function,
            params: [scalar; 2],
            input: datatype,
            output: datatype,
            num_inputs: 1,
            cost: 1,
        })
    }

    #[inline]
    pub fn cast(self, from: Datatype, to: Datatype) -> Kernel {
        let function = CASTS[from as usize - 1][to as usize - 1].get(self);
        Kernel { function, params: Params::default(), input: from, output: to, num_inputs: 1, cost: 1 }
    }
}

/// The kernel for `op` on operands of `datatype`, or `None` if the pair has no meaning. `params`
/// are in `datatype.arithmetic()`. `Convert` copies.
#[inline]
pub fn unary(op: UnaryOp, datatype: Datatype, params: Params) -> Option<Kernel> {
    isa().unary(op, datatype, params)
}

/// The kernel for `op` on two operands of `datatype`, or `None` if the pair has no meaning.
#[inline]
pub fn binary(op: BinaryOp, datatype: Datatype) -> Option<Kernel> {
    isa().binary(op, datatype)
}

/// As [`binary`], with one input: the second operand is `scalar`, in `datatype.arithmetic()`.
#[inline]
pub fn binary_scalar(op: BinaryOp, datatype: Datatype, scalar: Element) -> Option<Kernel> {
    isa().binary_scalar(op, datatype, scalar)
}

/// The conversion between two datatypes that are not quantized. Equal ones are copied bit for bit.
#[inline]
pub fn cast(from: Datatype, to: Datatype) -> Kernel {
    isa().cast(from, to)
}
