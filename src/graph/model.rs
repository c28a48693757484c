//! Values and nodes: the form that both a definition and a runtime's program have.

use std::ops::Range;

use super::define::dims::{Expression, Term};
use super::op::Op;
use super::text::{Label, Name};
use crate::abi::TC_NO_VALUE;
use crate::datatype::Datatype;
use crate::error::{Error, Result, invalid};
use crate::fallible::{Arc, OutOfMemory, TryGrow, try_collect};
use crate::shape::Layout;
use crate::storage::Pin;

/// A value's position in its graph.
pub type Id = u32;

pub struct Constant {
    pub layout: Layout,
    pub pin: Pin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Internal,
    /// With its position among the external values.
    Input(u32),
    Output(u32),
    /// With its position among the constants.
    Constant(u32),
}

impl Role {
    pub fn external(self) -> Option<usize> {
        match self {
            Self::Input(position) | Self::Output(position) => Some(position as usize),
            _ => None,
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
    /// It has no shape, and only ties the expression with this number to the nodes that use it.
    Expression(u32),
}

#[derive(Clone)]
pub struct Value {
    pub datatype: Datatype,
    pub role: Role,
    pub origin: Origin,
    pub name: Name,
    pub num_nonbatch_dims: u8,
    /// State: this output lies in the buffer of that value, whose elements it overwrites.
    pub replaces: Option<Id>,
    pub is_replaced: bool,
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
            replaces: None,
            is_replaced: false,
            params: None,
            exported_to: None,
            producer: None,
        }
    }

    #[cold]
    pub fn label(&self) -> Label<'_> {
        let (prefix, noun, number) = match self.origin {
            Origin::Value(id) => ("", "value", id),
            Origin::Params(id) => ("the params of", "value", id),
            Origin::Scratch(number) => ("the scratch of", "node", number),
            Origin::Expression(number) => return Expression::label(number),
        };
        Label { prefix, noun, number, name: self.name.bytes() }
    }

    pub fn wrong_kind(&self, found: &str, expected: &str) -> Error {
        invalid!("{} is {found}, but must be {expected}", self.label())
    }

    pub fn wrong_role(&self, expected: &str) -> Error {
        let found = match self.role {
            Role::Internal => "internal",
            Role::Input(_) => "an external input",
            Role::Output(_) => "an external output",
            Role::Constant(_) => "a constant",
        };
        self.wrong_kind(found, expected)
    }

    pub fn no_producer(&self) -> Error {
        invalid!("{} is the output of no node", self.label())
    }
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
    pub fn label(&self) -> Label<'_> {
        Label { prefix: self.kind, noun: "node", number: self.number, name: self.name.bytes() }
    }

    #[cold]
    pub fn blame(&self, error: Error) -> Error {
        error.within(self.label())
    }
}

impl Node {
    #[cold]
    pub fn label(&self) -> Label<'_> {
        if let Op::Expression(number) = self.op { Expression::label(number) } else { self.title.label() }
    }
}

#[derive(Default)]
pub struct Graph {
    pub values: Vec<Value>,
    pub nodes: Vec<Node>,
    pub operands: Vec<Id>,
    /// The dims, axes and bounds of the views.
    pub terms: Vec<Term>,
    pub expressions: Vec<Expression>,
    pub constants: Vec<Arc<Constant>>,
    pub num_externals: u32,
}

#[inline]
pub fn widened(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Graph {
    /// A copy of everything but the nodes.
    pub fn without_nodes(&self) -> Result<Self, OutOfMemory> {
        Ok(Self {
            values: try_collect(self.values.iter().map(|value| Value { producer: None, ..value.clone() }))?,
            terms: try_collect(self.terms.iter().copied())?,
            expressions: try_collect(self.expressions.iter().copied())?,
            constants: try_collect(self.constants.iter().cloned())?,
            num_externals: self.num_externals,
            ..Self::default()
        })
    }

    #[inline]
    pub fn value(&self, id: Id) -> &Value {
        &self.values[id as usize]
    }

    pub fn constant(&self, value: &Value) -> Option<&Constant> {
        if let Role::Constant(position) = value.role {
            Some(&self.constants[position as usize])
        } else {
            None
        }
    }

    #[inline]
    pub fn inputs(&self, node: &Node) -> &[Id] {
        &self.operands[widened(&node.inputs)]
    }

    /// The inputs whose elements are read. The others, which follow them, only lend their shapes.
    #[inline]
    pub fn read_inputs(&self, node: &Node) -> &[Id] {
        match &node.op {
            Op::Operator(selected) => &self.inputs(node)[..selected.num_read],
            Op::View(..) => &self.inputs(node)[..1],
            Op::Expression(_) => &[],
            _ => self.inputs(node),
        }
    }

    #[inline]
    pub fn outputs(&self, node: &Node) -> &[Id] {
        &self.operands[widened(&node.outputs)]
    }

    /// In a program, for a node that `has_scratch`.
    #[inline]
    pub fn outputs_and_scratch(&self, node: &Node) -> (&[Id], Id) {
        let (&scratch, outputs) = self.outputs(node).split_last().expect("the node has a scratch");
        (outputs, scratch)
    }

    /// Each value, followed by its params if it has any.
    pub fn with_params<'a>(&'a self, ids: &'a [Id]) -> impl Iterator<Item = Id> + 'a {
        ids.iter().flat_map(|&id| std::iter::once(id).chain(self.value(id).params))
    }

    #[cold]
    pub fn blame(&self, id: Id, error: Error) -> Error {
        error.within(self.value(id).label())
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

    /// Leaves out absent operands. On failure nothing has changed.
    pub fn push_node(
        &mut self,
        op: Op,
        title: Title,
        inputs: &[Id],
        outputs: &[Id],
    ) -> Result<(), OutOfMemory> {
        self.nodes.try_make_room(1)?;
        self.operands.try_make_room(inputs.len() + outputs.len())?;
        let [inputs, outputs] = [inputs, outputs].map(|ids| {
            let start = self.operands.len() as u32;
            self.operands.extend(ids.iter().filter(|&&id| id != TC_NO_VALUE));
            start..self.operands.len() as u32
        });
        for &output in &self.operands[widened(&outputs)] {
            self.values[output as usize].producer = Some(self.nodes.len() as u32);
        }
        self.nodes.push(Node { op, inputs, outputs, title });
        Ok(())
    }
}

/// For an `id` that the caller `gave`, perhaps with `TC_ID_PARAMS`.
pub fn check_id(id: Id, gave: Id, count: usize) -> Result<()> {
    if (id as usize) < count {
        Ok(())
    } else {
        Err(invalid!("{gave} is not the id of a value: the graph has {count}"))
    }
}
