//! Dims and bounds that are worked out at each reshape, from other dims and from the caller's integers.

use std::fmt;
use std::ops::Range;

use crate::abi::BinaryOp;
use crate::abi::TC_DIM_OF_AXIS;
use crate::datatype::{Datatype, Scalar};
use crate::error::{Result, invalid, unsupported};
use crate::fallible::{OutOfMemory, try_collect};
use crate::graph::model::{Graph, Id, Origin, Role, Title, Value, widened};
use crate::graph::op::Op;
use crate::graph::text::{Label, Name};
use crate::shape::{MAX_DIMS, Shape, resolve_axis};

pub const MAX_EXPRESSIONS: usize = 1 << 21;

const AXES: Range<i64> = TC_DIM_OF_AXIS - MAX_DIMS as i64..TC_DIM_OF_AXIS + MAX_DIMS as i64;

/// Each expression has 2^32 of these numbers, of which one is its code.
const CODES: Range<i64> = TC_DIM_OF_AXIS + (1 << 32)..TC_DIM_OF_AXIS + ((1 + MAX_EXPRESSIONS as i64) << 32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Term {
    Number(i64),
    /// A dim of the value that lends its shape.
    Axis(i64),
    Expression(u32),
}

impl Term {
    /// What the caller means by `code`, in a graph with so many expressions.
    pub fn decode(code: i64, num_expressions: usize) -> Result<Self> {
        if AXES.contains(&code) {
            return Ok(Self::Axis(code - TC_DIM_OF_AXIS));
        }
        // Half of a sum of two codes lies among them.
        if !CODES.contains(&code) && !CODES.contains(&(code / 2)) {
            return Ok(Self::Number(code));
        }
        match ((code - CODES.start) >> 32) as u32 {
            number if !CODES.contains(&code) || code != Expression::code(number as usize) => Err(invalid!(
                "{code} comes from arithmetic on the code of a dim, which is no number: use tc_define_dim"
            )),
            number if (number as usize) < num_expressions => Ok(Self::Expression(number)),
            number => {
                Err(invalid!("dim expression {number} is not of this graph, which has {num_expressions}"))
            }
        }
    }

    pub fn expression(self) -> Option<u32> {
        if let Self::Expression(number) = self { Some(number) } else { None }
    }

    /// `results` has those of the expressions.
    #[inline]
    pub fn evaluate(self, like: &Shape, results: &[i64]) -> Result<i64> {
        Ok(match self {
            Self::Number(number) => number,
            Self::Axis(axis) => like.dims()[resolve_axis(axis, like.rank())?],
            Self::Expression(number) => results[number as usize],
        })
    }
}

/// Refuses a code where only a number can stand. That may be any number, such as a hash's multiplier, so only
/// what lies near a code of this graph counts as arithmetic on one.
pub fn check_no_code(given: Scalar, role: &str, num_expressions: usize) -> Result<()> {
    let code = match given {
        Scalar::Int(code) => code,
        Scalar::Float(code) => code as i64,
        // The top two bits alone are a mask.
        Scalar::Uint(code) if !AXES.contains(&(code as i64)) => code as i64,
        _ => return Ok(()),
    };
    let number = |code: i64| CODES.contains(&code).then(|| ((code - CODES.start) >> 32) as usize);
    let is_near = |code| number(code).is_some_and(|number| number < num_expressions);
    if AXES.contains(&code)
        || is_near(code)
        || is_near(code / 2)
        || number(code).map(Expression::code) == Some(code)
    {
        return Err(invalid!(
            "{role} is {given}, the code of a dim, but must be a number: only a view's dims and bounds take codes"
        ));
    }
    Ok(())
}

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Axis(axis) => write!(formatter, "dim {axis}"),
            Self::Expression(number) => write!(formatter, "e{number}"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Expression {
    /// One that the caller sets.
    Integer(i64),
    /// `like` is there if an operand is an axis.
    Binary { op: BinaryOp, operands: [Term; 2], like: Option<Id> },
}

/// The operator's result, which is `None` where it has none in 64 bits.
fn arithmetic(op: BinaryOp) -> Option<fn(i64, i64) -> Option<i64>> {
    fn rounds_up(a: i64, b: i64) -> bool {
        a.wrapping_rem(b) != 0 && (a < 0) != (b < 0)
    }
    Some(match op {
        BinaryOp::Add => i64::checked_add,
        BinaryOp::Subtract => i64::checked_sub,
        BinaryOp::Multiply => i64::checked_mul,
        BinaryOp::Minimum => |a, b| Some(a.min(b)),
        BinaryOp::Maximum => |a, b| Some(a.max(b)),
        BinaryOp::FloorDivide => |a, b| Some(a.checked_div(b)? - i64::from(rounds_up(a, b))),
        BinaryOp::FloorRemainder => {
            |a, b| (b != 0).then(|| a.wrapping_rem(b) + if rounds_up(a, b) { b } else { 0 })
        }
        _ => return None,
    })
}

impl Expression {
    pub fn code(number: usize) -> i64 {
        // The low bits are far from both ends of their range and not linear in the number, so that
        // arithmetic on codes gives no other code.
        let scattered = (number as u32 + 1).wrapping_pow(3).wrapping_mul(0x9e37_79b9);
        CODES.start + ((number as i64) << 32) + (1 << 30) + i64::from(scattered >> 1)
    }

    #[cold]
    pub fn label(number: u32) -> Label<'static> {
        Label { prefix: "", noun: "dim expression", number, name: &[] }
    }

    pub fn check_op(op: BinaryOp) -> Result<()> {
        arithmetic(op).map(drop).ok_or_else(|| unsupported!("a dim takes add, subtract, multiply, minimum, maximum, floor_divide or floor_remainder, not {op}"))
    }

    pub fn like(&self) -> Option<Id> {
        if let Self::Binary { like, .. } = *self { like } else { None }
    }

    pub fn operands(&self) -> &[Term] {
        if let Self::Binary { operands, .. } = self { operands } else { &[] }
    }

    pub fn evaluate(&self, number: u32, like: &Shape, results: &[i64]) -> Result<i64> {
        let (op, [a, b]) = match *self {
            Self::Integer(value) => return Ok(value),
            Self::Binary { op, operands, .. } => (op, operands),
        };
        let evaluate =
            |term: Term| term.evaluate(like, results).map_err(|error| error.within(Self::label(number)));
        let (a, b) = (evaluate(a)?, evaluate(b)?);
        arithmetic(op).and_then(|apply| apply(a, b)).ok_or_else(|| {
            invalid!("dim expression {number} has no result in 64 bits: it is the {op} of {a} and {b}")
        })
    }
}

/// The definition with a value and a node for each expression, after its own, and with those values among
/// the inputs of the views that use them. They are then ordered, dropped and revisited as any others.
pub fn with_expressions(definition: &Graph) -> Result<Graph, OutOfMemory> {
    let mut graph = definition.without_nodes()?;
    let first = graph.next_id();
    let inputs_with = |inputs: &[Id], terms: &[Term]| {
        let used = terms.iter().filter_map(|term| Some(first + term.expression()?));
        try_collect(inputs.iter().copied().chain(used))
    };
    for node in &definition.nodes {
        let terms = if let Op::View(_, terms) = &node.op { &definition.terms[widened(terms)] } else { &[] };
        let inputs = inputs_with(definition.inputs(node), terms)?;
        graph.push_node(node.op.clone(), node.title.clone(), &inputs, definition.outputs(node))?;
    }
    for (expression, number) in definition.expressions.iter().zip(0..) {
        let value = Value::new(Datatype::Int64, Role::Internal, Origin::Expression(number), Name::default());
        let output = graph.push_value(value)?;
        let inputs = inputs_with(expression.like().as_slice(), expression.operands())?;
        let title = Title { kind: "", number, name: Name::default() };
        graph.push_node(Op::Expression(number), title, &inputs, &[output])?;
    }
    Ok(graph)
}
