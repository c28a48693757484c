//! The calls over lists again, on lists of a plan.

use std::mem::MaybeUninit;

use super::convert::decode;
use super::datatype::tc_scalar;
use super::gradients::{measure, optional_out};
use super::lists::{list_boundary, slice_mut, with_scalars};
use super::ops::read_params;
use super::optimizers::{read_adam, read_sgd, tc_adam_options, tc_sgd_options};
use super::plan::{Planned, tc_foreach_plan_t};
use super::threadpool::{pool, tc_threadpool_t};
use crate::error::Status;
use crate::foreach::{self, Optimizer};
use crate::kernels::training::{Norm, ScaledOp};
use crate::operator::{BinaryOp, UnaryOp};

/// `tc_foreach_unary` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_unary(
    plan: tc_foreach_plan_t,
    op: MaybeUninit<UnaryOp>,
    num_params: usize,
    params: *const tc_scalar,
    inputs: usize,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_unary", || {
        let lists = Planned::new(plan, &[("inputs", inputs), ("outputs", outputs)], flags)?;
        let op = decode(op)?;
        // SAFETY: the module's contract.
        let params = unsafe { read_params(op, num_params, params) }?;
        foreach::unary(op, &params, lists.source(), pool(threadpool)?)
    })
}

/// `tc_foreach_binary` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_binary(
    plan: tc_foreach_plan_t,
    op: MaybeUninit<BinaryOp>,
    a: usize,
    b: usize,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_binary", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        foreach::binary(decode(op)?, lists.source(), pool(threadpool)?)
    })
}

/// `tc_foreach_binary_scalar` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_binary_scalar(
    plan: tc_foreach_plan_t,
    op: MaybeUninit<BinaryOp>,
    a: usize,
    num_scalars: usize,
    scalars: *const tc_scalar,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_binary_scalar", || {
        let lists = Planned::new(plan, &[("a", a), ("outputs", outputs)], flags)?;
        // SAFETY: the module's contract.
        unsafe {
            with_scalars(num_scalars, scalars, "scalars", |scalars| {
                foreach::binary_scalar(decode(op)?, lists.source(), scalars, pool(threadpool)?)
            })
        }
    })
}

/// `tc_foreach_copy` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_copy(
    plan: tc_foreach_plan_t,
    inputs: usize,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_copy", || {
        let lists = Planned::new(plan, &[("inputs", inputs), ("outputs", outputs)], flags)?;
        foreach::copy(lists.source(), pool(threadpool)?)
    })
}

/// `tc_foreach_fill` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_fill(
    plan: tc_foreach_plan_t,
    tensors: usize,
    num_values: usize,
    values: *const tc_scalar,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_fill", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        // SAFETY: the module's contract.
        unsafe {
            with_scalars(num_values, values, "values", |values| {
                foreach::fill(lists.source(), values, pool(threadpool)?)
            })
        }
    })
}

/// `tc_foreach_add_scaled` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_add_scaled(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    num_alphas: usize,
    alphas: *const tc_scalar,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_add_scaled", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        // SAFETY: the module's contract.
        unsafe {
            with_scalars(num_alphas, alphas, "alphas", |alphas| {
                foreach::scaled(ScaledOp::AddScaled, lists.source(), alphas, pool(threadpool)?)
            })
        }
    })
}

/// `tc_foreach_addcmul` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_addcmul(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    c: usize,
    num_values: usize,
    values: *const tc_scalar,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_addcmul", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("c", c), ("outputs", outputs)], flags)?;
        // SAFETY: the module's contract.
        unsafe {
            with_scalars(num_values, values, "values", |values| {
                foreach::scaled(ScaledOp::Addcmul, lists.source(), values, pool(threadpool)?)
            })
        }
    })
}

/// `tc_foreach_addcdiv` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_addcdiv(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    c: usize,
    num_values: usize,
    values: *const tc_scalar,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_addcdiv", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("c", c), ("outputs", outputs)], flags)?;
        // SAFETY: the module's contract.
        unsafe {
            with_scalars(num_values, values, "values", |values| {
                foreach::scaled(ScaledOp::Addcdiv, lists.source(), values, pool(threadpool)?)
            })
        }
    })
}

/// `tc_foreach_lerp` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_lerp(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    num_weights: usize,
    weights: *const tc_scalar,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_lerp", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        // SAFETY: the module's contract.
        unsafe {
            with_scalars(num_weights, weights, "weights", |weights| {
                foreach::scaled(ScaledOp::Lerp, lists.source(), weights, pool(threadpool)?)
            })
        }
    })
}

/// `tc_foreach_norm` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_norm(
    plan: tc_foreach_plan_t,
    norm: MaybeUninit<Norm>,
    tensors: usize,
    num_norms: usize,
    norms_out: *mut f64,
    total_out: *mut f64,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_norm", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        // SAFETY: the module's contract.
        unsafe { measure(norm, lists.source(), num_norms, norms_out, total_out, threadpool) }
    })
}

/// `tc_foreach_clip_norm` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_clip_norm(
    plan: tc_foreach_plan_t,
    norm: MaybeUninit<Norm>,
    tensors: usize,
    max_norm: f64,
    total_out: *mut f64,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_clip_norm", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        // SAFETY: the module's contract.
        let out = unsafe { optional_out(total_out, "total_out") }?;
        out(foreach::clip_norm(decode(norm)?, lists.source(), max_norm, pool(threadpool)?)?)
    })
}

/// `tc_foreach_unscale` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_unscale(
    plan: tc_foreach_plan_t,
    tensors: usize,
    inverse_scale: f64,
    found_non_finite_out: *mut bool,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_unscale", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        // SAFETY: the module's contract.
        let out = unsafe { optional_out(found_non_finite_out, "found_non_finite_out") }?;
        out(foreach::unscale(lists.source(), inverse_scale, pool(threadpool)?)?)
    })
}

/// `tc_foreach_sgd` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_sgd(
    plan: tc_foreach_plan_t,
    options: *const tc_sgd_options,
    parameters: usize,
    gradients: usize,
    momentum_buffers: usize,
    num_steps: usize,
    steps: *mut i64,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_sgd", || {
        // SAFETY: the module's contract.
        let (optimizer, steps) = unsafe { (read_sgd(options)?, slice_mut(steps, num_steps, "steps")?) };
        let named =
            [("parameters", parameters), ("gradients", gradients), ("momentum_buffers", momentum_buffers)];
        let lists = Planned::new(plan, &named[..optimizer.num_lists()], flags)?;
        foreach::step(&optimizer, lists.source(), steps, pool(threadpool)?)
    })
}

/// `tc_foreach_adam` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_adam(
    plan: tc_foreach_plan_t,
    options: *const tc_adam_options,
    parameters: usize,
    gradients: usize,
    exp_avgs: usize,
    exp_avg_sqs: usize,
    max_exp_avg_sqs: usize,
    num_steps: usize,
    steps: *mut i64,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    list_boundary("tc_foreach_plan_adam", || {
        // SAFETY: the module's contract.
        let (optimizer, steps) = unsafe { (read_adam(options)?, slice_mut(steps, num_steps, "steps")?) };
        let named = [
            ("parameters", parameters),
            ("gradients", gradients),
            ("exp_avgs", exp_avgs),
            ("exp_avg_sqs", exp_avg_sqs),
            ("max_exp_avg_sqs", max_exp_avg_sqs),
        ];
        let lists = Planned::new(plan, &named[..optimizer.num_lists()], flags)?;
        foreach::step(&optimizer, lists.source(), steps, pool(threadpool)?)
    })
}
