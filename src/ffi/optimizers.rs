//! The fused optimizers.

use super::boundary::boundary;
use super::convert::{Count, Growable, In, Out};
use super::lists::{Direct, tc_tensor_list};
use super::threadpool::{pool, tc_threadpool_t};
use crate::call::lists::{self, Adam, Optimizer, Sgd};
use crate::error::{Result, Status};

/// The hyperparameters of `torch.optim.SGD`. All are finite, and only `dampening` may be negative.
#[repr(C)]
pub struct tc_sgd_options {
    pub struct_size: usize,
    /// It has no default: at 0, as in a warm-up, the state moves and the parameters do not.
    pub learning_rate: f64,
    pub momentum: f64,
    pub dampening: f64,
    pub weight_decay: f64,
    /// A switch. It needs momentum, and no dampening.
    pub nesterov: u32,
    /// A switch.
    pub maximize: u32,
}

// SAFETY: it starts with its size, ends on two `u32`s, and its fields may all be zero.
unsafe impl Growable for tc_sgd_options {}

/// The hyperparameters of `torch.optim.Adam` and `AdamW`. All are finite, and none is negative.
#[repr(C)]
pub struct tc_adam_options {
    pub struct_size: usize,
    /// It has no default: at 0, as in a warm-up, the state moves and the parameters do not.
    pub learning_rate: f64,
    /// Below 1. Default: 0.9.
    pub beta1: f64,
    /// Below 1. Default: 0.999.
    pub beta2: f64,
    /// Default: 1e-8.
    pub epsilon: f64,
    /// Default: none, for AdamW too.
    pub weight_decay: f64,
    /// A switch, for AdamW: the decay shrinks the parameter instead of adding to the gradient.
    pub decoupled_weight_decay: u32,
    /// A switch.
    pub amsgrad: u32,
    /// A switch.
    pub maximize: u32,
    /// A switch: a zero `beta1`, `beta2` or `epsilon` means zero, and not the default.
    pub no_defaults: u32,
}

// SAFETY: it starts with its size, ends on four `u32`s, and its fields may all be zero.
unsafe impl Growable for tc_adam_options {}

pub(super) fn read_sgd(options: In<tc_sgd_options>) -> Result<Sgd> {
    let options = options.read("options")?;
    Ok(Sgd {
        learning_rate: options.learning_rate,
        momentum: options.momentum,
        dampening: options.dampening,
        weight_decay: options.weight_decay,
        nesterov: options.nesterov != 0,
        maximize: options.maximize != 0,
    })
}

pub(super) fn read_adam(options: In<tc_adam_options>) -> Result<Adam> {
    let options = options.read("options")?;
    let or_default =
        |value: f64, default: f64| if value == 0.0 && options.no_defaults == 0 { default } else { value };
    Ok(Adam {
        learning_rate: options.learning_rate,
        beta1: or_default(options.beta1, 0.9),
        beta2: or_default(options.beta2, 0.999),
        epsilon: or_default(options.epsilon, 1e-8),
        weight_decay: options.weight_decay,
        decoupled_weight_decay: options.decoupled_weight_decay != 0,
        amsgrad: options.amsgrad != 0,
        maximize: options.maximize != 0,
    })
}

/// One step of `torch.optim.SGD`, in one pass over memory. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// The lists are equally long, with equal shapes at equal positions and any strides. An entry whose
/// gradient is NULL is skipped: nothing else of it is looked at. A parameter is fp16, bf16, fp32 or fp64.
/// Its state has the same datatype, or fp32 beside fp16 and bf16; so may its gradient, with the flag.
/// No parameter's or state's byte range may meet another's, or another entry's gradient.
///
/// `steps` has a count for each parameter, which starts at 0; the call adds 1 where it does not skip.
/// At a count of 0 the momentum buffer is written without being read. Without momentum,
/// `momentum_buffers` and the counts are left alone, and both may be empty.
///
/// Returns success, invalid_parameter, out_of_memory, invalid_state for a read-only storage, or
/// unsupported_parameter for another datatype or a tensor that is not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_sgd<'n>(
    options: In<tc_sgd_options>,
    parameters: tc_tensor_list,
    gradients: tc_tensor_list,
    momentum_buffers: tc_tensor_list,
    num_steps: Count<'n>,
    steps: Out<'n, i64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_sgd", || {
        let (optimizer, steps) = (read_sgd(options)?, steps.slice_mut(num_steps, "steps")?);
        let named =
            [("parameters", parameters), ("gradients", gradients), ("momentum_buffers", momentum_buffers)];
        let lists = Direct::new(&named[..optimizer.num_lists()], flags)?;
        lists::step(&optimizer, lists.source(), steps, pool(threadpool)?)
    })
}

/// One step of `torch.optim.Adam` or `AdamW`, in one pass over memory. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// The lists and `steps` are as for `tc_foreach_sgd`, but fill the state with zeros before the first
/// step. `max_exp_avg_sqs` is ignored without `amsgrad`. Squares in fp16 are refused, since small
/// ones would vanish: beside fp16 parameters, make the state fp32.
///
/// Returns the statuses of `tc_foreach_sgd`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_adam<'n>(
    options: In<tc_adam_options>,
    parameters: tc_tensor_list,
    gradients: tc_tensor_list,
    exp_avgs: tc_tensor_list,
    exp_avg_sqs: tc_tensor_list,
    max_exp_avg_sqs: tc_tensor_list,
    num_steps: Count<'n>,
    steps: Out<'n, i64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_adam", || {
        let (optimizer, steps) = (read_adam(options)?, steps.slice_mut(num_steps, "steps")?);
        let named = [
            ("parameters", parameters),
            ("gradients", gradients),
            ("exp_avgs", exp_avgs),
            ("exp_avg_sqs", exp_avg_sqs),
            ("max_exp_avg_sqs", max_exp_avg_sqs),
        ];
        let lists = Direct::new(&named[..optimizer.num_lists()], flags)?;
        lists::step(&optimizer, lists.source(), steps, pool(threadpool)?)
    })
}
