//! Norms, clipping and unscaling.

use super::boundary::boundary;
use super::convert::{Count, Out, Raw, c_enum};
use super::lists::{Direct, tc_tensor_list};
use super::threadpool::{pool, tc_threadpool_t};
use crate::call::lists::{self, Source};
use crate::error::{Result, Status};
use crate::kernels::training::Norm;

c_enum!(Norm, "tc_norm");

/// Checks an `_out` argument that may be NULL, and returns what writes it.
pub(super) fn optional_out<T>(pointer: Out<T>, name: &'static str) -> Result<impl FnOnce(T) -> Result<()>> {
    let place = (!pointer.is_null()).then(|| pointer.place(name)).transpose()?;
    Ok(move |value| place.map_or(Ok(()), |place| place.put(value)))
}

pub(super) fn measure<'n>(
    norm: Raw<Norm>,
    source: Source,
    num_norms: Count<'n>,
    norms_out: Out<'n, f64>,
    total_out: Out<f64>,
    threadpool: tc_threadpool_t,
) -> Result<()> {
    let norms = norms_out.places(num_norms, "norms_out")?;
    let out = optional_out(total_out, "total_out")?;
    let mut report = |index: usize, norm: f64| norms.set(index, norm);
    out(lists::norm(norm.decode()?, source, *num_norms, &mut report, pool(threadpool)?)?)
}

/// The norm of each tensor, and of all their elements together. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// The tensors are fp16, bf16, fp32 or fp64. A NULL one, which stands for a missing gradient, has the
/// norm 0, as does one without elements. Sums are taken in fp64, and squaring neither overflows nor
/// underflows; any NaN gives NaN. `num_norms` is the room in `norms_out`: one for each tensor, or 0 if
/// only the total is wanted. `total_out` may be NULL.
///
/// Returns success, invalid_parameter, out_of_memory, or unsupported_parameter for another datatype
/// or a tensor that is not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_norm<'n>(
    norm: Raw<Norm>,
    tensors: tc_tensor_list,
    num_norms: Count<'n>,
    norms_out: Out<'n, f64>,
    total_out: Out<f64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_norm", || {
        let lists = Direct::new(&[("tensors", tensors)], flags)?;
        measure(norm, lists.source(), num_norms, norms_out, total_out, threadpool)
    })
}

/// Scales the tensors in place so that their total norm is at most `max_norm`, as PyTorch's
/// `clip_grad_norm_` does. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// The tensors are as for `tc_foreach_norm`, and no two byte ranges may meet. The factor is
/// `max_norm / (total + 1e-6)`, unless that is 1 or more; so a NaN total makes every element NaN.
/// `max_norm` is at least 0, and infinity never scales. `total_out`, which may be NULL, gets the total
/// before scaling.
///
/// Returns the statuses of `tc_foreach_norm`, or invalid_state for a read-only storage.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_clip_norm(
    norm: Raw<Norm>,
    tensors: tc_tensor_list,
    max_norm: f64,
    total_out: Out<f64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_clip_norm", || {
        let lists = Direct::new(&[("tensors", tensors)], flags)?;
        let out = optional_out(total_out, "total_out")?;
        out(lists::clip_norm(norm.decode()?, lists.source(), max_norm, pool(threadpool)?)?)
    })
}

/// Multiplies the tensors in place by `inverse_scale`, which is finite, and says whether any element
/// is infinite or NaN afterwards. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// The tensors are as for `tc_foreach_clip_norm`. `found_non_finite_out` may be NULL.
///
/// Returns the statuses of `tc_foreach_clip_norm`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_unscale(
    tensors: tc_tensor_list,
    inverse_scale: f64,
    found_non_finite_out: Out<bool>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_unscale", || {
        let lists = Direct::new(&[("tensors", tensors)], flags)?;
        let out = optional_out(found_non_finite_out, "found_non_finite_out")?;
        out(lists::unscale(lists.source(), inverse_scale, pool(threadpool)?)?)
    })
}
