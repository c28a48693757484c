//! The operands of one call, which the calls on arrays and on tensors fill in their own ways and then use alike.

use std::ops::Range;

use smallvec::SmallVec;

use super::temporaries::Temporaries;
use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Strength};
use crate::error::Result;
use crate::fallible::reserve;
use crate::operators::{Attributes, Job, MAX_FIXED_INPUTS, MAX_OUTPUTS, Operands, Operator, Signature};
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// An operand with its own copy of the layout, since the original may change or lie in the output.
#[derive(Clone)]
pub struct Held {
    /// `None` for an absent operand.
    pub datatype: Option<Datatype>,
    /// Where the layout's offset counts from, once there is memory that holds it.
    base: Option<*mut u8>,
    pub layout: Layout,
}

impl Held {
    pub const ABSENT: Self = Self { datatype: None, base: None, layout: Layout::SCALAR };

    /// # Safety
    /// Whenever its array is used, the operand keeps A1 and A2, and an output A3.
    #[inline(always)]
    pub unsafe fn set_base(&mut self, base: Option<*mut u8>) {
        self.base = base;
    }

    #[inline(always)]
    pub fn operand(&self) -> Option<(Datatype, Strength)> {
        Some((self.datatype?, Strength::of_rank(self.layout.shape().rank())))
    }

    #[inline(always)]
    pub fn shape(&self) -> Option<&Shape> {
        self.datatype.map(|_| self.layout.shape())
    }

    #[inline(always)]
    pub fn array(&self) -> Option<Array<'_>> {
        // SAFETY: the promise made to `set_base`.
        Some(unsafe { Array::new(self.base?, self.datatype?, &self.layout) })
    }

    /// # Safety
    /// It is an output, and keeps A4.
    #[inline(always)]
    pub unsafe fn array_mut(&self) -> Option<ArrayMut<'_>> {
        // SAFETY: the caller's promise, and that made to `set_base`.
        Some(unsafe { ArrayMut::new(self.base?, self.datatype?, &self.layout) })
    }
}

/// The outputs, and then the inputs. An operator with many inputs has one output, so only a long concatenation
/// needs the heap.
pub type HeldList = SmallVec<[Held; 1 + MAX_FIXED_INPUTS]>;

/// It borrows its list, which is too large to move.
pub struct Call<'a> {
    pub operands: &'a mut [Held],
    pub num_outputs: usize,
}

impl<'a> Call<'a> {
    /// With every operand absent.
    #[inline(always)]
    pub fn new(list: &'a mut HeldList, num_outputs: usize, num_inputs: usize) -> Result<Self> {
        reserve(list, num_outputs + num_inputs)?;
        list.extend((0..num_outputs + num_inputs).map(|_| Held::ABSENT));
        Ok(Self { operands: list, num_outputs })
    }

    #[inline(always)]
    pub fn outputs(&self) -> &[Held] {
        &self.operands[..self.num_outputs]
    }

    #[inline(always)]
    pub fn inputs(&self) -> &[Held] {
        &self.operands[self.num_outputs..]
    }

    /// The inputs' positions among the operands.
    #[inline(always)]
    pub fn input_range(&self) -> Range<usize> {
        self.num_outputs..self.operands.len()
    }

    /// `datatypes` gets those of the outputs or, if it `infers`, of the results.
    #[inline(always)]
    pub fn select(
        &self,
        attributes: &Attributes,
        datatypes: &mut [Option<Datatype>; MAX_OUTPUTS],
        infers: bool,
    ) -> Result<Operator> {
        let inputs = self.inputs();
        datatypes.iter_mut().zip(self.outputs()).for_each(|(datatype, output)| *datatype = output.datatype);
        let operand = |position: usize| inputs[position].operand();
        let inputs = Operands::new(inputs.len(), &operand);
        Operator::select(
            attributes,
            &mut Signature { inputs, num_outputs: self.num_outputs, outputs: datatypes, infers },
        )
    }

    #[inline(always)]
    pub fn shape(&self, operator: &Operator, output: usize) -> Result<Shape> {
        let inputs = self.inputs();
        operator.shape(Operands::new(inputs.len(), &|position| inputs[position].shape()), output)
    }

    /// Checks the inputs' elements on one pool, and finds the scratch for a run on the other.
    ///
    /// # Safety
    /// The operator was selected for these operands, and has accepted their shapes. Those that it reads have a base.
    #[inline(never)]
    pub unsafe fn prepare(
        &self,
        operator: &Operator,
        temporaries: &mut Temporaries,
        [checking, pool]: [Pool; 2],
    ) -> Result<()> {
        let inputs = self.inputs();
        // SAFETY: the caller's promise.
        unsafe {
            operator.check(Operands::new(inputs.len(), &|position| inputs[position].array()), checking)
        }?;
        let shape = |position: usize| inputs[position].shape();
        temporaries.add_scratch(operator.scratch_size(Operands::new(inputs.len(), &shape), pool)?)
    }

    /// Takes the snapshots, and gives `run` a job in which they stand in for their inputs.
    ///
    /// # Safety
    /// The outputs are apart, and each input that is a hazard to one has a snapshot.
    #[inline(always)]
    pub unsafe fn with_job(&self, temporaries: &mut Temporaries, pool: Pool, run: impl FnOnce(Job)) {
        let (inputs, mut outputs) = (self.inputs(), [None; MAX_OUTPUTS]);
        for (array, output) in outputs.iter_mut().zip(self.outputs()) {
            // SAFETY: the caller's promise.
            *array = unsafe { output.array_mut() };
        }
        let (snapshots, scratch) = temporaries.parts();
        for (position, snapshot) in snapshots {
            snapshot.take(inputs[*position].array().expect("an absent input overlaps nothing"), pool);
        }
        let input = |position: usize| match snapshots.binary_search_by_key(&position, |snapshot| snapshot.0) {
            Ok(found) => Some(snapshots[found].1.array()),
            Err(_) => inputs[position].array(),
        };
        run(Job { inputs: Operands::new(inputs.len(), &input), outputs, scratch, pool });
    }
}
