//! Operands between guard pages, and a way to run an operator on them.

use std::mem::MaybeUninit;

use fastrand::Rng;
use tensorcore::array::ArrayMut;
use tensorcore::datatype::{Datatype, Scalar};
use tensorcore::error::Result;
use tensorcore::kernels::{Run, cast};
use tensorcore::operators::{Attributes, Inputs, Job, Operator, Outline, Shapes, Signature};
use tensorcore::shape::{Layout, Shape};
use tensorcore::threadpool::Pool;

use crate::common::pages::Guarded;
use crate::common::{Overlap, any_strides, pick};

/// Elements side by side in row-major order.
#[derive(Clone, PartialEq)]
pub struct Dense {
    pub datatype: Datatype,
    pub bytes: Vec<u8>,
}

impl Dense {
    pub fn of(datatype: Datatype, values: impl IntoIterator<Item = Scalar>) -> Self {
        let mut bytes = Vec::new();
        for value in values {
            bytes.extend_from_slice(&value.wrapping_element(datatype).0[..datatype.size()]);
        }
        Self { datatype, bytes }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.datatype.size()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.datatype.size()..][..self.datatype.size()]
    }

    pub fn get_mut(&mut self, index: usize) -> &mut [u8] {
        &mut self.bytes[index * self.datatype.size()..][..self.datatype.size()]
    }

    pub fn picked(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut bytes = Vec::new();
        indices.into_iter().for_each(|index| bytes.extend_from_slice(self.get(index)));
        Self { datatype: self.datatype, bytes }
    }

    pub fn cast(&self, datatype: Datatype) -> Self {
        let mut bytes = vec![0; self.len() * datatype.size()];
        // SAFETY: both vectors hold as many elements.
        unsafe {
            cast(self.datatype, datatype).run(&Run::new(
                self.len(),
                bytes.as_mut_ptr(),
                [self.bytes.as_ptr(); _],
            ))
        };
        Self { datatype, bytes }
    }

    pub fn integers(&self) -> Vec<i64> {
        self.cast(Datatype::Int64)
            .bytes
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| i64::from_ne_bytes(bytes))
            .collect()
    }

    pub fn reals(&self) -> Vec<f64> {
        self.cast(Datatype::Fp64).bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect()
    }
}

/// The offset of each position of `dims`, in row-major order.
pub fn positions(dims: &[i64], strides: &[i64]) -> Vec<usize> {
    dims.iter().zip(strides).fold(vec![0], |starts, (&len, &stride)| {
        starts.iter().flat_map(|start| (0..len).map(move |index| start + (index * stride) as usize)).collect()
    })
}

pub fn contiguous(dims: &[i64]) -> Layout {
    Layout::contiguous(&Shape::new(dims).unwrap())
}

/// For each position of `to`, the row-major position in `dims` that broadcasts to it.
pub fn broadcast_positions(dims: &[i64], to: &[i64]) -> Vec<usize> {
    positions(to, &contiguous(dims).broadcast_strides(to.len()))
}

/// Some of the last dims, of which some have become 1.
pub fn any_that_broadcast(rng: &mut Rng, dims: &[i64]) -> Vec<i64> {
    dims[rng.usize(..=dims.len())..].iter().map(|&dim| if rng.bool() { 1 } else { dim }).collect()
}

/// Mostly `result`, and otherwise any datatype that it may be cast to.
pub fn any_output_datatype(rng: &mut Rng, result: Datatype) -> Datatype {
    let other = pick(rng, &Datatype::PLAIN);
    if rng.u8(..3) == 0 && other.category() >= result.category() { other } else { result }
}

/// The axis, counted from either end.
pub fn any_spelling(rng: &mut Rng, axis: usize, rank: usize) -> i64 {
    axis as i64 - if rng.bool() { rank.max(1) as i64 } else { 0 }
}

/// Full of random bytes, its gaps included.
pub struct Operand {
    pub datatype: Datatype,
    pub layout: Layout,
    pub memory: Guarded,
    /// What the memory held before the operator ran.
    before: Vec<u8>,
}

impl Operand {
    pub fn input(rng: &mut Rng, datatype: Datatype, dims: &[i64]) -> Self {
        let overlap = if rng.u8(..4) == 0 { Overlap::Any } else { Overlap::None };
        Self::new(rng, datatype, dims, overlap)
    }

    pub fn output(rng: &mut Rng, datatype: Datatype, dims: &[i64]) -> Self {
        Self::new(rng, datatype, dims, Overlap::None)
    }

    fn new(rng: &mut Rng, datatype: Datatype, dims: &[i64], overlap: Overlap) -> Self {
        let strided = Layout::new(&Shape::new(dims).unwrap(), &any_strides(rng, dims, overlap), 0).unwrap();
        let layout = if rng.bool() { contiguous(dims) } else { strided };
        let mut memory = Guarded::new(layout.storage_size(datatype).unwrap(), rng.u8(..4) != 0);
        rng.fill(memory.bytes());
        Self { datatype, layout, before: memory.bytes().to_vec(), memory }
    }

    /// Contiguous zeros, in pages that are not yet in memory. It cannot be checked.
    pub fn untouched(datatype: Datatype, dims: &[i64]) -> Self {
        let layout = contiguous(dims);
        Self {
            datatype,
            layout,
            before: Vec::new(),
            memory: Guarded::new(layout.storage_size(datatype).unwrap(), false),
        }
    }

    /// Gives each element a new value.
    pub fn holding(mut self, mut value: impl FnMut() -> Scalar) -> Self {
        let count = self.layout.shape().num_elements();
        self.store(&Dense::of(self.datatype, (0..count).map(|_| value())));
        self.memory.bytes().copy_from_slice(&self.before);
        self
    }

    fn store(&mut self, elements: &Dense) {
        let (size, positions) = (self.datatype.size(), positions(self.layout.dims(), self.layout.strides()));
        assert_eq!(positions.len(), elements.len());
        for (index, position) in positions.into_iter().enumerate() {
            self.before[position * size..][..size].copy_from_slice(elements.get(index));
        }
    }

    /// The elements before the operator ran.
    pub fn elements(&self) -> Dense {
        Dense { datatype: self.datatype, bytes: self.before.clone() }
            .picked(positions(self.layout.dims(), self.layout.strides()))
    }

    /// Checks that it holds these elements, cast to its datatype, and that its gaps are as they were.
    #[track_caller]
    pub fn check(mut self, elements: &Dense, context: impl std::fmt::Debug) {
        self.store(&elements.cast(self.datatype));
        if let Some(byte) = self.memory.bytes().iter().zip(&self.before).position(|(a, b)| a != b) {
            let (dims, strides) = (self.layout.dims(), self.layout.strides());
            panic!(
                "byte {byte} of {} {dims:?} with strides {strides:?} is wrong: {context:?}",
                self.datatype
            );
        }
    }
}

/// Selects, checks and runs an operator. An output may be one of the inputs, if it works in place.
pub fn run(
    attributes: &Attributes,
    inputs: &[&Operand],
    outputs: &[Option<&Operand>],
    pool: Pool,
) -> Result<()> {
    run_with(attributes, inputs, outputs, pool, true)
}

/// Without `checks`, it is as if another thread had changed the elements after they were checked.
pub fn run_with(
    attributes: &Attributes,
    inputs: &[&Operand],
    outputs: &[Option<&Operand>],
    pool: Pool,
    checks: bool,
) -> Result<()> {
    let output = |position: usize| outputs.get(position).copied().flatten();
    let outlines: Vec<_> =
        inputs.iter().map(|x| Some(Outline::new(x.datatype, &x.layout, x.memory.data))).collect();
    let datatypes = &mut std::array::from_fn(|position| Some(output(position)?.datatype));
    let operator = Operator::select(attributes, &mut Signature::new(&outlines, outputs.len(), datatypes))?;
    let shapes = Shapes::new(&outlines);
    for (position, output) in
        outputs.iter().enumerate().filter_map(|(position, output)| Some((position, (*output)?)))
    {
        assert_eq!(operator.shape(shapes, position)?.dims(), output.layout.dims());
        let is_input = |input: &usize| std::ptr::eq(inputs[*input], output);
        assert!((0..inputs.len()).filter(is_input).all(|input| operator.works_in_place(input, position)));
    }
    let mut scratch = Guarded::new(operator.scratch_size(shapes, pool)?.next_multiple_of(16), true);
    // SAFETY: each operand owns memory for its layout, and the shapes are the operator's.
    unsafe {
        let inputs = Inputs::new(&outlines);
        if checks {
            operator.check(inputs, pool)?;
        }
        let outputs = std::array::from_fn(|position| {
            output(position).map(|output| ArrayMut::new(output.memory.data, output.datatype, &output.layout))
        });
        let scratch =
            std::slice::from_raw_parts_mut(scratch.data.cast::<MaybeUninit<u8>>(), scratch.bytes().len());
        operator.run(Job { inputs, outputs, scratch, pool });
    }
    Ok(())
}
