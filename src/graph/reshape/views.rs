//! Propagation through views: when they share their source's bytes, and when they are copies.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::Propagation;
use super::geometry::Placement;
use super::layouts::Key;
use crate::error::{Result, invalid, lent};
use crate::graph::define::dims::Term;
use crate::graph::model::{Id, Node, widened};
use crate::graph::op::View;
use crate::shape::{MAX_DIMS, Shape, resolve_axis};

type Numbers = ArrayVec<i64, MAX_DIMS>;

/// A view that this pass has worked out. A model's layers take the same views of the same layouts.
pub struct Known {
    source: Key,
    view: View,
    numbers: Numbers,
    viewed: Key,
    /// It is a view only for some strides.
    depends_on_strides: bool,
}

/// Valid for one pass, in which no layout is dropped.
pub type KnownViews = ArrayVec<Known, 16>;

impl Propagation<'_> {
    #[inline(never)]
    pub fn view(&mut self, node: &Node, view: View, terms: &Range<u32>) -> Result<()> {
        let graph = &self.program.graph;
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        let source = *self.geometry.placement(inputs[0]);
        let shape = self.geometry.shape(inputs[0]);
        let like = self.geometry.shape(inputs[1.min(inputs.len() - 1)]);
        let (terms, mut numbers) = (&graph.terms[widened(terms)], Numbers::new());
        for &term in terms {
            match (term, term.evaluate(like, &self.requests.results)?) {
                (Term::Expression(number), dim @ ..0) if view != View::Slice => {
                    return Err(invalid!("dim expression {number} is {dim}, but a dim cannot be negative"));
                }
                (_, number) => numbers.push(number),
            }
        }
        let (may_share, stays_contiguous) = match view {
            View::Permute | View::Expand => (true, false),
            View::Slice => {
                let axis = resolve_axis(numbers[0], shape.rank())?;
                check_bounds([terms[1], terms[2]], [numbers[1], numbers[2]], axis, shape.dims()[axis])?;
                (true, source.stays_contiguous && axis == 0 && numbers[3] == 1)
            }
            View::Reshape => (!self.plan.always_copies(output), source.stays_contiguous),
            View::Contiguous => (!self.plan.always_copies(output), true),
            View::Copy => (false, true),
        };
        let shared =
            if may_share { self.shared_layout(source.layout, view, &numbers, output)? } else { None };
        let Some((layout, depends_on_strides)) = shared else {
            let shape = self.geometry.shape(inputs[0]);
            return self
                .place(output, &if view == View::Reshape { shape.reshape(&numbers)? } else { *shape });
        };
        // A view that smaller shapes may turn into a copy is fragile: it gets the bytes for one now.
        let is_fragile = depends_on_strides && !source.stays_contiguous;
        let size = self.geometry.layouts.get(layout).shape().size(graph.value(output).datatype)?;
        let size = if is_fragile { size } else { 0 };
        self.set(output, Placement { layout, home: source.home, size, is_optional: false, stays_contiguous });
        Ok(())
    }

    /// The view's layout, and whether it depends on the strides; `None` where it must be a copy.
    #[inline]
    fn shared_layout(
        &mut self,
        source: Key,
        view: View,
        numbers: &Numbers,
        output: Id,
    ) -> Result<Option<(Key, bool)>> {
        let (layouts, known_views) = (&self.geometry.layouts, &mut self.requests.known_views);
        let is_same =
            |known: &&Known| known.source == source && known.view == view && known.numbers.iter().eq(numbers);
        if let Some(known) = known_views.iter().find(is_same) {
            return Ok(Some((known.viewed, known.depends_on_strides)));
        }
        let layout = layouts.get(source);
        let viewed = match view {
            View::Permute => layout.permute(numbers),
            View::Expand => layout.expand(numbers),
            View::Slice => layout.slice(numbers[0], numbers[1], numbers[2], numbers[3]),
            View::Reshape => match layout.view_as(&layout.shape().reshape(numbers)?) {
                Some(viewed) => Ok(viewed),
                None => return Ok(None),
            },
            View::Contiguous | View::Copy => return Ok(layout.is_contiguous().then_some((source, true))),
        };
        let viewed = lent!(viewed);
        // Nothing may fail between the making of a key and its use.
        viewed.shape().size(self.program.graph.value(output).datatype)?;
        let depends_on_strides = view == View::Reshape && !only_splits(layout.shape(), viewed.shape());
        let viewed = self.geometry.key_for(output, viewed);
        if known_views.is_full() {
            known_views.clear();
        }
        known_views.push(Known { source, view, numbers: numbers.clone(), viewed, depends_on_strides });
        Ok(Some((viewed, depends_on_strides)))
    }
}

/// A bound that is worked out is never clamped: past the end, it means a cache that is too short.
fn check_bounds(terms: [Term; 2], [start, end]: [i64; 2], axis: usize, dim: i64) -> Result<()> {
    let [checks_start, checks_end] = terms.map(|term| term.expression().is_some());
    let place = |bound: i64| if bound < 0 { (bound + dim).max(0) } else { bound.min(dim) };
    let is_wrong = checks_start && !(0..=dim).contains(&start)
        || checks_end && !(0..=dim).contains(&end)
        || (checks_start || checks_end) && place(start) > place(end);
    if is_wrong {
        Err(invalid!(
            "bounds {start} and {end} are not in order within 0 to {dim}, the length of axis {axis}"
        ))
    } else {
        Ok(())
    }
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
