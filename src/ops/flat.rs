//! The common call, on tensors that are dense and alike: no layout is copied, and nothing is planned.

use super::Work;
use super::call::Tensors;
use crate::datatype::Datatype;
use crate::engine;
use crate::kernels;
use crate::storage::Pin;
use crate::threadpool::Pool;

/// A call whose tensors are each one run of `len` elements.
pub struct Flat<const N: usize> {
    len: usize,
    datatypes: [Datatype; N],
    data: [*mut u8; N],
    /// A tensor that appears twice is pinned once.
    _pins: [Option<Pin>; N],
}

impl<const N: usize> Flat<N> {
    /// `None` leaves the call, right or wrong, to the general path.
    #[inline(always)]
    pub fn pin(tensors: &Tensors<N>, work: &Work) -> Option<Self> {
        let output = tensors.get(0);
        let len = output.shape().num_elements();
        let datatypes: [_; N] = std::array::from_fn(|position| tensors.get(position).datatype());
        let needs_no_cast = match work {
            Work::Compute(kernel) => {
                kernel.output == datatypes[0] && datatypes[1..].iter().all(|&input| input == kernel.input)
            }
            Work::Fill(_) | Work::Copy => true,
        };
        let is_alike = |position| {
            let tensor = tensors.get(position);
            tensor.storage().device().is_cpu()
                && (position == 0 || tensor.layout().is_arranged_like(output.layout()))
        };
        if !(needs_no_cast
            && output.layout().is_dense()
            && !output.storage().traits().read_only
            && (0..N).all(is_alike))
        {
            return None;
        }
        let _pins = std::array::from_fn(|position| {
            tensors.is_first(position).then(|| tensors.get(position).storage().pin())
        });
        let data: [_; N] = std::array::from_fn(|position| tensors.get(position).data());
        let range =
            |position: usize| data[position].addr()..data[position].addr() + len * datatypes[position].size();
        let is_safe = |position| {
            range(position) == range(0) || !super::overlap::ranges_meet(&range(position), &range(0))
        };
        (1..N).all(is_safe).then_some(Self { len, datatypes, data, _pins })
    }

    /// `work` is what was given to `pin`. No lock may be held.
    #[inline(always)]
    pub fn run(&self, work: &Work, pool: Pool) {
        let (len, output) = (self.len, self.data[0]);
        let inputs = std::array::from_fn(|input| self.data[(input + 1).min(N - 1)].cast_const());
        let (from, to) = (self.datatypes[N - 1], self.datatypes[0]);
        // SAFETY: each tensor is `len` pinned, consecutive elements of the datatype that the work
        // takes, and each input is apart from the output or coincides with it.
        unsafe {
            match work {
                Work::Fill(value) => engine::fill_flat(to, len, output, value, pool),
                Work::Copy if from == to => engine::copy_flat(to, len, output, inputs[0], pool),
                Work::Copy => engine::run_flat(&kernels::cast(from, to), len, output, inputs, pool),
                Work::Compute(kernel) => engine::run_flat(kernel, len, output, inputs, pool),
            }
        }
    }
}
