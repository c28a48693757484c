//! What the caller asks of the next reshape: shapes, bounds and integers.

use super::lookahead;
use super::views::KnownViews;
use crate::datatype::Scalar;
use crate::error::{Result, invalid, unsupported};
use crate::fallible::{OutOfMemory, try_filled, try_with_capacity};
use crate::graph::compile::Program;
use crate::graph::define::dims::{Expression, Term, check_no_code};
use crate::graph::lists::Worklist;
use crate::graph::model::{Id, Role};
use crate::graph::op::{Op, View};
use crate::graph::runtime::{Owed, Runtime};
use crate::shape::{Extent, Shape, ShapeRef};
use crate::threadpool::Pool;

/// What the caller has asked for, and what the geometry does not reflect yet.
pub struct Requests {
    /// One for each external value; only inputs have any.
    pub shapes: Vec<Option<Shape>>,
    /// The latest of each expression.
    pub results: Vec<i64>,
    /// By their positions among the external values.
    pub stale_inputs: Worklist,
    pub stale_nodes: Worklist,
    /// Custom nodes whose shapes may change though their inputs do not.
    pub impure_nodes: Worklist,
    pub known_views: KnownViews,
    /// The pool that scratch is sized for. It then stays, so that smaller shapes never need more.
    pub pool: Option<Pool>,
    /// Nodes that the last long pass reshaped, as many as there is room for.
    pub visited: Vec<u32>,
}

impl Requests {
    pub fn new(program: &Program) -> Result<Self, OutOfMemory> {
        let mut requests = Self {
            shapes: try_filled(None, program.externals.len())?,
            results: try_filled(0, program.graph.expressions.len())?,
            stale_inputs: Worklist::new(program.externals.len())?,
            stale_nodes: Worklist::new(program.graph.nodes.len())?,
            impure_nodes: Worklist::new(program.graph.nodes.len())?,
            known_views: KnownViews::new(),
            pool: None,
            visited: try_with_capacity(program.graph.nodes.len().min(lookahead::MAX_NODES))?,
        };
        requests.make_all_stale();
        Ok(requests)
    }

    pub fn make_all_stale(&mut self) {
        self.stale_inputs.add_all();
        self.stale_nodes.add_all();
    }

    /// For an external value that has got or lost strides.
    pub fn restride(&mut self, program: &Program, id: Id) {
        let value = program.graph.value(id);
        if let Role::Input(position) = value.role {
            self.stale_inputs.add(position);
        }
        value.producer.into_iter().chain(program.maker(id)).for_each(|node| self.stale_nodes.add(node));
        // A custom node writes state directly only in a buffer without strides, even if its layout stays.
        let (graph, mut state) = (&program.graph, Some(id));
        while let Some(old) = state.take().filter(|&old| graph.value(old).is_replaced) {
            for &position in program.dependents.of_place.of(old) {
                self.stale_nodes.add(position);
                let node = &graph.nodes[position as usize];
                // A custom node may have any number of outputs, and its export has the one that is sought.
                let outputs = if let Op::Custom { .. } = node.op { &[] } else { graph.outputs(node) };
                state = state.or(outputs.iter().copied().find(|&new| graph.value(new).replaces == Some(old)));
            }
        }
    }
}

impl Runtime {
    pub fn request_shape(&mut self, id: Id, dims: &[i64]) -> Result<()> {
        let value = self.program.defined(id)?;
        let Role::Input(position) = value.role else {
            return Err(value.wrong_role("an external input"));
        };
        let blame = |error| self.program.graph.blame(id, error);
        let shape = ShapeRef::new(dims).map_err(blame)?;
        shape.size(value.datatype).map_err(blame)?;
        if value.params.is_some() {
            Extent::of(&shape.into(), value.datatype, value.num_nonbatch_dims.into()).map_err(blame)?;
        }
        self.requests.shapes[position as usize] = Some(shape.into());
        self.requests.stale_inputs.add(position);
        self.reshape_owed = Owed::For(id);
        Ok(())
    }

    pub fn request_slice(&mut self, id: Id, start: i64, end: i64) -> Result<()> {
        let (value, graph) = (self.program.defined(id)?, &self.program.graph);
        let maker = self.program.maker(id).map(|position| (position, &graph.nodes[position as usize].op));
        let Some((position, Op::View(View::Slice, terms))) = maker else {
            return Err(invalid!(
                "{} is not the output of a slice node, or no output depends on it",
                value.label()
            ));
        };
        // The node was not ordered after an expression that it did not have.
        let bound = |code| match Term::decode(code, graph.expressions.len())? {
            Term::Expression(number) => Err(unsupported!(
                "dim expression {number} cannot become a slice's bound after its definition: define the slice with it"
            )),
            term => Ok(term),
        };
        let (first, bounds) = (terms.start as usize + 1, [bound(start)?, bound(end)?]);
        self.program.graph.terms[first..first + 2].copy_from_slice(&bounds);
        self.requests.stale_nodes.add(position);
        self.reshape_owed = Owed::For(id);
        Ok(())
    }

    pub fn request_integer(&mut self, code: i64, value: i64) -> Result<()> {
        let expressions = &mut self.program.graph.expressions;
        check_no_code(Scalar::Int(value), "value", expressions.len())?;
        let number = Term::decode(code, expressions.len())?
            .expression()
            .ok_or_else(|| invalid!("{code} is not a dim that tc_define_integer gave for this graph"))?;
        let Expression::Integer(integer) = &mut expressions[number as usize] else {
            return Err(invalid!("dim expression {number} is worked out, but must be an integer, to be set"));
        };
        *integer = value;
        let id = self.program.value_of_expression(number);
        self.program.maker(id).into_iter().for_each(|node| self.requests.stale_nodes.add(node));
        self.reshape_owed = Owed::For(id);
        Ok(())
    }
}
