//! Random tensors, and the same elements in other layouts.

use fastrand::Rng;
use tensorcore::abi::UnaryOp;
use tensorcore::call::lists::{List, ListName, Plan, Source};
use tensorcore::call::{Options, Sizing, apply_elementwise};
use tensorcore::datatype::Datatype;
use tensorcore::error::Result;
use tensorcore::operators::Attributes;
use tensorcore::shape::{Layout, Shape};
use tensorcore::tensor::{Tensor, TensorHandle};
use tensorcore::threadpool::Pool;

pub use crate::common::{pick, three_threads};

pub const FLOATS: [Datatype; 4] = [Datatype::Fp16, Datatype::Bf16, Datatype::Fp32, Datatype::Fp64];

/// Mostly small, often empty, and now and then enough for a pool.
pub fn random_shapes(random: &mut Rng) -> Vec<Shape> {
    let has_large = random.u8(..12) == 0;
    (0..random.usize(1..24))
        .map(|_| match random.u8(..8) {
            0 if has_large => vec![random.i64(50..250), random.i64(200..300)],
            1 => vec![random.i64(..300).max(0)],
            _ => (0..random.usize(..4)).map(|_| random.i64(0..7)).collect(),
        })
        .map(|dims| Shape::new(&dims).unwrap())
        .collect()
}

/// Deletes its handle.
pub struct Owned(pub TensorHandle);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.delete().unwrap();
    }
}

impl Owned {
    pub fn of(tensor: Tensor) -> Self {
        Self(TensorHandle::reserve().unwrap().fill(tensor))
    }

    pub fn new(datatype: Datatype, layout: &Layout) -> Self {
        Self(tensorcore::tensor::create(datatype, layout.borrowed(), None, false, false).unwrap())
    }

    fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        let tensor = self.0.lock().unwrap();
        match tensor.byte_range().len() {
            0 => work(&mut []),
            // SAFETY: these are the tensor's bytes, and no other thread has it.
            size => work(unsafe { std::slice::from_raw_parts_mut(tensor.data(), size) }),
        }
    }

    /// Contiguous, with any bits at all.
    pub fn random_bits(random: &mut Rng, datatype: Datatype, shape: &Shape) -> Self {
        let tensor = Self::new(datatype, &Layout::contiguous(shape));
        tensor.with_bytes(|bytes| random.fill(bytes));
        tensor
    }

    /// Contiguous, with values from 0 to 1.
    pub fn random_values(random: &mut Rng, datatype: Datatype, shape: &Shape) -> Self {
        let doubles = Self::new(Datatype::Fp64, &Layout::contiguous(shape));
        doubles.with_bytes(|bytes| bytes.as_chunks_mut().0.fill_with(|| random.f64().to_ne_bytes()));
        doubles.copied(datatype, &Layout::contiguous(shape))
    }

    pub fn describe(&self) -> (Datatype, Shape) {
        let tensor = self.0.lock().unwrap();
        (tensor.datatype(), *tensor.shape())
    }

    fn copied(&self, datatype: Datatype, layout: &Layout) -> Self {
        let copy = Self::new(datatype, layout);
        apply(Attributes::unary(UnaryOp::Convert, &[]), [copy.0, self.0]).unwrap();
        copy
    }

    pub fn contiguous(&self) -> Self {
        let (datatype, shape) = self.describe();
        self.copied(datatype, &Layout::contiguous(&shape))
    }

    /// A copy with its dims in any order, and perhaps with gaps.
    pub fn scattered(&self, random: &mut Rng) -> Self {
        let (datatype, shape) = self.describe();
        let mut order: Vec<usize> = (0..shape.rank()).collect();
        random.shuffle(&mut order);
        let (mut strides, mut stride) = (vec![0; shape.rank()], random.i64(1..3));
        for axis in order {
            strides[axis] = stride;
            stride *= shape.dims()[axis].max(1) + random.i64(0..2);
        }
        self.copied(datatype, &Layout::new(&shape, &strides, random.i64(0..3)).unwrap())
    }

    /// The elements' bytes, in the order of their indices.
    pub fn bytes(&self) -> Vec<u8> {
        self.contiguous().with_bytes(|bytes| bytes.to_vec())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub is_strided: bool,
    pub is_planned: bool,
    pub pool: Pool,
}

impl Route {
    pub fn all() -> impl Iterator<Item = Self> {
        let pool = |shares| if shares { three_threads() } else { Pool::NONE };
        (0..8).map(move |bits| Self {
            is_strided: bits & 1 != 0,
            is_planned: bits & 2 != 0,
            pool: pool(bits & 4 != 0),
        })
    }

    /// Calls `call` on copies of the lists, and returns its result and the bytes of the copies.
    pub fn run<T>(
        self,
        random: &mut Rng,
        lists: &[Vec<Owned>],
        written: u32,
        call: impl FnOnce(Source, Pool) -> Result<T>,
    ) -> Result<(T, Vec<Vec<Vec<u8>>>)> {
        let mut copy =
            |tensor: &Owned| if self.is_strided { tensor.scattered(random) } else { tensor.contiguous() };
        let copies: Vec<Vec<Owned>> = lists.iter().map(|list| list.iter().map(&mut copy).collect()).collect();
        let handles: Vec<_> = copies.iter().map(|list| handles_of(list)).collect();
        let lists = numbered(&handles);
        let result = if self.is_planned {
            let numbers: Vec<_> = lists.iter().map(|list| list.name).enumerate().collect();
            call(
                Source::Planned { plan: &Plan::create(&lists, written, true)?.0, lists: &numbers },
                self.pool,
            )
        } else {
            call(direct(&lists), self.pool)
        }?;
        Ok((result, copies.iter().map(|list| list.iter().map(Owned::bytes).collect()).collect()))
    }
}

pub fn handles_of(tensors: &[Owned]) -> Vec<TensorHandle> {
    tensors.iter().map(|tensor| tensor.0).collect()
}

pub fn numbered(handles: &[Vec<TensorHandle>]) -> Vec<List<'_>> {
    handles
        .iter()
        .enumerate()
        .map(|(number, tensors)| List { name: ListName::Numbered(number), tensors })
        .collect()
}

pub fn direct<'a>(lists: &'a [List<'a>]) -> Source<'a> {
    Source::Direct { lists, may_mix: true, strict: false }
}

/// The call on single tensors: the output, which keeps its shape, and then the inputs.
pub fn apply<const N: usize>(attributes: Attributes, tensors: [TensorHandle; N]) -> Result<()> {
    apply_elementwise(&attributes, tensors, Sizing::Kept, Options { strict: true, pool: Pool::NONE })
}
