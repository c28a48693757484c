//! Propagation through views: when they share their source's bytes, and when they are copies.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::dims::Term;
use super::error::NodeError;
use super::geometry::Placement;
use super::model::{Node, View, widened};
use super::propagation::{Outcome, Propagation};
use crate::shape::{MAX_DIMS, Shape, resolve_axis};

impl Propagation<'_> {
    #[inline(never)]
    pub fn view(&mut self, node: &Node, view: View, terms: &Range<u32>) -> Outcome {
        let graph = &self.program.graph;
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        let source = *self.geometry.placement(inputs[0]);
        let layout = self.geometry.layout(inputs[0]);
        let like = self.geometry.shape(inputs[1.min(inputs.len() - 1)]);
        let (terms, mut numbers) = (&graph.terms[widened(terms)], ArrayVec::<i64, MAX_DIMS>::new());
        for &term in terms {
            match (term, term.evaluate(like, &self.requests.results)?) {
                (Term::Expression(number), dim @ ..0) if view != View::Slice => {
                    return Err(NodeError::NegativeDim { number, dim });
                }
                (_, number) => numbers.push(number),
            }
        }
        let may_share = || !self.plan.always_copies(output);
        // A view that smaller shapes may turn into a copy is fragile: it gets the bytes for one now.
        let (viewed, stays_contiguous, is_fragile) = match view {
            View::Permute => (layout.permute(&numbers)?, false, false),
            View::Expand => (layout.expand(&numbers)?, false, false),
            View::Slice => {
                let [axis, start, end, step] = [0, 1, 2, 3].map(|at| numbers[at]);
                let position = resolve_axis(axis, layout.shape().rank())?;
                check_bounds([terms[1], terms[2]], [start, end], position, layout.dims()[position])?;
                let takes_rows = step == 1 && position == 0;
                (layout.slice(axis, start, end, step)?, source.stays_contiguous && takes_rows, false)
            }
            View::Contiguous if layout.is_contiguous() && may_share() => {
                (*layout, true, !source.stays_contiguous)
            }
            View::Contiguous | View::Copy => return self.place(output, &{ *layout.shape() }),
            View::Reshape => match layout.reshape(&numbers).ok().filter(|_| may_share()) {
                Some(viewed) => {
                    let is_fragile = !source.stays_contiguous && !only_splits(layout.shape(), viewed.shape());
                    (viewed, source.stays_contiguous, is_fragile)
                }
                None => return self.place(output, &layout.shape().reshape(&numbers)?),
            },
        };
        let size = viewed.shape().size(graph.value(output).datatype)?;
        let placement = Placement {
            layout: self.geometry.layouts.any(&viewed, self.geometry.placement(output).layout),
            home: source.home,
            size: if is_fragile { size } else { 0 },
            is_optional: false,
            stays_contiguous,
        };
        self.set(output, placement);
        Ok(())
    }
}

/// A bound that is worked out is never clamped: past the end, it means a cache that is too short.
fn check_bounds(terms: [Term; 2], [start, end]: [i64; 2], axis: usize, dim: i64) -> Outcome {
    let [checks_start, checks_end] = terms.map(|term| term.expression().is_some());
    let is_wrong = checks_start && !(0..=dim).contains(&start)
        || checks_end && !(0..=dim).contains(&end)
        || (checks_start || checks_end) && (0..start).contains(&end) && start <= dim;
    if is_wrong { Err(NodeError::Bounds { start, end, axis, dim }) } else { Ok(()) }
}

/// Whether a reshape joins no dims, and so is a view whatever the strides are.
fn only_splits(from: &Shape, to: &Shape) -> bool {
    fn boundaries(shape: &Shape) -> impl Iterator<Item = i64> {
        shape.dims().iter().scan(1, |product, dim| {
            *product *= dim; // S2
            Some(*product)
        })
    }
    boundaries(from).all(|boundary| boundary == 1 || boundaries(to).any(|other| other == boundary))
}
