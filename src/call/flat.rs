//! The commonest call: an elementwise operator on operands that are dense and alike, and need no cast. An input may
//! also be one element. No layout is copied, and nothing is planned.
//!
//! Each function here runs the call if it is such a one, and right. Otherwise it does nothing, and leaves the call,
//! and the reason for any refusal, to the checked call.

use super::Describe;
use crate::array::{Overlap, overlap_of_runs};
use crate::datatype::{Datatype, Strength};
use crate::handle::FewLocks;
use crate::kernels::Run;
use crate::operators::{Attributes, Elementwise, Work};
use crate::shape::{LayoutRef, ShapeRef};
use crate::tensor::{Tensor, TensorHandle};
use crate::threadpool::{MIN_PARALLEL_WORK, Pool};

/// Up to this much work, in elements times `Kernel::cost`, is over sooner than a waiter would stop
/// spinning. It runs under the tensors' locks, which spares it the pins of unshared storages.
const MAX_LOCKED_WORK: usize = 1024;

/// The output, and then the inputs.
struct Operands<const N: usize> {
    len: usize,
    datatypes: [Datatype; N],
    data: [*mut u8; N],
    /// A bit for each input that is one element, and not `len`.
    repeated: u8,
}

impl<const N: usize> Operands<N> {
    #[inline(always)]
    fn select(&self, attributes: &Attributes) -> Option<Work> {
        // With nothing to promote, rank has nothing to decide.
        (N == 2 || self.datatypes[N - 2] == self.datatypes[N - 1]).then_some(())?;
        let inputs = self.datatypes.map(|datatype| (datatype, Strength::Dimensioned));
        let selected = Elementwise::of(attributes, &inputs[1..], Some(self.datatypes[0]))?.ok()?;
        selected.work.direct(self.datatypes[0], &self.datatypes[1..])
    }

    /// # Safety
    /// Each operand is its consecutive elements, the output's are writable, and `select` gave the work.
    #[inline(always)]
    unsafe fn run(&self, work: Work, pool: Pool) -> Option<()> {
        let &Self { len, datatypes, data, repeated } = self;
        let bytes = |operand: usize, len: usize| {
            data[operand].addr()..data[operand].addr() + len * datatypes[operand].size()
        };
        for input in 1..N {
            let read = bytes(input, if repeated >> (input - 1) & 1 == 0 { len } else { 1 });
            let overlap = overlap_of_runs(bytes(0, len), read);
            (overlap == Overlap::Apart || overlap == Overlap::Same && repeated >> (input - 1) & 1 == 0)
                .then_some(())?;
        }
        let inputs = std::array::from_fn(|input| data[(input + 1).min(N - 1)].cast_const());
        // SAFETY: the caller's promise, and each input is apart from the output or the same.
        unsafe {
            match work {
                // Some input must have the result's shape.
                Work::Compute(kernel)
                    if len.saturating_mul(kernel.cost.into()) < MIN_PARALLEL_WORK
                        && (repeated == 0
                            || repeated.count_ones() as usize <= kernel.max_repeated().min(N - 2)) =>
                {
                    kernel.run(&Run { repeated, ..Run::new(len, data[0], inputs) })
                }
                _ if repeated == 0 => { work }.run_flat(datatypes[0], len, data[0], inputs, pool),
                _ => return None,
            }
        }
        Some(())
    }
}

/// The arrays are the output and then the inputs.
#[inline(never)]
pub fn on_arrays<const N: usize>(
    attributes: &Attributes,
    arrays: [&impl Describe; N],
    pool: Pool,
) -> Option<()> {
    (Elementwise::may_be(attributes) && (N > 2 || attributes.kind.reads_inputs())).then_some(())?;
    let output = arrays[0].loan(true).ok()??;
    let shape = ShapeRef::new(output.dims).ok()?;
    let layout = match output.strides {
        None => LayoutRef::contiguous(shape),
        Some(strides) => LayoutRef::new(shape, strides, 0).ok().filter(|layout| layout.is_dense())?,
    };
    let len = shape.num_elements();
    output.plainly_holds(len).then_some(())?;
    let mut operands = Operands { len, datatypes: [output.datatype; N], data: [output.data; N], repeated: 0 };
    for position in 1..N {
        let input = arrays[position].loan(true).ok()??;
        let is_alike = layout.is_arranged_as(input.dims, input.strides);
        if !is_alike {
            let is_valid = input.strides.is_none_or(|strides| strides.iter().all(|&stride| stride >= 0));
            (N > 2 && is_one_element(input.dims, output.dims) && is_valid).then_some(())?;
            operands.repeated |= 1 << (position - 1);
        }
        input.plainly_holds(if is_alike { len } else { 1 }).then_some(())?;
        (operands.datatypes[position], operands.data[position]) = (input.datatype, input.data);
    }
    // SAFETY: the loans.
    unsafe { operands.run(operands.select(attributes)?, pool) }
}

/// Whether the input is one element that broadcasts to the output.
fn is_one_element(input: &[i64], output: &[i64]) -> bool {
    input.len() <= output.len() && input.iter().all(|&dim| dim == 1)
}

/// The handles are the output and then the inputs. It waits for no lock.
#[inline(never)]
pub fn on_tensors<const N: usize>(
    attributes: &Attributes,
    handles: [TensorHandle; N],
    pool: Pool,
) -> Option<()> {
    Elementwise::may_be(attributes).then_some(())?;
    // The pins outlive the locks: one may turn out to be its storage's last user, and call back.
    let mut pins = [const { None }; N];
    let mut locks = FewLocks::<Tensor, N>::EMPTY;
    let tensors = locks.try_lock(handles)?;
    let (output, len) = (tensors[0].layout(), tensors[0].shape().num_elements());
    (output.is_dense() && !tensors[0].storage().traits().read_only).then_some(())?;
    let mut operands =
        Operands { len, datatypes: [tensors[0].datatype(); N], data: [std::ptr::null_mut(); N], repeated: 0 };
    for position in 0..N {
        let tensor = tensors[position];
        tensor.storage().device().is_cpu().then_some(())?;
        if position > 0 && !tensor.layout().is_arranged_like(output) {
            (N > 2 && is_one_element(tensor.layout().dims(), output.dims())).then_some(())?;
            operands.repeated |= 1 << (position - 1);
        }
        operands.datatypes[position] = tensor.datatype();
    }
    let work = operands.select(attributes)?;
    let keeps_locks = len.saturating_mul(work.cost()) <= MAX_LOCKED_WORK;
    for position in 0..N {
        let (tensor, storage) = (tensors[position], tensors[position].storage());
        if !(keeps_locks && storage.is_unshared())
            && !handles[..position].iter().any(|&earlier| earlier == handles[position])
        {
            pins[position] = Some(storage.pin());
        }
        operands.data[position] = storage.data().wrapping_add(tensor.byte_range().start);
    }
    if !keeps_locks {
        locks.unlock();
    }
    // SAFETY: T2, and each storage is pinned, or can be reached only through a tensor that is locked.
    unsafe { operands.run(work, if keeps_locks { Pool::NONE } else { pool }) }
}
