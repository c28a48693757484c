//! What a runtime keeps of a definition: the needed nodes in order, with the values and copies that
//! the caller did not have to spell out.

use super::error::{GraphError, Result};
use super::fusion::{self, Fusion};
use super::model::{Graph, Id, Node, Op, Origin, PARAMS_BIT, Role, Title, Value, View, check_id};
use super::schedule::{self, Need};
use crate::datatype::Datatype;
use crate::fallible::{OutOfMemory, TryGrow, try_collect};
use crate::kernels::QuantizationParams;

/// Params are held as values of this datatype, for its size and alignment alone.
const PARAMS_DATATYPE: Datatype = Datatype::Complex64;
const _: () = assert!(PARAMS_DATATYPE.size() == size_of::<QuantizationParams>());
const _: () = assert!(PARAMS_DATATYPE.alignment() == align_of::<QuantizationParams>());

pub struct Program {
    /// The caller's values keep their ids.
    pub graph: Graph,
    num_defined_values: usize,
    /// One for each value.
    pub needs: Vec<Need>,
    /// One for each node: false if only its shapes are needed.
    pub runs: Vec<bool>,
    /// In the order of their positions.
    pub externals: Vec<Id>,
    pub fusion: Fusion,
}

impl Program {
    pub fn new(definition: &Graph) -> Result<Self> {
        let order = schedule::order(definition)?;
        let needs = schedule::needs(definition, &order)?;
        let values =
            try_collect(definition.values.iter().map(|value| Value { producer: None, ..value.clone() }))?;
        let graph = Graph { values, num_externals: definition.num_externals, ..Graph::default() };
        let mut lowering = Lowering { graph, needs, runs: Vec::new() };
        for id in (0..definition.next_id()).filter(|&id| definition.value(id).datatype.is_quantized()) {
            lowering.add_params(id)?;
        }
        for position in order {
            lowering.add_node(definition, &definition.nodes[position as usize])?;
        }
        let Lowering { graph, needs, runs } = lowering;
        let externals =
            try_collect((0..graph.next_id()).filter(|&id| graph.value(id).role.external().is_some()))?;
        let fusion = fusion::fuse(&graph, &runs)?;
        Ok(Self { graph, num_defined_values: definition.values.len(), needs, runs, externals, fusion })
    }

    /// A value that the caller defined.
    #[inline]
    pub fn defined(&self, id: Id) -> Result<&Value> {
        check_id(id, self.num_defined_values).map(|()| self.graph.value(id))
    }

    /// The value that a caller means by `id`, which may have `PARAMS_BIT`.
    #[inline]
    pub fn resolve(&self, id: Id) -> Result<Id> {
        let count = self.num_defined_values;
        let value = self.defined(id & !PARAMS_BIT).map_err(|_| GraphError::UnknownId { id, count })?;
        match value.params {
            _ if id & PARAMS_BIT == 0 => Ok(id),
            Some(params) => Ok(self.graph.value(params).exported_to.unwrap_or(params)),
            None => Err(GraphError::WrongKind(value.label(), "plain", "quantized, to have params")),
        }
    }
}

struct Lowering {
    graph: Graph,
    needs: Vec<Need>,
    runs: Vec<bool>,
}

impl Lowering {
    fn add_value(&mut self, value: Value, need: Need) -> Result<Id, OutOfMemory> {
        self.needs.try_push(need)?;
        self.graph.push_value(value)
    }

    /// An internal value of the same kind, which shares the params.
    fn add_copy(&mut self, id: Id, exported_to: Option<Id>) -> Result<Id, OutOfMemory> {
        let copy =
            Value { role: Role::Internal, exported_to, producer: None, ..self.graph.value(id).clone() };
        self.add_value(copy, Need::Elements)
    }

    /// An output's params are made in the workspace, so that the caller need not bind them.
    fn add_params(&mut self, id: Id) -> Result<(), OutOfMemory> {
        let Value { role, name, .. } = self.graph.value(id).clone();
        let position = self.graph.num_externals;
        let need = self.needs[id as usize];
        let params = |role| Value::new(PARAMS_DATATYPE, role, Origin::Params(id), name.clone());
        let params = match role {
            Role::Input(_) => params(Role::Input(position)),
            Role::Output(_) => {
                let exported_to = Some(self.add_value(params(Role::Output(position)), need)?);
                Value { exported_to, ..params(Role::Internal) }
            }
            _ => params(Role::Internal),
        };
        self.graph.values[id as usize].params = Some(self.add_value(params, need)?);
        Ok(())
    }

    fn push(
        &mut self,
        op: Op,
        title: &Title,
        inputs: &[Id],
        outputs: &[Id],
        runs: bool,
    ) -> Result<(), OutOfMemory> {
        self.runs.try_push(runs)?;
        self.graph.push_node(op, title.clone(), inputs, outputs)
    }

    fn add_node(&mut self, definition: &Graph, node: &Node) -> Result<(), OutOfMemory> {
        let need = schedule::need_of_node(definition, node, &self.needs);
        if need == Need::Nothing {
            return Ok(());
        }
        let (title, runs) = (&node.title, need == Need::Elements);
        let mut inputs = try_collect(definition.inputs(node).iter().copied())?;
        let mut outputs = try_collect(definition.outputs(node).iter().copied())?;
        if runs && matches!(node.op, Op::Custom { traits, .. } if !traits.accepts_strides) {
            for input in &mut inputs {
                let source = std::mem::replace(input, self.add_copy(*input, None)?);
                self.push(Op::View(View::Contiguous), title, &[source], &[*input], true)?;
            }
        }
        // These cannot write to a buffer with any strides that the caller binds.
        if let Op::View(_) | Op::Custom { .. } = node.op {
            for output in &mut outputs {
                if self.graph.value(*output).role.external().is_some() {
                    *output = self.add_copy(*output, Some(*output))?;
                }
            }
        }
        if let Op::Custom { .. } = node.op {
            let scratch = Value::new(
                Datatype::Uint8,
                Role::Internal,
                Origin::Scratch(title.number),
                title.name.clone(),
            );
            outputs.try_push(self.add_value(scratch, need)?)?;
        }
        self.push(node.op.clone(), title, &inputs, &outputs, runs)?;
        for id in try_collect(self.graph.with_params(&outputs))? {
            if let Some(external) = self.graph.value(id).exported_to {
                self.push(Op::Export, title, &[id], &[external], true)?;
            }
        }
        Ok(())
    }
}
