//! Dims that a graph works out at each reshape.

use super::boundary::boundary;
use super::convert::{Out, Raw, handle, take_flags};
use super::subgraph::tc_subgraph_t;
use crate::abi::BinaryOp;
use crate::error::{Result, Status};
use crate::graph::Subgraph;

fn define_expression(
    function: &'static str,
    (subgraph, flags): (tc_subgraph_t, u32),
    dim_out: Out<i64>,
    define: &dyn Fn(&mut Subgraph) -> Result<i64>,
) -> Status {
    boundary(function, || {
        take_flags(flags, [])?;
        let out = dim_out.place("dim_out")?;
        out.put(handle(subgraph).with(define)?)
    })
}

/// Adds an integer, such as a position, that `tc_set_integer` changes between runs. In each runtime it
/// starts as `value`. `*dim_out` stands for it, and is used as that of `tc_define_dim` is. It takes no flags.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_integer(
    subgraph: tc_subgraph_t,
    value: i64,
    flags: u32,
    dim_out: Out<i64>,
) -> Status {
    define_expression("tc_define_integer", (subgraph, flags), dim_out, &|subgraph| {
        subgraph.define_integer(value)
    })
}

/// Adds a dim that each reshape works out as `a op b`. It takes no flags.
///
/// `op` is add, subtract, multiply, minimum, maximum, floor_divide or floor_remainder; others are
/// unsupported_parameter. An operand is a number, an earlier `*dim_out`, or `TC_DIM_OF_AXIS + axis` for a
/// dim of `like_id`, which may otherwise be TC_NO_VALUE.
///
/// `*dim_out` is a code, and not a number to do arithmetic on: a code plus a small number, or plus another
/// code, is invalid_parameter where it is passed. In this subgraph it may be a dim of a reshape
/// or expand node, or a bound of a slice node, but no param. It is never inferred, counted from the end or
/// clamped: the reshape is invalid_parameter if it overflows, divides by 0 or is negative, and if as a bound it
/// lies past the axis or puts the start after the end. Messages number integers and dims together, from 0.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_dim(
    subgraph: tc_subgraph_t,
    op: Raw<BinaryOp>,
    a: i64,
    b: i64,
    like_id: u32,
    flags: u32,
    dim_out: Out<i64>,
) -> Status {
    let define = |subgraph: &mut Subgraph| subgraph.define_dim(op.decode()?, a, b, like_id);
    define_expression("tc_define_dim", (subgraph, flags), dim_out, &define)
}
