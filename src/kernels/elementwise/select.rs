//! Finds the kernel for an operator and a datatype, in tables that are built at compile time.

use strum::VariantArray;

use super::entry::{BinaryEntry, Entry, Power, with_float, with_integer, with_listed};
use super::{bitwise, cast as casts, choice, comparison, complex, division, float, integer, precise};
use crate::abi::{BinaryOp, UnaryOp};
use crate::datatype::{Category, Datatype, Element};
use crate::kernels::{Isa, Kernel, KernelFacts, Params, isa};

/// Calls the function `$name` of the module for `$datatype`, with that datatype's Rust type.
macro_rules! by_datatype {
    ($name:ident($op:expr), $datatype:expr, bool => $bool:expr) => {
        match $datatype.category() {
            Category::Bool => $bool,
            Category::Integer => with_integer!($datatype, T => integer::$name::<T>($op)),
            Category::Float => with_float!($datatype, T => float::$name::<T>($op)),
            Category::Complex => {
                with_listed!($datatype, T, complex::$name::<T>($op); Complex64 f32, Complex128 f64)
            }
        }
    };
}

/// The first of the options that has a value.
macro_rules! first_of {
    ($only:expr) => { $only };
    ($first:expr, $($others:expr),+) => {
        match $first {
            None => first_of!($($others),+),
            found => found,
        }
    };
}

const NUM_DATATYPES: usize = Datatype::PLAIN.len();

/// A table with a row for each value of an enum that counts from 1, and a column for each datatype.
macro_rules! table {
    ($name:ident: $Entry:ty = $rows:expr, |$row:ident, $column:ident| $entry:expr) => {
        static $name: [[Option<$Entry>; NUM_DATATYPES]; $rows.len()] = {
            let mut table = [[None; NUM_DATATYPES]; $rows.len()];
            let mut index = 0;
            while index < $rows.len() * NUM_DATATYPES {
                let ($row, $column) = ($rows[index / NUM_DATATYPES], Datatype::PLAIN[index % NUM_DATATYPES]);
                table[$row as usize - 1][$column as usize - 1] = $entry;
                index += 1;
            }
            table
        };
    };
}

table!(CASTS: Entry = Datatype::PLAIN, |from, to| Some(casts::cast(from, to)));
table!(UNARY: Entry = UnaryOp::VARIANTS, |op, datatype| match op {
    UnaryOp::Convert => Some(casts::bit_copy(datatype.size())),
    _ => first_of!(
        by_datatype!(unary(op), datatype, bool => integer::bool_unary(op)),
        bitwise::unary(op, datatype),
        comparison::unary(op, datatype),
        precise::unary(op, datatype)
    ),
});
table!(BINARY: BinaryEntry = BinaryOp::VARIANTS, |op, datatype| first_of!(
    by_datatype!(binary(op), datatype, bool => integer::bool_binary(op)),
    bitwise::binary(op, datatype),
    comparison::binary(op, datatype),
    division::binary(op, datatype),
    precise::binary(op, datatype)
));
table!(POWERS: Entry = Power::VARIANTS, |power, datatype|
    by_datatype!(special_power(power), datatype, bool => None));

#[inline(always)]
fn find<T>(table: &[[Option<T>; NUM_DATATYPES]], row: usize, datatype: Datatype) -> Option<&T> {
    table.get(row - 1)?.get(datatype as usize - 1)?.as_ref()
}

#[inline(always)]
fn with_setting(first: Element, entry: &Entry) -> Params {
    [first, Element((u128::from(entry.setting) * (u128::MAX / 0xffff)).to_ne_bytes())]
}

/// A quicker loop for raising to `exponent`, if there is one. PyTorch singles out the same powers.
fn special_power(datatype: Datatype, exponent: Element) -> Option<&'static Entry> {
    let mut parts = [0.0f64; 2];
    let kernel = Isa::Portable.cast(datatype.arithmetic(), Datatype::Complex128);
    let (output, inputs) = (parts.as_mut_ptr().cast(), [exponent.as_ptr(); crate::kernels::MAX_INPUTS]);
    // SAFETY: one element is read, and one complex128 is written.
    unsafe { kernel.run(&crate::kernels::Run::new(1, output, inputs)) };
    let unary = |op: UnaryOp| find(&UNARY, op as usize, datatype);
    let power = |power: Power| find(&POWERS, power as usize, datatype);
    match parts {
        [-2.0, 0.0] => power(Power::InverseSquare),
        [-1.0, 0.0] => unary(UnaryOp::Reciprocal),
        [-0.5, 0.0] => unary(UnaryOp::ReciprocalSquareRoot),
        [0.0, 0.0] => power(Power::Zero),
        [0.5, 0.0] => unary(UnaryOp::SquareRoot),
        [1.0, 0.0] => unary(UnaryOp::Convert),
        [2.0, 0.0] => unary(UnaryOp::Square),
        [3.0, 0.0] => power(Power::Cube),
        _ => None,
    }
}

/// The kernels of one instruction set, which must be available for them to run.
impl Isa {
    #[inline(always)]
    fn kernel(self, entry: &Entry, datatype: Datatype, num_inputs: u8, params: Params) -> Kernel {
        let function = entry.code.get(self);
        Kernel(KernelFacts {
            function,
            params,
            arguments: entry.arguments,
            inputs: [datatype; _],
            output: datatype,
            num_inputs,
            cost: entry.cost,
            takes_rows: entry.takes_rows,
        })
    }

    #[inline]
    pub fn unary(self, op: UnaryOp, datatype: Datatype, params: Params) -> Option<Kernel> {
        let entry = find(&UNARY, op as usize, datatype)?;
        let params = if op.num_params() == 0 { with_setting(Element::default(), entry) } else { params };
        Some(Kernel(KernelFacts {
            output: op.result_datatype(datatype),
            ..*self.kernel(entry, datatype, 1, params)
        }))
    }

    #[inline(always)]
    pub fn binary(self, op: BinaryOp, datatype: Datatype) -> Option<Kernel> {
        let entry = &find(&BINARY, op as usize, datatype)?.tensors;
        let params = with_setting(Element::default(), entry);
        Some(Kernel(KernelFacts {
            output: op.result_datatype(datatype),
            ..*self.kernel(entry, datatype, 2, params)
        }))
    }

    #[inline(always)]
    pub fn binary_scalar(self, op: BinaryOp, datatype: Datatype, mut scalar: Element) -> Option<Kernel> {
        let forms = find(&BINARY, op as usize, datatype)?;
        let mut entry = forms.scalar.unwrap_or(forms.tensors.with_param());
        if op == BinaryOp::Pow {
            entry = special_power(datatype, scalar).copied().unwrap_or(entry);
        } else if op == BinaryOp::Copysign && datatype.is_half() {
            // The loop works on a half's bits, and the sign of an fp32 is in its upper half.
            scalar = Element::from_bytes([scalar.0[2], scalar.0[3]]);
        }
        let params = with_setting(scalar, &entry);
        Some(Kernel(KernelFacts {
            output: op.result_datatype(datatype),
            ..*self.kernel(&entry, datatype, 1, params)
        }))
    }

    #[inline]
    pub fn choice(self, datatype: Datatype) -> Kernel {
        let kernel = self.kernel(&choice::choose(datatype.size()), datatype, 3, Params::default());
        Kernel(KernelFacts { inputs: [Datatype::Bool, datatype, datatype], ..*kernel })
    }

    #[inline]
    pub fn cast(self, from: Datatype, to: Datatype) -> Kernel {
        let entry = find(&CASTS, from as usize, to).expect("no tensor has a quantized datatype");
        Kernel(KernelFacts { output: to, ..*self.kernel(entry, from, 1, Params::default()) })
    }
}

/// The kernel for `op` on operands of `datatype`, or `None` if the pair has no meaning. `params`
/// are in `datatype.arithmetic()`. `Convert` copies.
#[inline]
pub fn unary(op: UnaryOp, datatype: Datatype, params: Params) -> Option<Kernel> {
    isa().unary(op, datatype, params)
}

/// The kernel for `op` on two operands of `datatype`, or `None` if the pair has no meaning.
#[inline(always)]
pub fn binary(op: BinaryOp, datatype: Datatype) -> Option<Kernel> {
    isa().binary(op, datatype)
}

/// As [`binary`], with one input: the second operand is `scalar`, in `op.scalar_datatype(datatype)`.
#[inline(always)]
pub fn binary_scalar(op: BinaryOp, datatype: Datatype, scalar: Element) -> Option<Kernel> {
    isa().binary_scalar(op, datatype, scalar)
}

/// The kernel of `where`: a bool, and the two elements of `datatype` between which it chooses.
#[inline]
pub fn choose(datatype: Datatype) -> Kernel {
    isa().choice(datatype)
}

/// The conversion between two datatypes that are not quantized. Equal ones are copied bit for bit.
#[inline]
pub fn cast(from: Datatype, to: Datatype) -> Kernel {
    isa().cast(from, to)
}

/// `memcpy` without the C library's slow cases.
///
/// # Safety
/// Both pointers are valid for `len` bytes, and are equal or do not overlap.
#[inline]
pub unsafe fn copy_bytes(output: *mut u8, input: *const u8, len: usize) {
    let run = crate::kernels::Run::new(len, output, [input; _]);
    // SAFETY: the caller's promise.
    unsafe { cast(Datatype::Uint8, Datatype::Uint8).run(&run) }
}
