//! Dynamic quantization.

use super::boundary::boundary;
use super::convert::{Count, In, Out, handle};
use super::ops::options;
use super::tensor::tc_tensor_t;
use super::threadpool::tc_threadpool_t;
use crate::call::quantize::{ParamsArray, dequantize, quantize};
use crate::error::Status;
use crate::kernels::QuantizationParams;

/// Quantizes each row of a real float tensor by its own range, as XNNPACK does, working in fp32.
///
/// A row is one index of the dims before the last `num_nonbatch_dims`. `params_out` gets one entry
/// for each row, in row-major order; `num_params` is its room. `output` is int8 or uint8, and is
/// sized as in `tc_binary`. A finite row gets a finite positive scale; a row with NaN or infinity
/// gets a NaN scale, zero point 0 and all zeros. Flags: TC_FLAG_STRICT_OUTPUT.
///
/// Returns the statuses of `tc_binary`; too little room is invalid_parameter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_quantize_dynamic<'n>(
    input: tc_tensor_t,
    num_nonbatch_dims: usize,
    output: tc_tensor_t,
    num_params: Count<'n>,
    params_out: Out<'n, QuantizationParams>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_quantize_dynamic", || {
        let params = ParamsArray {
            data: params_out.places(num_params, "params_out")?.as_raw().cast(),
            len: *num_params,
        };
        // SAFETY: the module's contract.
        unsafe {
            quantize(handle(input), num_nonbatch_dims, handle(output), params, options(flags, threadpool)?)
        }
    })
}

/// The inverse of `tc_quantize_dynamic`: `(input - zero_point) * scale` in fp32, with each row's params.
///
/// `input` is int8 or uint8, and `num_params` is at least its number of rows. `output` is float or
/// complex, and is sized as in `tc_binary`. Flags: TC_FLAG_STRICT_OUTPUT.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_dequantize_dynamic<'n>(
    input: tc_tensor_t,
    num_nonbatch_dims: usize,
    num_params: Count<'n>,
    params: In<'n, QuantizationParams>,
    output: tc_tensor_t,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_dequantize_dynamic", || {
        let params =
            ParamsArray { data: params.slice(num_params, "params")?.as_ptr().cast_mut(), len: *num_params };
        // SAFETY: the module's contract.
        unsafe {
            dequantize(handle(input), num_nonbatch_dims, params, handle(output), options(flags, threadpool)?)
        }
    })
}
