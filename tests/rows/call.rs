//! Operands in guarded memory, and calls on them.

use tensorcore::array::ArrayMut;
use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::kernels::{Run, cast};
use tensorcore::operators::{
    Attributes, Flag, Inputs, Job, Operator, OperatorType, Outline, ReduceOp, Shapes, Signature,
};
use tensorcore::shape::{Layout, Shape};
use tensorcore::threadpool::Pool;

use crate::common::pages::Guarded;

const POISON: u8 = 0xa5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Op {
    Reduce(ReduceOp),
    Other(OperatorType),
}

impl Op {
    pub fn all() -> Vec<Self> {
        use OperatorType::*;
        let others = [CumulativeSum, Softmax, LogSoftmax, LayerNorm, RmsNorm].map(Self::Other);
        (1..).map_while(ReduceOp::from_repr).map(Self::Reduce).chain(others).collect()
    }

    pub fn is_norm(self) -> bool {
        matches!(self, Self::Other(OperatorType::LayerNorm | OperatorType::RmsNorm))
    }

    pub fn is_extreme(self) -> bool {
        matches!(
            self,
            Self::Reduce(ReduceOp::Maximum | ReduceOp::Minimum | ReduceOp::Argmax | ReduceOp::Argmin)
        )
    }

    /// The datatype of the result, if the operator has a meaning for the input's.
    pub fn result(self, input: Datatype) -> Option<Datatype> {
        use ReduceOp::*;
        let category = input.category();
        match self {
            _ if self.is_extreme() && category == Category::Complex => None,
            Self::Reduce(Sum | Product) | Self::Other(OperatorType::CumulativeSum) => {
                Some(if category <= Category::Integer { Datatype::Int64 } else { input })
            }
            Self::Reduce(Maximum | Minimum) => Some(input),
            Self::Reduce(Argmax | Argmin) => Some(Datatype::Int64),
            Self::Reduce(Any | All) => Some(Datatype::Bool),
            Self::Reduce(Mean) => (category >= Category::Float).then_some(input),
            _ => (category == Category::Float).then_some(input),
        }
    }
}

pub struct Operand {
    pub datatype: Datatype,
    pub layout: Layout,
    memory: Guarded,
}

impl std::fmt::Debug for Operand {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {:?} by {:?}", self.datatype, self.layout.dims(), self.layout.strides())
    }
}

impl Operand {
    /// Poisoned, and next to a page that faults.
    pub fn new(datatype: Datatype, dims: &[i64], strides: Option<&[i64]>, at_end: bool) -> Self {
        let shape = Shape::new(dims).unwrap();
        let layout =
            strides.map_or(Layout::contiguous(&shape), |strides| Layout::new(&shape, strides, 0).unwrap());
        let mut memory = Guarded::new(layout.storage_size(datatype).unwrap(), at_end);
        memory.bytes().fill(POISON);
        Self { datatype, layout, memory }
    }

    /// Of each element in row-major order, in bytes.
    fn offsets(&self) -> Vec<usize> {
        let size = self.datatype.size();
        self.layout.axes().fold(vec![0], |offsets, (dim, stride)| {
            offsets
                .iter()
                .flat_map(|&start| (0..dim).map(move |index| start + (index * stride) as usize * size))
                .collect()
        })
    }

    pub fn fill(mut self, mut value: impl FnMut() -> Scalar) -> Self {
        let size = self.datatype.size();
        for offset in self.offsets() {
            let bytes = match value() {
                // Any byte but 0 is true.
                Scalar::Int(byte) if self.datatype == Datatype::Bool => [byte as u8; 16],
                value => value.wrapping_element(self.datatype).0,
            };
            self.memory.bytes()[offset..][..size].copy_from_slice(&bytes[..size]);
        }
        self
    }

    /// The elements in row-major order.
    pub fn bytes(&mut self) -> Vec<u8> {
        let (size, offsets, memory) = (self.datatype.size(), self.offsets(), &*self.memory.bytes());
        let mut bytes = Vec::with_capacity(offsets.len() * size);
        offsets.iter().for_each(|&offset| bytes.extend_from_slice(&memory[offset..][..size]));
        bytes
    }

    /// The same, after a check that nothing between them was written. It poisons them for the next call.
    pub fn take(&mut self) -> Vec<u8> {
        let (bytes, size) = (self.bytes(), self.datatype.size());
        self.offsets().iter().for_each(|&offset| self.memory.bytes()[offset..][..size].fill(POISON));
        assert!(self.memory.bytes().iter().all(|&byte| byte == POISON), "a gap was written");
        bytes
    }
}

/// Casts elements to `datatype`, which is that of `T`.
pub fn decode<T: Default + Clone>(bytes: &[u8], from: Datatype, datatype: Datatype) -> Vec<T> {
    assert_eq!(size_of::<T>(), datatype.size());
    let mut values = vec![T::default(); bytes.len() / from.size()];
    // SAFETY: both sides have that many elements.
    unsafe {
        cast(from, datatype).run(&Run::new(values.len(), values.as_mut_ptr().cast(), [bytes.as_ptr(); _]))
    };
    values
}

#[derive(Debug)]
pub struct Call {
    pub op: Op,
    pub axes: Vec<i64>,
    pub keeps_dims: bool,
    /// The correction or epsilon.
    pub param: f64,
    pub inputs: Vec<Option<Operand>>,
    pub outputs: Vec<Option<Operand>>,
}

impl Call {
    pub fn is_along(&self, axis: usize) -> bool {
        let rank = self.x().layout.dims().len() as i64;
        self.axes.is_empty() || self.axes.iter().any(|named| named.rem_euclid(rank) == axis as i64)
    }

    pub fn x(&self) -> &Operand {
        self.inputs[0].as_ref().unwrap()
    }

    pub fn output_dims(&self, output: usize) -> Vec<i64> {
        let (is_reduce, dims) = (matches!(self.op, Op::Reduce(_)), self.x().layout.dims().iter().enumerate());
        let reduced = (!is_reduce || self.keeps_dims).then_some(1);
        let dim =
            |(axis, &dim)| if (is_reduce || output > 0) && self.is_along(axis) { reduced } else { Some(dim) };
        dims.filter_map(dim).collect()
    }

    /// The bytes of each output that is present.
    pub fn run(&mut self, pool: Pool) -> Vec<Vec<u8>> {
        self.run_into(self.outputs[0].as_ref().unwrap(), pool);
        self.outputs.iter_mut().flatten().map(Operand::take).collect()
    }

    /// With `y` as the first output.
    pub fn run_into(&self, y: &Operand, pool: Pool) {
        let (kind, op) = match self.op {
            Op::Reduce(op) => (OperatorType::Reduce, op as u32),
            Op::Other(kind) => (kind, 0),
        };
        let has_param = self.op.is_norm() || self.op == Op::Reduce(ReduceOp::Variance);
        let params = &[Scalar::Float(self.param)][..has_param.into()];
        let flags = if self.keeps_dims { Flag::KeepDims as u32 } else { 0 };
        let outputs = [
            Some(y),
            self.outputs.get(1).and_then(Option::as_ref),
            self.outputs.get(2).and_then(Option::as_ref),
        ];
        let outlines = self
            .inputs
            .iter()
            .map(|x| x.as_ref().map(|x| Outline::new(x.datatype, &x.layout, x.memory.data)));
        let inputs: Vec<_> = outlines.collect();
        let datatypes = &mut outputs.map(|output| output.map(|output| output.datatype));
        let mut signature = Signature::new(&inputs, self.outputs.len(), datatypes);
        let operator =
            Operator::select(&Attributes { kind, op, axes: &self.axes, params, flags }, &mut signature)
                .unwrap();
        for output in 0..self.outputs.len() {
            assert_eq!(
                operator.shape(Shapes::new(&inputs), output).unwrap().dims(),
                self.output_dims(output)
            );
        }
        // SAFETY: each operand has memory of its own for its layout, and the shapes were just checked.
        unsafe {
            let outputs = outputs.map(|y| y.map(|y| ArrayMut::new(y.memory.data, y.datatype, &y.layout)));
            operator.run(Job { inputs: Inputs::new(&inputs), outputs, scratch: &mut [], pool });
        }
    }
}
