//! Values and nodes: the form that both a definition and a runtime's program have.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::custom::CustomTraits;
use super::error::{GraphError, Result};
use super::text::{Excerpt, Label, Name};
use crate::datatype::{Datatype, Element};
use crate::error::Error;
use crate::fallible::{Arc, OutOfMemory, TryGrow};
use crate::kernels::Kernel;
use crate::operator::{BinaryOp, UnaryOp};
use crate::shape::{Layout, MAX_DIMS};
use crate::storage::Pin;

/// A value's position in its graph.
pub type Id = u32;

/// Added to a caller's id, it names the value's quantization params.
pub const PARAMS_BIT: u32 = 1 << 31;

/// Added to an axis, it stands for that dim of another value. No slice needs it as a plain bound.
pub const DIM_OF_AXIS: i64 = -(1 << 62);

pub type Dims = ArrayVec<i64, MAX_DIMS>;

/// The axis that a dim of a reshape or an expand, or a bound of a slice, refers to, if any.
pub fn referred_axis(dim: i64) -> Option<i64> {
    let limit = MAX_DIMS as i64;
    (DIM_OF_AXIS - limit..DIM_OF_AXIS + limit).contains(&dim).then(|| dim - DIM_OF_AXIS)
}

pub struct Constant {
    pub layout: Layout,
    pub pin: Pin,
}

#[derive(Clone)]
pub enum Role {
    Internal,
    /// With its position among the external values.
    Input(u32),
    Output(u32),
    Constant(Arc<Constant>),
}

impl Role {
    pub fn external(&self) -> Option<usize> {
        match *self {
            Self::Input(position) | Self::Output(position) => Some(position as usize),
            _ => None,
        }
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::Internal => "internal",
            Self::Input(_) => "an external input",
            Self::Output(_) => "an external output",
            Self::Constant(_) => "a constant",
        }
    }
}

/// What a value is to the caller, who did not define them all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A value that the caller defined, or a copy of one.
    Value(Id),
    Params(Id),
    /// Of the node with this number.
    Scratch(u32),
}

#[derive(Clone)]
pub struct Value {
    pub datatype: Datatype,
    pub role: Role,
    pub origin: Origin,
    pub name: Name,
    pub num_nonbatch_dims: usize,
    /// In a program, the value that holds a quantized one's params.
    pub params: Option<Id>,
    /// In a program, the external output to which this value is copied, unless it lies there already.
    pub exported_to: Option<Id>,
    /// The node's position in the same graph.
    pub producer: Option<u32>,
}

impl Value {
    pub fn new(datatype: Datatype, role: Role, origin: Origin, name: Name) -> Self {
        Self {
            datatype,
            role,
            origin,
            name,
            num_nonbatch_dims: 0,
            params: None,
            exported_to: None,
            producer: None,
        }
    }

    #[cold]
    pub fn label(&self) -> Label {
        let (prefix, noun, number) = match self.origin {
            Origin::Value(id) => ("", "value", id),
            Origin::Params(id) => ("the params of", "value", id),
            Origin::Scratch(number) => ("the scratch of", "node", number),
        };
        Label { prefix, noun, number, name: Excerpt::new(self.name.bytes()) }
    }
}

/// The output shares the bytes of the first input, where that can be done.
#[derive(Clone)]
pub enum View {
    /// The second input lends its dims, as it does to `Expand` and `Slice`.
    Reshape(Dims),
    Expand(Dims),
    Permute(Dims),
    Slice {
        axis: i64,
        start: i64,
        end: i64,
        step: i64,
    },
    /// For a custom node that takes no strides.
    Contiguous,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Unary(UnaryOp),
    /// If its kernel has one input, the second operand is that kernel's first param.
    Binary(BinaryOp),
}

impl Operator {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.into(),
            Self::Binary(op) => op.into(),
        }
    }
}

#[derive(Clone)]
pub enum Op {
    Elementwise(Operator, Kernel),
    Quantize,
    Dequantize,
    View(View),
    Concatenate {
        axis: i64,
    },
    FullLike(Element),
    /// In a program, the last output is the scratch.
    Custom {
        index: usize,
        traits: CustomTraits,
    },
    /// Copies to the caller's buffer.
    Export,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    /// Positions in `Graph::operands`.
    pub inputs: Range<u32>,
    pub outputs: Range<u32>,
    pub title: Title,
}

/// What the caller knows a node by.
#[derive(Clone)]
pub struct Title {
    pub kind: &'static str,
    /// Counted in the order of definition.
    pub number: u32,
    pub name: Name,
}

impl Title {
    #[cold]
    pub fn label(&self) -> Label {
        Label { prefix: self.kind, noun: "node", number: self.number, name: Excerpt::new(self.name.bytes()) }
    }

    #[cold]
    pub fn blame(&self, error: Error) -> GraphError {
        GraphError::At(self.label(), error)
    }
}

#[derive(Default)]
pub struct Graph {
    pub values: Vec<Value>,
    pub nodes: Vec<Node>,
    pub operands: Vec<Id>,
    pub num_externals: u32,
}

impl Graph {
    #[inline]
    pub fn value(&self, id: Id) -> &Value {
        &self.values[id as usize]
    }

    #[inline]
    pub fn inputs(&self, node: &Node) -> &[Id] {
        &self.operands[node.inputs.start as usize..node.inputs.end as usize]
    }

    /// The inputs whose elements are read. The others, which follow them, only lend their shapes.
    #[inline]
    pub fn read_inputs(&self, node: &Node) -> &[Id] {
        match node.op {
            Op::FullLike(_) => &[],
            Op::View(_) => &self.inputs(node)[..1],
            _ => self.inputs(node),
        }
    }

    #[inline]
    pub fn outputs(&self, node: &Node) -> &[Id] {
        &self.operands[node.outputs.start as usize..node.outputs.end as usize]
    }

    /// Each value, followed by its params if it has any.
    pub fn with_params<'a>(&'a self, ids: &'a [Id]) -> impl Iterator<Item = Id> + 'a {
        ids.iter().flat_map(|&id| std::iter::once(id).chain(self.value(id).params))
    }

    #[cold]
    pub fn blame(&self, id: Id, error: Error) -> GraphError {
        GraphError::At(self.value(id).label(), error)
    }

    pub fn next_id(&self) -> Id {
        self.values.len() as Id
    }

    pub fn push_value(&mut self, value: Value) -> Result<Id, OutOfMemory> {
        let (id, is_external) = (self.next_id(), value.role.external().is_some());
        self.values.try_push(value)?;
        self.num_externals += u32::from(is_external);
        Ok(id)
    }

    /// On failure nothing has changed.
    pub fn push_node(
        &mut self,
        op: Op,
        title: Title,
        inputs: &[Id],
        outputs: &[Id],
    ) -> Result<(), OutOfMemory> {
        self.nodes.try_make_room(1)?;
        self.operands.try_make_room(inputs.len() + outputs.len())?;
        for &output in outputs {
            self.values[output as usize].producer = Some(self.nodes.len() as u32);
        }
        let [inputs, outputs] = [inputs, outputs].map(|ids| {
            let start = self.operands.len() as u32;
            self.operands.extend_from_slice(ids);
            start..self.operands.len() as u32
        });
        self.nodes.push(Node { op, inputs, outputs, title });
        Ok(())
    }
}

pub fn check_id(id: Id, count: usize) -> Result<()> {
    if (id as usize) < count { Ok(()) } else { Err(GraphError::UnknownId { id, count }) }
}
