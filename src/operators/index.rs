//! Index and gather, which read where indices point, and index_put and scatter, which write there.

use arrayvec::ArrayVec;

use super::arguments::{accepted_axis, axis_of, bad_input, dims_of};
use super::half_sums::HalfSums;
use super::{Attributes, Family, Flag, Inputs, Job, OperatorType, Shapes, Signature};
use crate::array::Array;
use crate::datatype::Datatype;
use crate::error::{Result, invalid};
use crate::kernels::lookup::bounds::Bounds;
use crate::loops::indexing::{Lookup, find_outside};
use crate::shape::{MAX_DIMS, Shape, check_rank};
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub struct Indexed {
    axis: i64,
    /// Whether it has values, to put into a copy of x.
    puts: bool,
    /// Whether each index stands for one element, and not for a slice of x.
    is_elementwise: bool,
    adds: bool,
    adds_halves: bool,
    counts_from_end: bool,
}

impl Indexed {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        use OperatorType::*;
        let mut indexed = Self {
            axis: attributes.axes[0],
            puts: matches!(attributes.kind, IndexPut | Scatter),
            is_elementwise: matches!(attributes.kind, Gather | Scatter),
            adds: attributes.has(Flag::Accumulate),
            adds_halves: false,
            counts_from_end: attributes.has(Flag::NegativeIndices),
        };
        for input in indexed.first_indices()..signature.inputs.len() {
            let found = signature.input(input);
            if !matches!(found, Datatype::Int32 | Datatype::Int64) {
                return Err(bad_input(attributes, input, found, "indices", "int32 or int64"));
            }
        }
        let x = signature.input(0);
        if indexed.puts && signature.input(1) != x {
            let (operator, values) = (attributes.kind, signature.input(1));
            return Err(invalid!("the values of {operator} are {values}, but must have x's datatype, {x}")
                .of_input(1));
        }
        indexed.adds_halves = signature.result(0, x)?.is_half() && indexed.adds;
        Ok(indexed)
    }

    /// The position of the first index array among the inputs.
    fn first_indices(&self) -> usize {
        1 + usize::from(self.puts)
    }

    /// The shape of what index reads.
    fn indexed_shape(&self, inputs: Shapes, x: &Shape, axis: usize) -> Result<Shape> {
        let count = inputs.len() - self.first_indices();
        let Some(after) = dims_of(x).get(axis + count..) else {
            return Err(invalid!("{count} index arrays from axis {axis} on are too many for shape {x}"));
        };
        let mut room = None;
        let indices = broadcast_all(self.first_indices(), inputs.from(self.first_indices()), &mut room)?;
        check_rank(axis + indices.rank() + after.len())?;
        let mut dims = ArrayVec::<i64, MAX_DIMS>::new();
        for part in [&dims_of(x)[..axis], indices.dims(), after] {
            part.iter().for_each(|&dim| dims.push(dim));
        }
        Shape::new(&dims)
    }

    /// For shapes that have been accepted. `None` if nothing is added.
    #[inline(never)]
    fn half_sums(&self, inputs: Shapes) -> Option<HalfSums> {
        let x = inputs.get(0);
        let (axis, count) = (accepted_axis(self.axis, x), inputs.len() - self.first_indices());
        let selected = if self.is_elementwise {
            *inputs.get(self.first_indices()).with_an_axis()
        } else {
            self.indexed_shape(inputs, x, axis).ok()?
        };
        (!selected.is_empty() && !x.is_empty()).then(|| HalfSums {
            selected,
            repeating: axis..axis + count + selected.rank() - dims_of(x).len(),
            indexed: axis..axis + count,
            is_elementwise: self.is_elementwise,
        })
    }

    /// Runs a lookup by the indices, on the table's axes from `axis` on.
    #[inline(never)]
    fn follow(&self, inputs: Inputs, lookup: &Lookup, axis: usize) {
        let first = self.first_indices();
        if self.is_elementwise {
            lookup.along_axis(inputs.get(first), axis);
        } else if inputs.len() == first + 1 {
            lookup.by_array(inputs.get(first), axis);
        } else {
            let mut arrays = ArrayVec::<Array, MAX_DIMS>::new();
            let mut room = None;
            inputs.from(first).for_each(|array| arrays.push(array));
            let shape = broadcast_all(first, arrays.iter().map(Array::shape), &mut room);
            lookup.by_arrays(&arrays, shape.expect("the shapes were accepted"), axis);
        }
    }

    #[inline(never)]
    fn add_halves(&self, job: Job) {
        let (inputs, y) = (job.inputs, job.output());
        if !self.is_elementwise && inputs.len() == self.first_indices() + 1 {
            let (lookup, axis) =
                (Lookup::put(y, inputs.get(1), true, job.pool), accepted_axis(self.axis, y.shape()));
            if lookup.add_half_rows(inputs.get(self.first_indices()), axis, job.scratch) {
                return;
            }
        }
        if let Some(sums) = self.half_sums(inputs.shapes()) {
            let follow = |lookup: Lookup, axis| self.follow(inputs, &lookup, axis);
            sums.run(y, inputs.get(1), &follow, job.scratch, job.pool).expect("the shapes were accepted");
        }
    }
}

/// Most often that is the first shape, which then is not copied to the `room`. `position` is its input's.
fn broadcast_all<'a: 'b, 'b>(
    position: usize,
    mut shapes: impl Iterator<Item = &'a Shape>,
    room: &'b mut Option<Shape>,
) -> Result<&'b Shape> {
    let first = shapes.next().unwrap_or(&Shape::SCALAR);
    for (position, next) in (position + 1..).zip(shapes) {
        let all = room.as_ref().unwrap_or(first);
        if !next.broadcasts_to(all) {
            *room = Some(all.broadcast(next).map_err(|error| error.of_input(position))?);
        }
    }
    Ok(room.as_ref().unwrap_or(first))
}

/// Checks that the indices of gather or scatter have an element of `shape` for each of theirs, but for
/// their coordinate on `axis`. As in PyTorch, no indices suit any shape.
fn check_covers(shape: &Shape, role: &str, indices: &Shape, axis: Option<usize>) -> Result<()> {
    let (dims, needed) = (dims_of(shape), dims_of(indices));
    let reason = if indices.is_empty() {
        return Ok(());
    } else if dims.len() != needed.len() {
        "they need as many dims"
    } else if (0..dims.len()).all(|other| Some(other) == axis || needed[other] <= dims[other]) {
        return Ok(());
    } else if axis.is_some() {
        "they may be longer only on the axis"
    } else {
        "they may be longer on no axis"
    };
    Err(invalid!("indices of shape {indices} do not suit {role}, of shape {shape}: {reason}"))
}

impl Family for Indexed {
    /// What is put starts as x. What is read replaces its own index, but may be needed from x again.
    fn works_in_place(&self, input: usize, _: usize) -> bool {
        self.puts == (input == 0)
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let x = inputs.get(0);
        let axis = axis_of(self.axis, x)?;
        if self.is_elementwise {
            let indices = inputs.get(self.first_indices());
            check_covers(x, "x", indices, Some(axis))
                .map_err(|error| error.of_input(self.first_indices()))?;
            if !self.puts {
                return Ok(*indices);
            }
            // Values without dims are `torch.scatter`'s scalar.
            let values = inputs.get(1);
            if values.rank() != 0 {
                check_covers(values, "the values", indices, None).map_err(|error| error.of_input(2))?;
            }
        } else if self.puts {
            inputs.check_broadcasts(1, "values", &self.indexed_shape(inputs, x, axis)?)?;
        } else {
            return self.indexed_shape(inputs, x, axis);
        }
        Ok(*x)
    }

    fn scratch_size(&self, inputs: Shapes, _: Pool) -> Result<usize> {
        if !self.adds_halves {
            return Ok(0);
        }
        self.half_sums(inputs).map_or(Ok(0), |sums| sums.scratch_size(inputs.get(0)))
    }

    fn check(&self, inputs: Inputs, pool: Pool) -> Result<()> {
        let x = inputs.get(0).shape();
        for (input, axis) in (self.first_indices()..inputs.len()).zip(accepted_axis(self.axis, x)..) {
            let (indices, len) = (inputs.get(input), dims_of(x)[axis]);
            let bounds = Bounds { least: if self.counts_from_end { -len } else { 0 }, greatest: len - 1 };
            if let Some((index, position)) = find_outside(indices, bounds, pool) {
                let position = &position[..indices.shape().rank()];
                let lacks_flag = (-len..0).contains(&index);
                return Err(invalid!(
                    "index {index}, at {position:?} of inputs[{input}], is out of range for axis {axis} of shape {x}{}",
                    if lacks_flag { " without TC_FLAG_NEGATIVE_INDICES" } else { "" }
                ));
            }
        }
        Ok(())
    }

    fn run(&self, job: Job) {
        let (x, y) = (job.inputs.get(0), job.output());
        let lookup = if self.puts {
            // An array that starts where y does is the same as y.
            if x.data() != y.data() || x.datatype() != y.datatype() {
                y.copy_from(x, job.pool);
            }
            if self.adds_halves {
                return self.add_halves(job);
            }
            Lookup::put(y, job.inputs.get(1), self.adds, job.pool)
        } else {
            Lookup::take(x, y, job.pool)
        };
        self.follow(job.inputs, &lookup, accepted_axis(self.axis, x.shape()));
    }
}
