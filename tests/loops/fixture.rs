//! Operands in random layouts, in memory that faults or shows when an access strays.

use fastrand::Rng;
use tensorcore::datatype::{Datatype, Element};
use tensorcore::kernels::{Run, cast};
use tensorcore::loops::Operand;

pub use crate::common::pages::Guarded;
pub use crate::common::*;

pub const ONE_OF_EACH_SIZE: [Datatype; 5] =
    [Datatype::Uint8, Datatype::Int16, Datatype::Int32, Datatype::Int64, Datatype::Complex128];

/// An operand full of random bytes, gaps included, beside a model of what it should hold.
pub struct Array {
    pub datatype: Datatype,
    pub strides: Vec<i64>,
    memory: Guarded,
    /// The bytes before the first element, which misalign it.
    lead: usize,
    /// Each element's place in `model`, in row-major order.
    offsets: Vec<usize>,
    model: Vec<u8>,
}

impl Array {
    pub fn any(rng: &mut Rng, datatype: Datatype, dims: &[i64], overlap: Overlap) -> Self {
        let strides = any_strides(rng, dims, overlap);
        Self::new(rng, datatype, dims, strides)
    }

    pub fn new(rng: &mut Rng, datatype: Datatype, dims: &[i64], strides: Vec<i64>) -> Self {
        let size = datatype.size();
        let at_end = rng.u8(..3) != 0;
        let lead = if at_end || rng.bool() { rng.usize(..64) } else { 0 };
        let mut offsets = vec![lead];
        for (&len, &stride) in dims.iter().zip(&strides) {
            let along = |&start: &usize| (0..len).map(move |index| start + (index * stride) as usize * size);
            offsets = offsets.iter().flat_map(along).collect();
        }
        let mut model = vec![0; offsets.last().map_or(0, |last| last + size) + if at_end { 0 } else { 64 }];
        rng.fill(&mut model);
        let mut memory = Guarded::new(model.len(), at_end);
        memory.bytes().copy_from_slice(&model);
        Self { datatype, strides, memory, lead, offsets, model }
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand { datatype: self.datatype, strides: &self.strides }
    }

    pub fn data(&self) -> *mut u8 {
        self.memory.data.wrapping_add(self.lead)
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// The model's elements in row-major order, cast to `datatype`.
    pub fn expected(&self, datatype: Datatype) -> Vec<u8> {
        let size = self.datatype.size();
        let mut dense = Vec::with_capacity(self.len() * size);
        self.offsets.iter().for_each(|&offset| dense.extend_from_slice(&self.model[offset..offset + size]));
        convert(dense, self.datatype, datatype)
    }

    /// Stores row-major elements of `datatype` in the model, from element `first` on.
    pub fn expect(&mut self, first: usize, elements: Vec<u8>, datatype: Datatype) {
        let size = self.datatype.size();
        for (element, &offset) in
            convert(elements, datatype, self.datatype).chunks(size).zip(&self.offsets[first..])
        {
            self.model[offset..offset + size].copy_from_slice(element);
        }
    }

    pub fn expect_all(&mut self, value: &Element) {
        self.expect(0, value.0[..self.datatype.size()].repeat(self.len()), self.datatype);
    }

    #[track_caller]
    pub fn check(&mut self, context: impl std::fmt::Debug) {
        let actual = self.memory.bytes();
        if actual != self.model {
            let first = actual.iter().zip(&self.model).position(|(a, b)| a != b).unwrap() as isize
                - self.lead as isize;
            panic!("byte {first} of {} with strides {:?} is wrong: {context:?}", self.datatype, self.strides);
        }
    }
}

fn convert(elements: Vec<u8>, from: Datatype, to: Datatype) -> Vec<u8> {
    if from == to {
        return elements;
    }
    let len = elements.len() / from.size();
    let mut converted = vec![0; len * to.size()];
    let run = Run::new(len, converted.as_mut_ptr(), [elements.as_ptr(); 3]);
    // SAFETY: both vectors hold `len` elements.
    unsafe { cast(from, to).run(&run) };
    converted
}
