//! Shapes, and broadcasting.

use std::fmt;

use super::ShapeRef;
use crate::datatype::Datatype;
use crate::error::{Error, Result, Values, invalid};

pub const MAX_DIMS: usize = crate::abi::TC_MAX_DIMS;

#[inline]
pub fn check_rank(rank: usize) -> Result<()> {
    Error::check_limit("dims", rank, MAX_DIMS)
}

/// The position of an axis that may count from the end.
#[inline]
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    if (0..rank as i64).contains(&position) {
        Ok(position as usize)
    } else {
        Err(Error::axis_out_of_range(axis, rank))
    }
}

/// Invariants:
/// - S1: there are at most `MAX_DIMS` dims, and none is negative.
/// - S2: the product of the non-zero dims fits `isize`, so no product of some of the dims overflows.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub(super) num_elements: i64,
    pub(super) rank: usize,
    /// Those past the rank mean nothing.
    pub(super) dims: [i64; MAX_DIMS],
}

impl Shape {
    /// No dims, and one element.
    pub const SCALAR: Self = Self { num_elements: 1, rank: 0, dims: [0; MAX_DIMS] };
    /// What a shape without dims counts as, where an axis is asked for.
    pub const ONE: Self = Self { num_elements: 1, rank: 1, dims: [1; MAX_DIMS] };

    #[inline]
    pub fn new(dims: &[i64]) -> Result<Self> {
        ShapeRef::new(dims).map(Self::from)
    }

    #[inline(always)]
    pub fn borrowed(&self) -> ShapeRef<'_> {
        ShapeRef { dims: self.dims(), num_elements: self.num_elements }
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    pub fn dims(&self) -> &[i64] {
        &self.dims[..self.rank]
    }

    #[inline]
    pub fn num_elements(&self) -> usize {
        self.num_elements as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.num_elements == 0
    }

    /// The bytes that the elements take side by side.
    #[inline]
    pub fn size(&self, datatype: Datatype) -> Result<usize> {
        self.borrowed().size(datatype)
    }

    pub fn with_dim(&self, axis: usize, dim: i64) -> Result<Self> {
        let mut dims = self.dims;
        dims[axis] = dim;
        Self::new(&dims[..self.rank])
    }

    /// How many indices the dims before the last `num_nonbatch_dims` have.
    pub fn num_rows(&self, num_nonbatch_dims: usize) -> Result<usize> {
        match self.rank.checked_sub(num_nonbatch_dims) {
            Some(num_batch_dims) => Ok(self.dims[..num_batch_dims].iter().product::<i64>() as usize),
            None => Err(invalid!(
                "shape {dims} has fewer than {num_nonbatch_dims} dims, which is num_nonbatch_dims",
                dims = self
            )),
        }
    }

    #[inline]
    pub fn broadcast(&self, other: &Shape) -> Result<Self> {
        let (long, short) = if self.rank >= other.rank { (self, other) } else { (other, self) };
        let mut result = *long;
        for (dim, &other_dim) in result.dims[long.rank - short.rank..].iter_mut().zip(short.dims()) {
            if *dim == 1 {
                *dim = other_dim;
            } else if other_dim != 1 && other_dim != *dim {
                return Err(invalid!("shapes {first} and {other} do not broadcast", first = self));
            }
        }
        result.num_elements = ShapeRef::new(result.dims())?.num_elements;
        Ok(result)
    }

    /// Where an axis is asked for, a shape without dims counts as `[1]`.
    #[inline(always)]
    pub fn with_an_axis(&self) -> &Shape {
        if self.rank == 0 { &Self::ONE } else { self }
    }

    #[inline]
    pub fn broadcasts_to(&self, target: &Shape) -> bool {
        let mut pairs = self.dims().iter().rev().zip(target.dims().iter().rev());
        self.rank <= target.rank && pairs.all(|(&dim, &target_dim)| dim == 1 || dim == target_dim)
    }

    #[inline]
    pub fn check_broadcasts_to(&self, target: &Shape) -> Result<()> {
        if self.broadcasts_to(target) {
            Ok(())
        } else {
            Err(invalid!("shape {from} does not broadcast to {target}", from = self))
        }
    }
}

impl From<ShapeRef<'_>> for Shape {
    #[inline]
    fn from(ShapeRef { dims, num_elements }: ShapeRef) -> Self {
        let mut shape = Self { num_elements, rank: dims.len(), ..Self::SCALAR };
        shape.dims[..dims.len()].copy_from_slice(dims);
        shape
    }
}

impl PartialEq for Shape {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.borrowed() == other.borrowed()
    }
}

impl Eq for Shape {}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}]", Values(self.dims()))
    }
}
