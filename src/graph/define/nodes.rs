//! Adding nodes to a definition.

use arrayvec::ArrayVec;

use super::dims::{Term, check_no_code};
use super::{MAX_NODES, MAX_OPERANDS, Subgraph};
use crate::abi::TC_NO_VALUE;

use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result, invalid, unsupported};
use crate::fallible::{TryGrow, try_arc, try_collect};
use crate::graph::custom::{CustomTraits, SharedCustom};
use crate::graph::model::{Id, Role, Title};
use crate::graph::op::{Op, Positions, Selected, View};
use crate::graph::text::Name;
use crate::operators::{Attributes, Operator, OperatorType, Outline, Signature, Work};
use crate::shape::{DimOrder, MAX_DIMS, check_rank};

type Terms = ArrayVec<Term, MAX_DIMS>;

impl Subgraph {
    /// Checks what every node must keep to. Only an operator's operands may be absent.
    fn begin_node(
        &self,
        kind: &'static str,
        [inputs, outputs]: [&[Id]; 2],
        is_operator: bool,
    ) -> Result<Title> {
        Error::check_limit("nodes", self.graph.nodes.len() + 1, MAX_NODES)?;
        let num_operands = self.graph.operands.len() + inputs.len() + outputs.len();
        Error::check_limit("inputs and outputs of nodes", num_operands, MAX_OPERANDS)?;
        let is_present = |id: &Id| *id != TC_NO_VALUE || !is_operator;
        inputs.iter().copied().filter(is_present).try_for_each(|input| self.value(input).map(drop))?;
        for output in outputs.iter().copied().filter(is_present) {
            let value = self.value(output)?;
            if let Role::Input(_) | Role::Constant(_) = value.role {
                return Err(value.wrong_role("internal or an external output, to be a node's output"));
            }
            if let Some(producer) = value.producer {
                let producer = self.graph.nodes[producer as usize].label();
                return Err(invalid!("{} is already the output of {producer}", value.label()));
            }
        }
        if outputs.len() > 1 {
            let mut sorted = try_collect(outputs.iter().copied().filter(is_present))?;
            sorted.sort_unstable();
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(invalid!(
                    "{} is among the node's outputs twice",
                    self.graph.value(pair[0]).label()
                ));
            }
        }
        Ok(Title { kind, number: self.graph.nodes.len() as u32, name: Name::default() })
    }

    /// `None` for an absent operand.
    fn datatype(&self, id: Id) -> Option<Datatype> {
        (id != TC_NO_VALUE).then(|| self.graph.value(id).datatype)
    }

    fn check_plain(&self, title: &Title, ids: &[Id]) -> Result<()> {
        match ids.iter().find(|&&id| self.datatype(id).is_some_and(Datatype::is_quantized)) {
            Some(&id) => Err(unsupported!(
                "{} cannot work on {}, which is quantized: convert it to or from a float first",
                title.label(),
                self.graph.value(id).label()
            )),
            None => Ok(()),
        }
    }

    fn check_same_datatype(&self, title: &Title, input: Id, output: Id) -> Result<()> {
        self.check_plain(title, &[input, output])?;
        let [input, output] = [input, output].map(|id| self.graph.value(id));
        let (found, expected) = (input.datatype, output.datatype);
        if found == expected {
            return Ok(());
        }
        let (node, input, output) = (title.label(), input.label(), output.label());
        Err(invalid!("{node} needs one datatype, but {input} is {found} and {output} is {expected}"))
    }

    pub fn define_operator(&mut self, attributes: &Attributes, inputs: &[Id], outputs: &[Id]) -> Result<()> {
        attributes.kind.check_num_operands(inputs.len(), outputs.len())?;
        let title = self.begin_node(attributes.name(), [inputs, outputs], true)?;
        let check_param = |&param| check_no_code(param, "a param", self.graph.expressions.len());
        attributes.params.iter().try_for_each(check_param).map_err(|error| title.blame(error))?;
        // Quantized values are unknown to the operators, which are selected as if for floats.
        let plain = |id| self.datatype(id).map(|own| if own.is_quantized() { Datatype::Fp32 } else { own });
        let outlines = try_collect(inputs.iter().map(|&id| plain(id).map(Outline::of_type)))?;
        let stored = &mut std::array::from_fn(|position| plain(*outputs.get(position)?));
        let mut signature = Signature::new(&outlines, outputs.len(), stored);
        let selection = Operator::select(attributes, &mut signature);
        let read = if attributes.kind.reads_inputs() { inputs } else { &[] };
        let elementwise = selection.as_ref().ok().and_then(Operator::as_elementwise);
        let copy = elementwise.filter(|elementwise| matches!(elementwise.work, Work::Copy));
        let op = match copy.and_then(|_| self.dynamic_conversion(inputs[0], outputs[0])) {
            Some(op) => op,
            None => {
                self.check_plain(&title, read)?;
                self.check_plain(&title, outputs)?;
                Op::Operator(try_arc(Selected {
                    operator: selection.map_err(|error| title.blame(error))?,
                    inputs: Positions::of(inputs),
                    outputs: Positions::of(outputs),
                    num_read: read.iter().filter(|&&id| id != TC_NO_VALUE).count(),
                })?)
            }
        };
        Ok(self.graph.push_node(op, title, inputs, outputs)?)
    }

    /// What a copy does between a float and a quantized value.
    fn dynamic_conversion(&self, input: Id, output: Id) -> Option<Op> {
        let (from, to) = (self.datatype(input)?, self.datatype(output)?);
        match (from.is_quantized(), to.is_quantized()) {
            (false, true) if from.category() == Category::Float => Some(Op::Quantize),
            (true, false) if to.category() >= Category::Float => Some(Op::Dequantize),
            _ => None,
        }
    }

    /// The operator, for inputs that need no promotion.
    pub fn define_concatenate(&mut self, axis: i64, inputs: &[Id], output: Id) -> Result<()> {
        let attributes = Attributes { axes: &[axis], ..Attributes::new(OperatorType::Concatenate, &[]) };
        let title = self.begin_node(attributes.name(), [inputs, &[output]], false)?;
        if inputs.is_empty() {
            return Err(title.blame(Error::no_inputs()));
        }
        inputs.iter().try_for_each(|&input| self.check_same_datatype(&title, input, output))?;
        self.define_operator(&attributes, inputs, &[output])
    }

    /// `like` may be absent, unless a term needs it.
    fn define_view(
        &mut self,
        (kind, view): (&'static str, View),
        [input, like, output]: [Id; 3],
        terms: &dyn Fn(&Self, &Title) -> Result<Terms>,
    ) -> Result<()> {
        let num_inputs = if view == View::Permute { 1 } else { 2 };
        let title = self.begin_node(kind, [&[input; 2][..num_inputs], &[output]], false)?;
        self.check_same_datatype(&title, input, output)?;
        let (terms, start) = (terms(self, &title)?, self.graph.terms.len() as u32);
        self.check_like(like, &terms).map_err(|error| title.blame(error))?;
        // `tc_set_slice_bounds` may ask for a dim later, which is then the input's.
        let inputs = &[input, if like == TC_NO_VALUE { input } else { like }][..num_inputs];
        self.graph.terms.try_make_room(terms.len())?;
        self.graph.push_node(Op::View(view, start..start + terms.len() as u32), title, inputs, &[output])?;
        self.graph.terms.extend(terms);
        Ok(())
    }

    fn dims(&self, title: &Title, dims: &[i64]) -> Result<Terms> {
        check_rank(dims.len())?;
        let checked = |&dim| match self.term(dim)? {
            Term::Number(..-1) => Err(title.blame(invalid!(
                "dim {dim} is not a size, -1, TC_DIM_OF_AXIS plus an axis, or one of the graph's dims"
            ))),
            term => Ok(term),
        };
        dims.iter().map(checked).collect()
    }

    pub fn define_reshape(&mut self, dims: &[i64], input: Id, like: Id, output: Id) -> Result<()> {
        self.define_view(("reshape", View::Reshape), [input, like, output], &|own, title| {
            own.dims(title, dims)
        })
    }

    pub fn define_expand(&mut self, dims: &[i64], input: Id, like: Id, output: Id) -> Result<()> {
        self.define_view(("expand", View::Expand), [input, like, output], &|own, title| own.dims(title, dims))
    }

    pub fn define_permute(&mut self, axes: &[i64], input: Id, output: Id) -> Result<()> {
        self.define_view(("permute", View::Permute), [input, TC_NO_VALUE, output], &|_, title| {
            check_rank(axes.len())?;
            DimOrder::from_axes(axes, axes.len()).map_err(|error| title.blame(error))?;
            Ok(axes.iter().copied().map(Term::Number).collect())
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
        self.define_view(("slice", View::Slice), [input, like, output], &|own, title| {
            if step <= 0 {
                return Err(title.blame(Error::step_not_positive(step)));
            }
            Ok(Terms::from_iter([Term::Number(axis), own.term(start)?, own.term(end)?, Term::Number(step)]))
        })
    }

    pub fn define_custom(
        &mut self,
        custom: &SharedCustom,
        name: Name,
        traits: CustomTraits,
        inputs: &[Id],
        outputs: &[Id],
    ) -> Result<()> {
        let title = Title { name, ..self.begin_node("custom", [inputs, outputs], false)? };
        if traits.works_in_place && (inputs.is_empty() || outputs.is_empty()) {
            return Err(invalid!("{} needs an input and an output for TC_FLAG_IN_PLACE", title.label()));
        }
        self.customs.try_make_room(1)?;
        self.graph.push_node(
            Op::Custom { index: self.customs.len() as u32, traits },
            title,
            inputs,
            outputs,
        )?;
        custom.adopt();
        self.customs.push(custom.clone());
        Ok(())
    }
}
