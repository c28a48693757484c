//! A graph's definition: its values, state and expressions. Each call checks all that can be known
//! without the other nodes or any shape.

pub mod dims;
mod nodes;

use self::dims::{Expression, MAX_EXPRESSIONS, Term, check_no_code};
use super::custom::SharedCustom;
use super::model::{Constant, Graph, Id, Origin, Role, Value, check_id};
use super::text::Name;
use crate::abi::BinaryOp;
use crate::abi::TC_NO_VALUE;
use crate::datatype::{Datatype, Scalar};
use crate::error::{Error, Result, invalid, unsupported};
use crate::fallible::{Arc, TryGrow, try_arc};
use crate::handle::{Handle, handle_object};
use crate::shape::MAX_DIMS;
use crate::sync::Mutex;
use crate::tensor::TensorHandle;

const MAX_VALUES: usize = 1 << 21;
pub(super) const MAX_NODES: usize = 1 << 21;
/// Inputs and outputs, over all nodes. With the limits above, it keeps a program's buffers within
/// the planner's limit.
pub const MAX_OPERANDS: usize = 1 << 23;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum External {
    No,
    Input,
    Output,
}

#[derive(Default)]
pub struct Subgraph {
    pub(super) graph: Graph,
    pub(super) customs: Vec<SharedCustom>,
}

/// What a handle stands for. No callback runs under the lock, so calls wait for one another.
#[derive(Clone)]
pub struct SharedSubgraph(Arc<Mutex<Subgraph>>);

handle_object!(SharedSubgraph, Subgraph);

impl SharedSubgraph {
    pub fn new() -> Result<Self> {
        Ok(Self(try_arc(Mutex::default())?))
    }
}

impl Handle<SharedSubgraph> {
    pub fn with<T>(self, work: impl FnOnce(&mut Subgraph) -> Result<T>) -> Result<T> {
        let shared = self.lock()?.clone();
        work(&mut shared.0.lock())
    }

    pub fn define_constant(self, tensor: TensorHandle) -> Result<Id> {
        let (datatype, constant) = {
            let tensor = tensor.lock()?;
            tensor.check_on_cpu()?;
            (tensor.datatype(), Constant { layout: *tensor.layout(), pin: tensor.storage().pin() })
        };
        // This reference outlives the lock, since dropping the last pin may call the library.
        let constant = try_arc(constant)?;
        self.with(|subgraph| {
            subgraph.graph.constants.try_make_room(1)?;
            let id =
                subgraph.add_value(datatype, 0, Role::Constant(subgraph.graph.constants.len() as u32))?;
            subgraph.graph.constants.push(constant.clone());
            Ok(id)
        })
    }
}

impl Subgraph {
    fn add_value(&mut self, datatype: Datatype, num_nonbatch_dims: u8, role: Role) -> Result<Id> {
        Error::check_limit("values", self.graph.values.len() + 1, MAX_VALUES)?;
        let value = Value::new(datatype, role, Origin::Value(self.graph.next_id()), Name::default());
        Ok(self.graph.push_value(Value { num_nonbatch_dims, ..value })?)
    }

    fn role(&self, external: External) -> Role {
        match external {
            External::No => Role::Internal,
            External::Input => Role::Input(self.graph.num_externals),
            External::Output => Role::Output(self.graph.num_externals),
        }
    }

    pub fn define_value(&mut self, datatype: Datatype, external: External) -> Result<Id> {
        if datatype.is_quantized() {
            let expected = "a plain one, except in tc_define_quantized_value";
            Err(Error::wrong_datatype("datatype", datatype, expected))?;
        }
        self.add_value(datatype, 0, self.role(external))
    }

    pub fn define_quantized_value(
        &mut self,
        datatype: Datatype,
        num_nonbatch_dims: usize,
        external: External,
    ) -> Result<Id> {
        if !datatype.is_quantized() {
            Err(Error::wrong_datatype("datatype", datatype, "qdint8 or qduint8"))?;
        }
        Error::check_limit("nonbatch dims", num_nonbatch_dims, MAX_DIMS)?;
        self.add_value(datatype, num_nonbatch_dims as u8, self.role(external))
    }

    pub(super) fn value(&self, id: Id) -> Result<&Value> {
        check_id(id, id, self.graph.values.len()).map(|()| self.graph.value(id))
    }

    pub fn name_value(&mut self, id: Id, name: Name) -> Result<()> {
        self.value(id)?;
        self.graph.values[id as usize].name = name;
        Ok(())
    }

    pub fn name_producer(&mut self, id: Id, name: Name) -> Result<()> {
        let value = self.value(id)?;
        let producer = value.producer.ok_or_else(|| value.no_producer())?;
        self.graph.nodes[producer as usize].title.name = name;
        Ok(())
    }

    pub fn define_state(&mut self, old_id: Id, new_id: Id) -> Result<()> {
        let (old, new) = (self.value(old_id)?, self.value(new_id)?);
        if !matches!(old.role, Role::Input(_)) && old.replaces.is_none() {
            return Err(old.wrong_role("an external input, or state already, to be overwritten"));
        }
        if !matches!(new.role, Role::Output(_)) {
            return Err(new.wrong_role("an external output, to lie in an input's buffer"));
        }
        if old.is_replaced {
            return Err(old.wrong_kind("overwritten already", "overwritten by one value alone"));
        }
        if new.replaces.is_some() {
            return Err(new.wrong_kind("state already", "in one buffer alone"));
        }
        let (own, other, old, new) = (old.datatype, new.datatype, old.label(), new.label());
        if own != other {
            return Err(invalid!("{old} is {own}, so {new}, which is {other}, cannot lie in its buffer"));
        }
        if own.is_quantized() {
            return Err(unsupported!("{old} is quantized, so it cannot be state"));
        }
        self.graph.values[old_id as usize].is_replaced = true;
        self.graph.values[new_id as usize].replaces = Some(old_id);
        Ok(())
    }

    pub(super) fn term(&self, code: i64) -> Result<Term> {
        Term::decode(code, self.graph.expressions.len())
    }

    /// Returns whether the terms need it.
    fn check_like(&self, like: Id, terms: &[Term]) -> Result<bool> {
        let is_needed = terms.iter().any(|term| matches!(term, Term::Axis(_)));
        match like {
            TC_NO_VALUE if is_needed => {
                Err(invalid!("like_id is TC_NO_VALUE, but TC_DIM_OF_AXIS needs a value to take a dim of"))
            }
            TC_NO_VALUE => Ok(false),
            _ => self.value(like).map(|_| is_needed).map_err(|error| error.within("like_id")),
        }
    }

    /// Returns the code that stands for it.
    fn add_expression(&mut self, expression: Expression) -> Result<i64> {
        let number = self.graph.expressions.len();
        Error::check_limit("integers and dims", number + 1, MAX_EXPRESSIONS)?;
        self.graph.expressions.try_push(expression)?;
        Ok(Expression::code(number))
    }

    pub fn define_integer(&mut self, value: i64) -> Result<i64> {
        check_no_code(Scalar::Int(value), "value", self.graph.expressions.len())?;
        self.add_expression(Expression::Integer(value))
    }

    pub fn define_dim(&mut self, op: BinaryOp, a: i64, b: i64, like: Id) -> Result<i64> {
        Expression::check_op(op)?;
        let operands = [self.term(a)?, self.term(b)?];
        let has_axis = self.check_like(like, &operands)?;
        self.add_expression(Expression::Binary { op, operands, like: has_axis.then_some(like) })
    }
}
