//! A row for each type of operator: what it takes, and the family that selects it.

use std::ops::RangeInclusive;

use super::attention::Attention;
use super::attributes::check_count;
use super::index::Indexed;
use super::norm::Norm;
use super::pad::Pad;
use super::quantize::Quantization;
use super::range::Range;
use super::reduce::Reduce;
use super::scan::Scan;
use super::softmax::Softmax;
use super::top_k::TopK;
use super::{Attributes, Concatenate, Elementwise, Flag, Operator, OperatorType, Signature};
use crate::abi::{BinaryOp, ReduceOp, UnaryOp};
use crate::error::{Error, Result, flag_names, invalid};
use crate::shape::MAX_DIMS;

/// The most inputs of any operator but concatenate: index_put's, with indices for every dim.
pub const MAX_FIXED_INPUTS: usize = 2 + MAX_DIMS;
pub const MAX_OUTPUTS: usize = 3;
/// Those of a constant pad on every axis.
pub const MAX_PARAMS: usize = 2 * MAX_DIMS + 1;
const MAX_CONCATENATED: usize = 1 << 23;

type Select = fn(&Attributes, &mut Signature) -> Result<Operator>;

/// The family checks what depends on `op`.
struct Row {
    select: Select,
    inputs: RangeInclusive<usize>,
    /// Whether the inputs past the least number may be absent.
    has_optional_inputs: bool,
    /// If not, the inputs lend only their shapes.
    reads_inputs: bool,
    outputs: usize,
    /// One of so many first outputs must be present.
    main_outputs: usize,
    has_op: bool,
    /// What messages call it, where that depends on `op`.
    name_of_op: fn(u32) -> Option<&'static str>,
    axes: RangeInclusive<usize>,
    params: RangeInclusive<usize>,
    flags: u32,
}

/// With one output, and no op, params or flags.
const fn row(select: Select, inputs: RangeInclusive<usize>, axes: RangeInclusive<usize>) -> Row {
    let (has_optional_inputs, reads_inputs, has_op, params) = (false, true, false, 0..=0);
    Row {
        select,
        inputs,
        has_optional_inputs,
        reads_inputs,
        outputs: 1,
        main_outputs: 1,
        has_op,
        name_of_op: |_| None,
        axes,
        params,
        flags: 0,
    }
}

impl OperatorType {
    #[rustfmt::skip]
    fn row(self) -> &'static Row {
        use OperatorType as Type;
        const INDEXED: u32 = Flag::NegativeIndices as u32;
        const PUT: u32 = INDEXED | Flag::Accumulate as u32;
        const ANY: RangeInclusive<usize> = 0..=MAX_PARAMS;
        const NORM: Row = Row { has_optional_inputs: true, params: 1..=1, ..row(Norm::operator, 1..=2, 1..=MAX_DIMS) };
        const AFFINE: Row = Row { has_optional_inputs: true, ..row(Quantization::operator, 2..=3, 0..=0) };
        match self {
            Type::Unary => &const { Row { has_op: true, name_of_op: |op| UnaryOp::from_repr(op).map(Into::into), params: ANY, ..row(Elementwise::operator, 1..=1, 0..=0) } },
            Type::Binary => &const { Row { has_op: true, name_of_op: |op| BinaryOp::from_repr(op).map(Into::into), params: ANY, ..row(Elementwise::operator, 1..=2, 0..=0) } },
            Type::AddScaled => &const { Row { params: 1..=1, ..row(Elementwise::operator, 2..=2, 0..=0) } },
            Type::Where => &const { row(Elementwise::operator, 3..=3, 0..=0) },
            Type::FullLike => &const { Row { reads_inputs: false, params: 1..=1, ..row(Elementwise::operator, 1..=1, 0..=0) } },
            Type::RangeLike => &const { Row { reads_inputs: false, params: 2..=2, ..row(Range::operator, 1..=1, 1..=1) } },
            Type::Reduce => &const { Row { has_op: true, name_of_op: |op| ReduceOp::from_repr(op).map(Into::into), params: ANY, flags: Flag::KeepDims as u32, ..row(Reduce::operator, 1..=1, 0..=MAX_DIMS) } },
            Type::CumulativeSum => &const { row(Scan::operator, 1..=1, 1..=1) },
            Type::Softmax | Type::LogSoftmax => &const { row(Softmax::operator, 1..=1, 1..=1) },
            Type::LayerNorm => &const { Row { inputs: 1..=3, outputs: 3, ..NORM } },
            Type::RmsNorm => &NORM,
            Type::TopK => &const { Row { outputs: 2, main_outputs: 2, params: 0..=1, flags: Flag::Smallest as u32, ..row(TopK::operator, 1..=1, 1..=1) } },
            Type::Index => &const { Row { flags: INDEXED, ..row(Indexed::operator, 2..=1 + MAX_DIMS, 1..=1) } },
            Type::IndexPut => &const { Row { flags: PUT, ..row(Indexed::operator, 3..=MAX_FIXED_INPUTS, 1..=1) } },
            Type::Gather => &const { Row { flags: INDEXED, ..row(Indexed::operator, 2..=2, 1..=1) } },
            Type::Scatter => &const { Row { flags: PUT, ..row(Indexed::operator, 3..=3, 1..=1) } },
            Type::Concatenate => &const { row(Concatenate::operator, 1..=MAX_CONCATENATED, 1..=1) },
            Type::Pad => &const { Row { has_op: true, params: ANY, ..row(Pad::operator, 1..=1, 0..=MAX_DIMS) } },
            Type::Quantize => &const { Row { params: 0..=2, flags: Flag::ReciprocalScale as u32, ..AFFINE } },
            Type::Dequantize => &AFFINE,
            Type::Attention => &const { Row { has_optional_inputs: true, params: 0..=3, flags: Flag::Causal as u32, ..row(Attention::operator, 3..=11, 0..=0) } },
        }
    }

    /// Whether it reads its inputs' elements. Inputs that lend only their shapes need no memory.
    pub fn reads_inputs(self) -> bool {
        self.row().reads_inputs
    }

    /// Callers check this before they look at any operand.
    #[inline(always)]
    pub fn check_num_operands(self, num_inputs: usize, num_outputs: usize) -> Result<()> {
        let row = self.row();
        if *row.inputs.end() > MAX_FIXED_INPUTS {
            Error::check_limit("inputs", num_inputs, *row.inputs.end())?;
        }
        check_count(self, "inputs", num_inputs, row.inputs.clone())?;
        check_count(self, "outputs", num_outputs, 1..=row.outputs)
    }
}

impl Attributes<'_> {
    /// Such as "add" or "softmax".
    pub fn name(&self) -> &'static str {
        (self.kind.row().name_of_op)(self.op).unwrap_or(self.kind.into())
    }
}

impl Operator {
    /// Checks the attributes and the datatypes of operands that have passed `check_num_operands`. It gives `signature` the datatypes
    /// of the outputs that are to be inferred.
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let (&Attributes { kind, op, axes, params, flags }, inputs) = (attributes, signature.inputs);
        let row = kind.row();
        check_count(kind, "axes", axes.len(), row.axes.clone())?;
        check_count(kind, "params", params.len(), row.params.clone())?;
        if op != 0 && !row.has_op {
            return Err(invalid!("the field `op` is {op}, but must be 0 for {kind}"));
        }
        if flags & !row.flags != 0 {
            return Err(invalid!(
                "the field `flags` has {}, which {kind} does not take",
                flag_names(flags & !row.flags)
            ));
        }
        let num_needed = if row.has_optional_inputs { *row.inputs.start() } else { inputs.len() };
        if let Some(position) = inputs.first_absent().filter(|&position| position < num_needed) {
            return Err(invalid!("{kind} needs inputs[{position}], which is absent"));
        }
        if !signature.has_output(0) && !(1..row.main_outputs).any(|position| signature.has_output(position)) {
            return Err(invalid!("{kind} needs outputs[0], which is absent"));
        }
        (row.select)(attributes, signature)
    }
}
