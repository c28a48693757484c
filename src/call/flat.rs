//! The commonest call: an elementwise operator on operands that are dense and alike, and need no cast. An array may
//! also be one element. No layout is copied, and nothing is planned.
//!
//! Each function here runs the call if it is such a one, and right. Otherwise it does nothing, and leaves the call,
//! and the reason for any refusal, to the checked call.

#![expect(clippy::needless_range_loop, reason = "plain loops over a fixed number of operands are unrolled")]

use super::{Describe, Loan};
use crate::array::spoils_run;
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
    /// Each operand is its consecutive elements, at least one, the output's are writable, and `select` gave the work.
    #[inline(always)]
    unsafe fn run(&self, work: Work, pool: Pool) -> Option<()> {
        let &Self { len, datatypes, data, repeated } = self;
        let bytes = |operand: usize, len| {
            data[operand].addr()..data[operand].addr() + len * datatypes[operand].size()
        };
        for input in 1..N {
            let is_whole = repeated >> (input - 1) & 1 == 0;
            if spoils_run(bytes(0, len), bytes(input, if is_whole { len } else { 1 }), is_whole) {
                return None;
            }
        }
        let run = Run {
            repeated,
            ..Run::new(len, data[0], [1, 2, 3].map(|input| data[input.min(N - 1)].cast_const()))
        };
        // SAFETY: the caller's promise, and each input is apart from the output or the same.
        unsafe {
            match work {
                // Some input must have the result's shape.
                Work::Compute(kernel)
                    if len < MIN_PARALLEL_WORK
                        && len * usize::from(kernel.cost) < MIN_PARALLEL_WORK
                        && (repeated == 0
                            || repeated.count_ones() as usize <= kernel.max_repeated().min(N - 2)) =>
                {
                    kernel.run(&run)
                }
                _ if repeated == 0 => { work }.run_flat(datatypes[0], &run, pool),
                _ => return None,
            }
        }
        Some(())
    }
}

#[inline(always)]
pub fn on_arrays<D: Describe>(
    attributes: &Attributes,
    inputs: &[D],
    outputs: &[D],
    pool: Pool,
) -> Option<()> {
    Elementwise::may_be(attributes).then_some(())?;
    match (inputs, outputs) {
        ([a, b], [y]) => on_loans::<_, false>(attributes, [y, a, b], pool),
        ([x], [y]) if attributes.kind.reads_inputs() => on_loans::<_, false>(attributes, [y, x], pool),
        ([a, b, c], [y]) => on_loans::<_, false>(attributes, [y, a, b, c], pool),
        _ => None,
    }
}

/// The arrays are the output and then the inputs. Only a `LENIENT` copy takes inputs that are described otherwise
/// than the output, which spares the other copy a tenth of its work.
#[inline(never)]
fn on_loans<const N: usize, const LENIENT: bool>(
    attributes: &Attributes,
    arrays: [&impl Describe; N],
    pool: Pool,
) -> Option<()> {
    let output = arrays[0].loan(true)?;
    let plain_len = contiguous_len(output.dims, output.strides);
    let len = plain_len.or_else(|| dense_len(output.dims, output.strides?))?;
    output.plainly_holds(len).then_some(())?;
    let mut operands = Operands { len, datatypes: [output.datatype; N], data: [output.data; N], repeated: 0 };
    for position in 1..N {
        let input = arrays[position].loan(true)?;
        let count = if input.is_described_like(&output) {
            len
        } else if !LENIENT {
            let may_suit = is_one_element(input.dims, output.dims)
                || input.strides.is_some() != output.strides.is_some()
                || input.dims.contains(&1);
            return may_suit.then(|| on_loans::<N, true>(attributes, arrays, pool))?;
        } else {
            let count = unlike_len(input.dims, input.strides, output.dims, plain_len.is_some())?;
            operands.repeated |=
                u8::from(count != len || input.dims.len() != output.dims.len()) << (position - 1);
            count
        };
        input.plainly_holds(count).then_some(())?;
        (operands.datatypes[position], operands.data[position]) = (input.datatype, input.data);
    }
    // SAFETY: the loans.
    unsafe { operands.run(operands.select(attributes)?, pool) }
}

impl Loan<'_> {
    #[inline(always)]
    fn is_described_like(&self, other: &Loan) -> bool {
        match (self.strides, other.strides) {
            _ if self.dims.len() != other.dims.len() => false,
            (None, None) => self.dims.iter().zip(other.dims).all(|(own, others)| own == others),
            (Some(own), Some(others)) => {
                for axis in 0..self.dims.len() {
                    if self.dims[axis] != other.dims[axis] || own[axis] != others[axis] {
                        return false;
                    }
                }
                true
            }
            _ => false,
        }
    }
}

/// The number of elements of a layout that is contiguous, and has some.
#[inline(always)]
fn contiguous_len(dims: &[i64], strides: Option<&[i64]>) -> Option<usize> {
    let mut len = 1i64;
    for axis in (0..dims.len()).rev() {
        let (dim, stride) = (dims[axis], strides.map_or(len, |strides| strides[axis]));
        if dim <= 0 || stride != len && (dim != 1 || stride < 0) {
            return None;
        }
        len = len.checked_mul(dim)?;
    }
    len.try_into().ok()
}

/// The same for one that is dense in any order.
#[cold]
fn dense_len(dims: &[i64], strides: &[i64]) -> Option<usize> {
    let layout = LayoutRef::new(ShapeRef::new(dims).ok()?, strides, 0).ok()?;
    Some(layout.shape().num_elements()).filter(|&len| len > 0 && layout.is_dense())
}

/// For an input that is not described as the output is. It may still be one element, or as contiguous as the output.
#[inline(never)]
fn unlike_len(dims: &[i64], strides: Option<&[i64]>, output: &[i64], is_contiguous: bool) -> Option<usize> {
    (is_one_element(dims, output) || is_contiguous && dims.iter().eq(output))
        .then(|| contiguous_len(dims, strides))?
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
    on_tensors_inline(attributes, handles, pool)
}

/// For `tc_binary`, whose own copy knows the attributes.
#[inline(always)]
pub fn on_tensors_inline<const N: usize>(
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
    (output.is_dense() && len > 0 && !tensors[0].storage().traits().read_only).then_some(())?;
    let mut operands =
        Operands { len, datatypes: [tensors[0].datatype(); N], data: [std::ptr::null_mut(); N], repeated: 0 };
    for position in 0..N {
        let tensor = tensors[position];
        (tensor.storage().device().is_cpu() && (position == 0 || tensor.layout().is_arranged_like(output)))
            .then_some(())?;
        operands.datatypes[position] = tensor.datatype();
    }
    let work = operands.select(attributes)?;
    let keeps_locks = len <= MAX_LOCKED_WORK && len * work.cost() <= MAX_LOCKED_WORK;
    for position in 0..N {
        let (tensor, storage) = (tensors[position], tensors[position].storage());
        if !(keeps_locks && storage.is_unshared() || handles[..position].contains(&handles[position])) {
            pins[position] = Some(storage.pin());
        }
        operands.data[position] = storage
            .data()
            .wrapping_add(tensor.layout().offset() as usize * operands.datatypes[position].size());
    }
    if !keeps_locks {
        locks.unlock();
    }
    // SAFETY: T2, and each storage is pinned, or can be reached only through a tensor that is locked.
    unsafe { operands.run(work, if keeps_locks { Pool::NONE } else { pool }) }
}
