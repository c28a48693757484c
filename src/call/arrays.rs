//! An operator on the caller's arrays: check them as tensors are checked, and run. Nothing is locked.

use arrayvec::ArrayVec;

use super::checked::{Call, MOST, with_call};
use super::flat;
use crate::array::check_no_self_overlap;
use crate::datatype::{Datatype, Element};
use crate::error::{Error, Result, Values, invalid, lent};
use crate::operators::{Attributes, MAX_OUTPUTS, Operator, Outline, Signature};
use crate::shape::{Layout, Shape};
use crate::storage::{check_alignment, check_range};
use crate::threadpool::Pool;

/// An array as the caller describes it. Nothing about its layout or its memory has been checked.
#[derive(Clone, Copy)]
pub struct Loan<'a> {
    pub data: *mut u8,
    pub size: usize,
    /// Not quantized.
    pub datatype: Datatype,
    pub dims: &'a [i64],
    /// One for each dim; `None` for contiguous ones.
    pub strides: Option<&'a [i64]>,
}

/// The caller's description of an array.
///
/// # Safety
/// A loan's `size` bytes at `data`, if they are a range of addresses, may be used for the rest of the call.
pub unsafe trait Describe {
    /// `None` for one that is absent or faulty. Unless it `needs_memory`, the data, the size and the strides are
    /// not looked at.
    fn loan(&self, needs_memory: bool) -> Option<Loan<'_>>;

    /// Says which of the two it is.
    fn check_absent(&self, needs_memory: bool) -> Result<()>;
}

impl Loan<'_> {
    /// Whether the memory is good for `span` elements. If not, `check_memory` knows why, or finds it good after all.
    #[inline(always)]
    pub(super) fn plainly_holds(&self, span: usize) -> bool {
        let (address, size) = (self.data.addr(), self.datatype.size());
        let is_range = self.size <= isize::MAX as usize && address.wrapping_sub(1) < !self.size;
        span <= usize::MAX / size_of::<Element>()
            && span * size <= self.size
            && is_range
            && address & (size - 1) == 0
    }

    /// Checks A1 and, if it `needs_memory`, A2.
    #[inline(never)]
    fn check_memory(self, layout: &Layout, needs_memory: bool) -> Result<()> {
        let Self { data, size, datatype, .. } = self;
        match layout.storage_size(datatype)? {
            needed if needed == 0 || !needs_memory => Ok(()),
            needed if needed > size => Err(invalid!(
                "shape {} of {datatype} with strides ({}) needs {needed} bytes, but the array's `size` is {size}",
                layout.shape(),
                Values(layout.strides())
            )),
            _ => check_range(data, size).and_then(|()| check_alignment(data, datatype.alignment())),
        }
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn read(&mut self, array: &impl Describe, needs_memory: bool) -> Result<Option<Outline<'a>>> {
        let Some(loan) = array.loan(needs_memory) else {
            return array.check_absent(needs_memory).map(|()| None);
        };
        let layout = self.new_layout();
        layout.copy_and_check(loan.dims, loan.strides)?;
        if !loan.plainly_holds(layout.extent()) {
            loan.check_memory(layout, needs_memory)?;
        }
        Ok(Some(Outline::new(loan.datatype, layout, loan.data)))
    }

    #[inline(always)]
    fn read_inputs(&mut self, inputs: &[impl Describe], needs_memory: bool) -> Result<()> {
        for (position, input) in inputs.iter().enumerate() {
            self.inputs[position] =
                self.read(input, needs_memory).map_err(|error| error.of_input(position))?;
        }
        Ok(())
    }
}

/// Tells `report` the datatype and the shape of each output, once nothing can fail.
pub fn infer(
    attributes: &Attributes,
    inputs: &[impl Describe],
    num_outputs: usize,
    mut report: impl FnMut(usize, Datatype, &Shape),
) -> Result<()> {
    with_call::<MOST>(inputs.len(), 0, &mut |mut call| {
        call.read_inputs(inputs, false)?;
        let (mut datatypes, mut results) = ([None; _], ArrayVec::<_, MAX_OUTPUTS>::new());
        let mut signature =
            Signature { infers: true, ..Signature::new(call.inputs, num_outputs, &mut datatypes) };
        let operator = Operator::select(attributes, &mut signature)?;
        for (output, datatype) in datatypes[..num_outputs].iter().enumerate() {
            let (datatype, shape) =
                (datatype.expect("it was inferred"), call.shape(operator.family(), output)?);
            shape.size(datatype).map_err(|error| error.of_output(output))?;
            results.push((datatype, shape));
        }
        results.iter().enumerate().for_each(|(output, (datatype, shape))| report(output, *datatype, shape));
        Ok(())
    })
}

/// Any operator. The outputs have the shapes of the results.
#[inline(always)]
pub fn run<D: Describe>(attributes: &Attributes, inputs: &[D], outputs: &[D], pool: Pool) -> Result<()> {
    let flat = flat::on_arrays(attributes, inputs, outputs, pool);
    flat.map_or_else(|| check_and_run(attributes, inputs, outputs, pool), Ok)
}

#[inline(never)]
fn check_and_run<D: Describe>(
    attributes: &Attributes,
    inputs: &[D],
    outputs: &[D],
    pool: Pool,
) -> Result<()> {
    attributes.kind.check_num_operands(inputs.len(), outputs.len())?;
    with_call::<MOST>(inputs.len(), outputs.len(), &mut |mut call| {
        for (position, output) in outputs.iter().enumerate() {
            let blame = |error: Error| error.of_output(position);
            call.outputs[position] = call.read(output, true).map_err(blame)?;
            call.outputs[position]
                .map_or(Ok(()), |output| check_no_self_overlap(output.layout).map_err(blame))?;
        }
        let reads = attributes.kind.reads_inputs();
        call.read_inputs(inputs, reads)?;
        let selected = call.select(attributes);
        let operator = lent!(selected).family();
        for (position, output) in call.outputs.iter().enumerate() {
            let Some(found) = output.map(|output| output.layout.shape()) else { continue };
            let shape = call.shape(operator, position);
            let expected = lent!(shape);
            if found != expected {
                return Err(
                    invalid!("it has shape {found}, but the result has {expected}").of_output(position)
                );
            }
        }
        // SAFETY: the loans hold their layouts, and the operator was selected for them and has given the shapes.
        unsafe { call.prepare(operator, reads, pool).map(|()| call.run(operator, pool)) }
    })
}
