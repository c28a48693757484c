//! A graph's definition. Each call checks all that can be known without the other nodes or any shape.

use super::custom::{Custom, CustomTraits};
use super::error::{GraphError, Result};
use super::model::{
    Constant, Dims, Graph, Id, Op, Operator, Origin, Role, Title, Value, View, check_id, referred_axis,
};
use super::text::Name;
use crate::datatype::{Category, Datatype, Scalar, Strength};
use crate::error::Error;
use crate::fallible::{Arc, TryGrow, try_arc, try_collect};
use crate::handle::{Handle, handle_object};
use crate::kernels::{self, Kernel};
use crate::operator::{BinaryOp, UnaryOp};
use crate::operators::select;
use crate::shape::{DimOrder, MAX_DIMS, check_rank};
use crate::sync::Mutex;
use crate::tensor::TensorHandle;

const MAX_VALUES: usize = 1 << 21;
const MAX_NODES: usize = 1 << 21;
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
    pub(super) customs: Vec<Box<dyn Custom>>,
}

/// What a handle stands for. No callback runs under the lock, so calls wait for one another.
#[derive(Clone)]
pub struct SharedSubgraph(Arc<Mutex<Subgraph>>);

handle_object!(SharedSubgraph, Subgraph);

impl SharedSubgraph {
    pub fn new() -> Result<Self, Error> {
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
        self.with(|subgraph| subgraph.add_value(datatype, 0, Role::Constant(constant.clone())))
    }
}

impl Subgraph {
    fn add_value(&mut self, datatype: Datatype, num_nonbatch_dims: usize, role: Role) -> Result<Id> {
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
            Err(Error::WrongDatatype { role: "datatype", found: datatype, expected })?;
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
            Err(Error::WrongDatatype { role: "datatype", found: datatype, expected: "qdint8 or qduint8" })?;
        }
        Error::check_limit("nonbatch dims", num_nonbatch_dims, MAX_DIMS)?;
        self.add_value(datatype, num_nonbatch_dims, self.role(external))
    }

    fn value(&self, id: Id) -> Result<&Value> {
        check_id(id, self.graph.values.len()).map(|()| self.graph.value(id))
    }

    pub fn name_value(&mut self, id: Id, name: Name) -> Result<()> {
        self.value(id)?;
        self.graph.values[id as usize].name = name;
        Ok(())
    }

    pub fn name_producer(&mut self, id: Id, name: Name) -> Result<()> {
        let value = self.value(id)?;
        let producer = value.producer.ok_or_else(|| GraphError::NoProducer(value.label()))?;
        self.graph.nodes[producer as usize].title.name = name;
        Ok(())
    }

    /// Checks what every node must keep to.
    fn begin_node(&self, kind: &'static str, inputs: &[Id], outputs: &[Id]) -> Result<Title> {
        Error::check_limit("nodes", self.graph.nodes.len() + 1, MAX_NODES)?;
        let num_operands = self.graph.operands.len() + inputs.len() + outputs.len();
        Error::check_limit("inputs and outputs of nodes", num_operands, MAX_OPERANDS)?;
        inputs.iter().try_for_each(|&input| self.value(input).map(drop))?;
        for &output in outputs {
            let value = self.value(output)?;
            if let Role::Input(_) | Role::Constant(_) = value.role {
                let expected = "internal or an external output, to be a node's output";
                return Err(GraphError::WrongKind(value.label(), value.role.description(), expected));
            }
            if let Some(producer) = value.producer {
                return Err(GraphError::TwoProducers(
                    value.label(),
                    self.graph.nodes[producer as usize].title.label(),
                ));
            }
        }
        Ok(Title { kind, number: self.graph.nodes.len() as u32, name: Name::default() })
    }

    fn plain_datatype(&self, title: &Title, id: Id) -> Result<Datatype> {
        let value = self.graph.value(id);
        if value.datatype.is_quantized() {
            return Err(GraphError::Quantized(title.label(), value.label()));
        }
        Ok(value.datatype)
    }

    fn check_same_datatype(&self, title: &Title, input: Id, output: Id) -> Result<()> {
        let (found, expected) = (self.plain_datatype(title, input)?, self.plain_datatype(title, output)?);
        if found == expected {
            return Ok(());
        }
        let [input, output] = [input, output].map(|id| self.graph.value(id).label());
        Err(GraphError::DatatypeMismatch { node: title.label(), input, found, output, expected })
    }

    fn define_elementwise<const N: usize>(
        &mut self,
        operator: Operator,
        inputs: [Id; N],
        output: Id,
        select: impl FnOnce([Datatype; N]) -> Result<Kernel, Error>,
    ) -> Result<()> {
        let title = self.begin_node(operator.name(), &inputs, &[output])?;
        inputs.iter().try_for_each(|&input| self.plain_datatype(&title, input).map(drop))?;
        let stored = self.plain_datatype(&title, output)?;
        let kernel = select(inputs.map(|input| self.graph.value(input).datatype))
            .and_then(|kernel| select::check_cast(kernel.output, stored).map(|()| kernel))
            .map_err(|error| title.blame(error))?;
        Ok(self.graph.push_node(Op::Elementwise(operator, kernel), title, &inputs, &[output])?)
    }

    pub fn define_unary(&mut self, op: UnaryOp, params: &[Scalar], input: Id, output: Id) -> Result<()> {
        if op == UnaryOp::Convert {
            return self.define_convert(input, output);
        }
        let stored = self.value(output).ok().map(|value| value.datatype);
        self.define_elementwise(Operator::Unary(op), [input], output, |[input]| {
            select::unary(op, params, input, stored)
        })
    }

    fn define_convert(&mut self, input: Id, output: Id) -> Result<()> {
        let title = self.begin_node(UnaryOp::Convert.into(), &[input], &[output])?;
        let (from, to) = (self.graph.value(input).datatype, self.graph.value(output).datatype);
        let op = match (from.is_quantized(), to.is_quantized()) {
            (false, false) => Op::Elementwise(Operator::Unary(UnaryOp::Convert), kernels::cast(from, to)),
            (false, true) if from.category() == Category::Float => Op::Quantize,
            (true, false) if to.category() >= Category::Float => Op::Dequantize,
            (is_input, _) => {
                let quantized = self.graph.value(if is_input { input } else { output });
                return Err(GraphError::Quantized(title.label(), quantized.label()));
            }
        };
        Ok(self.graph.push_node(op, title, &[input], &[output])?)
    }

    pub fn define_binary(&mut self, op: BinaryOp, a: Id, b: Id, output: Id) -> Result<()> {
        self.define_elementwise(Operator::Binary(op), [a, b], output, |[a, b]| {
            select::binary(op, (a, Strength::Dimensioned), (b, Strength::Dimensioned))
        })
    }

    pub fn define_binary_scalar(&mut self, op: BinaryOp, a: Id, b: Scalar, output: Id) -> Result<()> {
        self.define_elementwise(Operator::Binary(op), [a], output, |[a]| select::binary_scalar(op, a, b))
    }

    fn define_view(
        &mut self,
        kind: &'static str,
        inputs: &[Id],
        output: Id,
        view: impl FnOnce(&Title) -> Result<View>,
    ) -> Result<()> {
        let title = self.begin_node(kind, inputs, &[output])?;
        self.check_same_datatype(&title, inputs[0], output)?;
        Ok(self.graph.push_node(Op::View(view(&title)?), title, inputs, &[output])?)
    }

    pub fn define_reshape(&mut self, dims: &[i64], input: Id, like: Id, output: Id) -> Result<()> {
        self.define_view("reshape", &[input, like], output, |title| {
            Ok(View::Reshape(checked_dims(title, dims)?))
        })
    }

    pub fn define_expand(&mut self, dims: &[i64], input: Id, like: Id, output: Id) -> Result<()> {
        self.define_view("expand", &[input, like], output, |title| {
            Ok(View::Expand(checked_dims(title, dims)?))
        })
    }

    pub fn define_permute(&mut self, axes: &[i64], input: Id, output: Id) -> Result<()> {
        self.define_view("permute", &[input], output, |title| {
            check_rank(axes.len())?;
            DimOrder::from_axes(axes, axes.len()).map_err(|error| title.blame(error))?;
            Ok(View::Permute(axes.iter().copied().collect()))
        })
    }

    pub fn define_slice(
        &mut self,
        axis: i64,
        [start, end, step]: [i64; 3],
        input: Id,
        like: Id,
        output: Id,
    ) -> Result<()> {
        self.define_view("slice", &[input, like], output, |title| {
            if step <= 0 {
                return Err(title.blame(Error::StepNotPositive(step)));
            }
            Ok(View::Slice { axis, start, end, step })
        })
    }

    pub fn define_concatenate(&mut self, axis: i64, inputs: &[Id], output: Id) -> Result<()> {
        let title = self.begin_node("concatenate", inputs, &[output])?;
        if inputs.is_empty() {
            return Err(title.blame(Error::NoInputs));
        }
        inputs.iter().try_for_each(|&input| self.check_same_datatype(&title, input, output))?;
        Ok(self.graph.push_node(Op::Concatenate { axis }, title, inputs, &[output])?)
    }

    pub fn define_full_like(&mut self, value: Scalar, input: Id, output: Id) -> Result<()> {
        let title = self.begin_node("full_like", &[input], &[output])?;
        let datatype = self.plain_datatype(&title, output)?;
        let element = select::fill_element(value, datatype).map_err(|error| title.blame(error))?;
        Ok(self.graph.push_node(Op::FullLike(element), title, &[input], &[output])?)
    }

    /// On failure `custom` is dropped under the lock, so that must not reach a callback.
    pub fn define_custom(
        &mut self,
        custom: Box<dyn Custom>,
        name: Name,
        traits: CustomTraits,
        inputs: &[Id],
        outputs: &[Id],
    ) -> Result<()> {
        let title = Title { name, ..self.begin_node("custom", inputs, outputs)? };
        if traits.works_in_place && (inputs.is_empty() || outputs.is_empty()) {
            return Err(GraphError::NothingInPlace(title.label()));
        }
        let mut sorted = try_collect(outputs.iter().copied())?;
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(GraphError::RepeatedOutput(self.graph.value(pair[0]).label()));
        }
        self.customs.try_make_room(1)?;
        self.graph.push_node(Op::Custom { index: self.customs.len(), traits }, title, inputs, outputs)?;
        self.customs.push(custom);
        Ok(())
    }
}

fn checked_dims(title: &Title, dims: &[i64]) -> Result<Dims> {
    check_rank(dims.len())?;
    match dims.iter().find(|&&dim| dim < -1 && referred_axis(dim).is_none()) {
        Some(&dim) => Err(GraphError::BadDim(title.label(), dim)),
        None => Ok(dims.iter().copied().collect()),
    }
}
