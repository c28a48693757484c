//! The calls over lists again, on lists of a plan.

use super::boundary::boundary;
use super::convert::{Count, In, Out, Raw};
use super::datatype::tc_scalar;
use super::gradients::{measure, optional_out};
use super::lists::with_scalars;
use super::ops::read_params;
use super::optimizers::{read_adam, read_sgd, tc_adam_options, tc_sgd_options};
use super::plan::{Planned, tc_foreach_plan_t};
use super::threadpool::{pool, tc_threadpool_t};
use crate::abi::{BinaryOp, UnaryOp};
use crate::call::lists::{self, Optimizer};
use crate::error::Status;
use crate::kernels::training::{Norm, ScaledOp};

/// `tc_foreach_unary` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_unary<'n>(
    plan: tc_foreach_plan_t,
    op: Raw<UnaryOp>,
    num_params: Count<'n>,
    params: In<'n, tc_scalar>,
    inputs: usize,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_unary", || {
        let lists = Planned::new(plan, &[("inputs", inputs), ("outputs", outputs)], flags)?;
        let op = op.decode()?;
        let params = read_params(op, num_params, params)?;
        lists::unary(op, &params, lists.source(), pool(threadpool)?)
    })
}

/// `tc_foreach_binary` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_binary(
    plan: tc_foreach_plan_t,
    op: Raw<BinaryOp>,
    a: usize,
    b: usize,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_binary", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        lists::binary(op.decode()?, lists.source(), pool(threadpool)?)
    })
}

/// `tc_foreach_binary_scalar` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_binary_scalar<'n>(
    plan: tc_foreach_plan_t,
    op: Raw<BinaryOp>,
    a: usize,
    num_scalars: Count<'n>,
    scalars: In<'n, tc_scalar>,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_binary_scalar", || {
        let lists = Planned::new(plan, &[("a", a), ("outputs", outputs)], flags)?;
        with_scalars(num_scalars, scalars, "scalars", |scalars| {
            lists::binary_scalar(op.decode()?, lists.source(), scalars, pool(threadpool)?)
        })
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
    boundary("tc_foreach_plan_copy", || {
        let lists = Planned::new(plan, &[("inputs", inputs), ("outputs", outputs)], flags)?;
        lists::copy(lists.source(), pool(threadpool)?)
    })
}

/// `tc_foreach_fill` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_fill<'n>(
    plan: tc_foreach_plan_t,
    tensors: usize,
    num_values: Count<'n>,
    values: In<'n, tc_scalar>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_fill", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        with_scalars(num_values, values, "values", |values| {
            lists::fill(lists.source(), values, pool(threadpool)?)
        })
    })
}

/// `tc_foreach_add_scaled` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_add_scaled<'n>(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    num_alphas: Count<'n>,
    alphas: In<'n, tc_scalar>,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_add_scaled", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        with_scalars(num_alphas, alphas, "alphas", |alphas| {
            lists::scaled(ScaledOp::AddScaled, lists.source(), alphas, pool(threadpool)?)
        })
    })
}

/// `tc_foreach_addcmul` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_addcmul<'n>(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    c: usize,
    num_values: Count<'n>,
    values: In<'n, tc_scalar>,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_addcmul", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("c", c), ("outputs", outputs)], flags)?;
        with_scalars(num_values, values, "values", |values| {
            lists::scaled(ScaledOp::Addcmul, lists.source(), values, pool(threadpool)?)
        })
    })
}

/// `tc_foreach_addcdiv` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_addcdiv<'n>(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    c: usize,
    num_values: Count<'n>,
    values: In<'n, tc_scalar>,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_addcdiv", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("c", c), ("outputs", outputs)], flags)?;
        with_scalars(num_values, values, "values", |values| {
            lists::scaled(ScaledOp::Addcdiv, lists.source(), values, pool(threadpool)?)
        })
    })
}

/// `tc_foreach_lerp` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_lerp<'n>(
    plan: tc_foreach_plan_t,
    a: usize,
    b: usize,
    num_weights: Count<'n>,
    weights: In<'n, tc_scalar>,
    outputs: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_lerp", || {
        let lists = Planned::new(plan, &[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        with_scalars(num_weights, weights, "weights", |weights| {
            lists::scaled(ScaledOp::Lerp, lists.source(), weights, pool(threadpool)?)
        })
    })
}

/// `tc_foreach_norm` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_norm<'n>(
    plan: tc_foreach_plan_t,
    norm: Raw<Norm>,
    tensors: usize,
    num_norms: Count<'n>,
    norms_out: Out<'n, f64>,
    total_out: Out<f64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_norm", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        measure(norm, lists.source(), num_norms, norms_out, total_out, threadpool)
    })
}

/// `tc_foreach_clip_norm` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_clip_norm(
    plan: tc_foreach_plan_t,
    norm: Raw<Norm>,
    tensors: usize,
    max_norm: f64,
    total_out: Out<f64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_clip_norm", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        let out = optional_out(total_out, "total_out")?;
        out(lists::clip_norm(norm.decode()?, lists.source(), max_norm, pool(threadpool)?)?)
    })
}

/// `tc_foreach_unscale` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_unscale(
    plan: tc_foreach_plan_t,
    tensors: usize,
    inverse_scale: f64,
    found_non_finite_out: Out<bool>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_unscale", || {
        let lists = Planned::new(plan, &[("tensors", tensors)], flags)?;
        let out = optional_out(found_non_finite_out, "found_non_finite_out")?;
        out(lists::unscale(lists.source(), inverse_scale, pool(threadpool)?)?)
    })
}

/// `tc_foreach_sgd` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_sgd<'n>(
    plan: tc_foreach_plan_t,
    options: In<tc_sgd_options>,
    parameters: usize,
    gradients: usize,
    momentum_buffers: usize,
    num_steps: Count<'n>,
    steps: Out<'n, i64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_sgd", || {
        let (optimizer, steps) = (read_sgd(options)?, steps.slice_mut(num_steps, "steps")?);
        let named =
            [("parameters", parameters), ("gradients", gradients), ("momentum_buffers", momentum_buffers)];
        let lists = Planned::new(plan, &named[..optimizer.num_lists()], flags)?;
        lists::step(&optimizer, lists.source(), steps, pool(threadpool)?)
    })
}

/// `tc_foreach_adam` on lists of a plan: see `tc_create_foreach_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_plan_adam<'n>(
    plan: tc_foreach_plan_t,
    options: In<tc_adam_options>,
    parameters: usize,
    gradients: usize,
    exp_avgs: usize,
    exp_avg_sqs: usize,
    max_exp_avg_sqs: usize,
    num_steps: Count<'n>,
    steps: Out<'n, i64>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_adam", || {
        let (optimizer, steps) = (read_adam(options)?, steps.slice_mut(num_steps, "steps")?);
        let named = [
            ("parameters", parameters),
            ("gradients", gradients),
            ("exp_avgs", exp_avgs),
            ("exp_avg_sqs", exp_avg_sqs),
            ("max_exp_avg_sqs", max_exp_avg_sqs),
        ];
        let lists = Planned::new(plan, &named[..optimizer.num_lists()], flags)?;
        lists::step(&optimizer, lists.source(), steps, pool(threadpool)?)
    })
}
