//! What a runtime keeps of a definition: the needed nodes in order, with the values and copies that
//! the caller did not have to spell out.

pub mod fusion;
pub mod schedule;
mod state;

use self::fusion::{Fusion, Membership};
use self::schedule::Need;
use super::define::dims;
use super::lists::Lists;
use super::model::{Graph, Id, Node, Origin, Role, Title, Value, check_id};
use super::op::{Op, View};

use crate::abi::TC_ID_PARAMS;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::fallible::{OutOfMemory, TryGrow, try_collect};
use crate::kernels::QuantizationParams;

/// Params are held as values of this datatype, for its size and alignment alone.
const PARAMS_DATATYPE: Datatype = Datatype::Complex64;
const _: () = assert!(PARAMS_DATATYPE.size() == size_of::<QuantizationParams>());
const _: () = assert!(PARAMS_DATATYPE.alignment() == align_of::<QuantizationParams>());

pub struct Program {
    /// The caller's values keep their ids, and those of the expressions follow them.
    pub graph: Graph,
    num_defined_values: usize,
    /// One for each value.
    pub needs: Vec<Need>,
    /// For each of the caller's values, the one whose bytes it may show.
    viewed: Vec<Id>,
    pub dependents: Dependents,
    /// One for each node: false if only its shapes are needed.
    pub runs: Vec<bool>,
    /// In the order of their positions.
    pub externals: Vec<Id>,
    /// The params that custom nodes read, and may read past, in rising order.
    pub overread: Vec<Id>,
    pub fusion: Fusion,
}

impl Program {
    pub fn new(defined: &Graph) -> Result<Self> {
        let extended =
            (!defined.expressions.is_empty()).then(|| dims::with_expressions(defined)).transpose()?;
        let definition = extended.as_ref().unwrap_or(defined);
        let mut order = schedule::order(definition, None)?;
        let needs = schedule::needs(definition, &order)?;
        let viewed = state::viewed(definition, &order)?;
        if definition.values.iter().any(|value| value.is_replaced) {
            order = schedule::order(definition, Some(&state::earlier_nodes(definition, &viewed, &needs)?))?;
        }
        let graph = definition.without_nodes()?;
        let mut lowering = Lowering { definition, viewed: &viewed, graph, needs, runs: Vec::new() };
        for id in (0..definition.next_id()).filter(|&id| definition.value(id).datatype.is_quantized()) {
            lowering.add_params(id)?;
        }
        for position in order {
            lowering.add_node(&definition.nodes[position as usize])?;
        }
        let Lowering { graph, needs, runs, .. } = lowering;
        let fusion = fusion::fuse(&graph, &runs, &viewed, true)?;
        let customs = graph
            .nodes
            .iter()
            .zip(&runs)
            .filter(|&(node, &runs)| runs && matches!(node.op, Op::Custom { .. }));
        let read = customs.flat_map(|(node, _)| graph.inputs(node));
        let mut overread = try_collect(read.filter_map(|&input| graph.value(input).params))?;
        overread.sort_unstable();
        Ok(Self {
            overread,
            num_defined_values: defined.values.len(),
            externals: try_collect(
                (0..graph.next_id()).filter(|&id| graph.value(id).role.external().is_some()),
            )?,
            dependents: dependents(&graph, &fusion)?,
            fusion,
            graph,
            needs,
            viewed,
            runs,
        })
    }

    pub fn fuse_again(&mut self, joins: bool) -> Result<(), OutOfMemory> {
        let fusion = fusion::fuse(&self.graph, &self.runs, &self.viewed, joins)?;
        (self.dependents, self.fusion) = (dependents(&self.graph, &fusion)?, fusion);
        Ok(())
    }

    /// A value that the caller defined.
    #[inline]
    pub fn defined(&self, id: Id) -> Result<&Value> {
        check_id(id, id, self.num_defined_values).map(|()| self.graph.value(id))
    }

    pub fn value_of_expression(&self, number: u32) -> Id {
        self.num_defined_values as Id + number
    }

    /// The value that a caller means by `id`, which may have `TC_ID_PARAMS`.
    #[inline]
    pub fn resolve(&self, id: Id) -> Result<Id> {
        check_id(id & !TC_ID_PARAMS, id, self.num_defined_values)?;
        let value = self.graph.value(id & !TC_ID_PARAMS);
        match value.params {
            _ if id & TC_ID_PARAMS == 0 => Ok(id),
            Some(params) => Ok(self.graph.value(params).exported_to.unwrap_or(params)),
            None => Err(value.wrong_kind("plain", "quantized, to have params")),
        }
    }

    /// The position of the node that the caller defined to make a value, and not of its export.
    pub fn maker(&self, id: Id) -> Option<u32> {
        let producer = self.graph.value(id).producer?;
        let node = &self.graph.nodes[producer as usize];
        if let Op::Export = node.op {
            self.graph.value(self.graph.inputs(node)[0]).producer
        } else {
            Some(producer)
        }
    }
}

/// For each value, the nodes to reshape when it changes.
pub struct Dependents {
    pub of_shape: Lists,
    /// Those of them that care where its elements lie: its views, and the node that writes over it.
    pub of_place: Lists,
}

/// A sealed chain's last node follows its leaves, and its other nodes nothing.
fn dependents(graph: &Graph, fusion: &Fusion) -> Result<Dependents, OutOfMemory> {
    let overwritten = |&output: &Id| graph.value(graph.value(output).exported_to.unwrap_or(output)).replaces;
    let (mut of_shape, mut of_place) = (Vec::new(), Vec::new());
    for (node, position) in graph.nodes.iter().zip(0..) {
        let inputs = match fusion.sealed_chain(position) {
            Some(_) if matches!(fusion.memberships[position as usize], Membership::Before(_)) => &[],
            Some((chain, _)) => &chain.leaves[..],
            None => graph.inputs(node),
        };
        inputs.iter().try_for_each(|&id| of_shape.try_push((id, position)))?;
        if let Op::View(..) = node.op {
            of_place.try_push((inputs[0], position))?;
        }
        for old in graph.outputs(node).iter().filter_map(overwritten) {
            of_shape.try_push((old, position))?;
            of_place.try_push((old, position))?;
        }
    }
    let count = graph.values.len();
    Ok(Dependents { of_shape: Lists::new(count, &of_shape)?, of_place: Lists::new(count, &of_place)? })
}

struct Lowering<'a> {
    definition: &'a Graph,
    viewed: &'a [Id],
    graph: Graph,
    needs: Vec<Need>,
    runs: Vec<bool>,
}

impl Lowering<'_> {
    fn add_value(&mut self, value: Value, need: Need) -> Result<Id, OutOfMemory> {
        self.needs.try_push(need)?;
        self.graph.push_value(value)
    }

    /// An internal value of the same kind, which shares the params.
    fn add_copy(&mut self, id: Id, exported_to: Option<Id>) -> Result<Id, OutOfMemory> {
        let Value { datatype, origin, ref name, num_nonbatch_dims, params, .. } = *self.graph.value(id);
        let copy = Value::new(datatype, Role::Internal, origin, name.clone());
        self.add_value(Value { num_nonbatch_dims, params, exported_to, ..copy }, Need::Elements)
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

    /// Whether the node would overwrite its `index`th input before it has read it all.
    fn destroys(&self, node: &Node, index: usize, overwriters: &[(Id, usize)]) -> bool {
        let input = self.definition.inputs(node)[index];
        let found = overwriters.binary_search_by_key(&self.viewed[input as usize], |&(old, _)| old);
        let Ok((old, output)) = found.map(|at| overwriters[at]) else { return false };
        let works_in_place = match &node.op {
            Op::Operator(selected) => {
                let positions =
                    selected.inputs.present().nth(index).zip(selected.outputs.present().nth(output));
                positions.is_some_and(|(input, output)| selected.operator.works_in_place(input, output))
            }
            Op::Custom { traits, .. } => traits.works_in_place && index == 0 && output == 0,
            _ => false,
        };
        input != old || !works_in_place
    }

    fn is_always_contiguous(&self, id: Id) -> bool {
        let value = self.definition.value(id);
        match (self.definition.constant(value), value.role) {
            (Some(constant), _) => constant.layout.is_contiguous(),
            (None, role) => role == Role::Internal && self.viewed[id as usize] == id,
        }
    }

    /// Puts copies in the place of the inputs that the node cannot read where they lie.
    fn copy_inputs(&mut self, node: &Node, inputs: &mut [Id]) -> Result<(), OutOfMemory> {
        let definition = self.definition;
        let outputs = definition.outputs(node).iter().enumerate();
        let mut overwriters =
            try_collect(outputs.filter_map(|(at, &id)| Some((definition.value(id).replaces?, at))))?;
        overwriters.sort_unstable();
        let takes_strides = !matches!(node.op, Op::Custom { traits, .. } if !traits.accepts_strides);
        for (index, &source) in definition.read_inputs(node).iter().enumerate() {
            let view = if self.destroys(node, index, &overwriters) {
                View::Copy
            } else if takes_strides || self.is_always_contiguous(source) {
                continue;
            } else {
                View::Contiguous
            };
            inputs[index] = self.add_copy(source, None)?;
            self.push(Op::View(view, 0..0), &node.title, &[source], &[inputs[index]], true)?;
        }
        Ok(())
    }

    fn add_node(&mut self, node: &Node) -> Result<(), OutOfMemory> {
        let need = schedule::need_of_node(self.definition, node, &self.needs);
        if need == Need::Nothing {
            return Ok(());
        }
        let (title, runs) = (&node.title, need == Need::Elements);
        let mut inputs = try_collect(self.definition.inputs(node).iter().copied())?;
        let mut outputs = try_collect(self.definition.outputs(node).iter().copied())?;
        if runs {
            self.copy_inputs(node, &mut inputs)?;
        }
        // These cannot write to a buffer with any strides that the caller binds.
        if let Op::View(..) | Op::Custom { .. } = node.op {
            for output in &mut outputs {
                if self.graph.value(*output).role.external().is_some() {
                    *output = self.add_copy(*output, Some(*output))?;
                }
            }
        }
        if node.op.has_scratch() {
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
