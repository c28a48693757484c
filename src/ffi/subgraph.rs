//! Defining a graph.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{Count, In, Opaque, Out, Raw, handle, take_flags};
use super::datatype::tc_scalar;
use super::operator::{OperatorCopy, tc_operator};
use super::ops::read_params;
use super::shape::per_dim;
use super::tensor::tc_tensor_t;
use crate::abi::{BinaryOp, UnaryOp};
use crate::abi::{TC_FLAG_EXTERNAL_INPUT, TC_FLAG_EXTERNAL_OUTPUT};
use crate::datatype::{Datatype, Scalar};
use crate::error::{Error, Result, Status, invalid};
use crate::graph::{self, External, Name, SharedSubgraph, Subgraph};
use crate::operators::{Attributes, OperatorType};

pub struct tc_subgraph;

/// A graph's definition: values, and nodes between them in any order. It has no shapes; runtimes do.
///
/// Nodes act as the operators do, except that rank never affects promotion. Each value that is not
/// an external input or a constant is the output of one node. Messages number nodes from 0, in the
/// order of their definition. Every `tc_define_` function returns success, invalid_parameter,
/// out_of_memory, or unsupported_parameter for datatypes that the node has no meaning for and past
/// the limits: 2^21 values, 2^21 nodes, 2^21 integers and dims, and 2^23 inputs and outputs over all nodes.
pub type tc_subgraph_t = *mut tc_subgraph;

impl Opaque for tc_subgraph {
    type Object = SharedSubgraph;
}

/// The body of a function that defines a node and takes no flags.
fn define_node(
    function: &'static str,
    subgraph: tc_subgraph_t,
    flags: u32,
    define: &dyn Fn(&mut Subgraph) -> Result<()>,
) -> Status {
    boundary(function, || {
        take_flags(flags, [])?;
        handle(subgraph).with(define)
    })
}

/// An operator with one output, and no axes or flags.
fn define_elementwise(
    subgraph: &mut Subgraph,
    (kind, op): (OperatorType, u32),
    params: &[Scalar],
    inputs: &[u32],
    output: u32,
) -> Result<()> {
    subgraph.define_operator(&Attributes { op, ..Attributes::new(kind, params) }, inputs, &[output])
}

fn external(flags: u32) -> Result<External> {
    match take_flags(flags, [TC_FLAG_EXTERNAL_INPUT, TC_FLAG_EXTERNAL_OUTPUT])? {
        [false, false] => Ok(External::No),
        [true, false] => Ok(External::Input),
        [false, true] => Ok(External::Output),
        [true, true] => Err(invalid!("flags makes the value both an external input and an external output")),
    }
}

pub(super) fn read_name(name: In<c_char>) -> Result<Name> {
    Name::new(name.text(graph::MAX_NAME_SIZE + 1))
}

pub(super) fn read_ids<'a>(ids: In<'a, u32>, count: Count<'a>, name: &'static str) -> Result<&'a [u32]> {
    let ids = ids.slice(count, name)?;
    Error::check_limit("inputs and outputs of nodes", *count, graph::MAX_OPERANDS).map(|()| ids)
}

/// Makes an empty graph, for the caller to delete. It takes no flags.
///
/// Returns success, invalid_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_subgraph(flags: u32, subgraph_out: Out<tc_subgraph_t>) -> Status {
    boundary("tc_create_subgraph", || {
        take_flags(flags, [])?;
        subgraph_out.place("subgraph_out")?.put_new(SharedSubgraph::new)
    })
}

/// Adds a value of a datatype that is not quantized. Ids count from 0.
///
/// Flags: TC_FLAG_EXTERNAL_INPUT or TC_FLAG_EXTERNAL_OUTPUT, for a value that lies in the caller's
/// buffer. Nodes may read an external output too.
///
/// Returns, as every `tc_define_` function does, the statuses that `tc_subgraph_t` lists.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_value(
    subgraph: tc_subgraph_t,
    datatype: Raw<Datatype>,
    flags: u32,
    id_out: Out<u32>,
) -> Status {
    boundary("tc_define_value", || {
        let (datatype, external, out) = (datatype.decode()?, external(flags)?, id_out.place("id_out")?);
        out.put(handle(subgraph).with(|subgraph| subgraph.define_value(datatype, external))?)
    })
}

/// Adds a qdint8 or qduint8 value, with one `tc_quantization_params` for each index of the dims
/// before its last `num_nonbatch_dims`. Flags: those of `tc_define_value`.
///
/// Convert nodes turn floats into such a value and back, and custom nodes may read and write one. Other
/// nodes can take only its shape. An external one's params are bound as `id | TC_ID_PARAMS`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_quantized_value(
    subgraph: tc_subgraph_t,
    datatype: Raw<Datatype>,
    num_nonbatch_dims: usize,
    flags: u32,
    id_out: Out<u32>,
) -> Status {
    boundary("tc_define_quantized_value", || {
        let (datatype, external, out) = (datatype.decode()?, external(flags)?, id_out.place("id_out")?);
        let define =
            |subgraph: &mut Subgraph| subgraph.define_quantized_value(datatype, num_nonbatch_dims, external);
        out.put(handle(subgraph).with(define)?)
    })
}

/// Adds a value with the datatype, the present layout and the elements of a tensor on the CPU.
///
/// It shares the storage, with no copy, and keeps it alive and pinned until the subgraph and its
/// runtimes are deleted. Each invoke reads the elements anew, so the caller may change them in between.
/// The tensor stays the caller's, and may be deleted at once.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_constant(
    subgraph: tc_subgraph_t,
    tensor: tc_tensor_t,
    id_out: Out<u32>,
) -> Status {
    boundary("tc_define_constant", || {
        let out = id_out.place("id_out")?;
        out.put(handle(subgraph).define_constant(handle(tensor))?)
    })
}

/// Makes the external output `output_id` state: it lies in the buffer of `input_id`, whose elements it
/// overwrites. `input_id` is an external input or, for a second update, such an output. It takes no flags.
///
/// The two have one datatype, which is not quantized, and one shape at every reshape. Only the external
/// input is bound, and its buffer is checked as an output's is. Nodes that read `input_id`, or a view of
/// it, get the old elements: they run before the node that writes `output_id`, and `tc_create_runtime`
/// refuses a graph in which one cannot. The writer may read them too. An elementwise operator, index_put
/// and scatter then work in place; any other input that shows those elements is copied first.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_state(
    subgraph: tc_subgraph_t,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_state", subgraph, flags, &|subgraph| subgraph.define_state(input_id, output_id))
}

/// Adds a node that acts as `tc_run_operator`. An absent operand is TC_NO_VALUE. It takes no flags.
///
/// An index out of range fails the invoke with invalid_parameter, before this node writes anything. A param
/// is a number: the code of a dim is invalid_parameter.
///
/// Its scratch is planned, so an invoke still allocates nothing. There is scratch for every thread of the
/// largest pool that was made before the runtime's first reshape, or its first after `tc_reset_plan`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_operator<'n, 'm>(
    subgraph: tc_subgraph_t,
    op: In<tc_operator>,
    num_inputs: Count<'n>,
    input_ids: In<'n, u32>,
    num_outputs: Count<'m>,
    output_ids: In<'m, u32>,
    flags: u32,
) -> Status {
    define_node("tc_define_operator", subgraph, flags, &|subgraph| {
        let mut copy = OperatorCopy::default();
        let (inputs, attributes) = (read_ids(input_ids, num_inputs, "input_ids")?, copy.read(op)?);
        let outputs = read_ids(output_ids, num_outputs, "output_ids")?;
        subgraph.define_operator(&attributes, inputs, outputs)
    })
}

/// Adds a node that acts as `tc_unary`. It takes no flags.
///
/// convert also quantizes a real float value as `tc_quantize_dynamic` does, and dequantizes.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_unary<'n>(
    subgraph: tc_subgraph_t,
    op: Raw<UnaryOp>,
    num_params: Count<'n>,
    params: In<'n, tc_scalar>,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_unary", subgraph, flags, &|subgraph| {
        let op = op.decode()?;
        let params = read_params(op, num_params, params)?;
        define_elementwise(subgraph, (OperatorType::Unary, op as u32), &params, &[input_id], output_id)
    })
}

/// Adds a node that acts as `tc_binary`. It takes no flags.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_binary(
    subgraph: tc_subgraph_t,
    op: Raw<BinaryOp>,
    a_id: u32,
    b_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_binary", subgraph, flags, &|subgraph| {
        define_elementwise(
            subgraph,
            (OperatorType::Binary, op.decode()? as u32),
            &[],
            &[a_id, b_id],
            output_id,
        )
    })
}

/// Adds a node that acts as `tc_binary_scalar`. It takes no flags.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_binary_scalar(
    subgraph: tc_subgraph_t,
    op: Raw<BinaryOp>,
    a_id: u32,
    b: tc_scalar,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_binary_scalar", subgraph, flags, &|subgraph| {
        define_elementwise(
            subgraph,
            (OperatorType::Binary, op.decode()? as u32),
            &[b.decode()?],
            &[a_id],
            output_id,
        )
    })
}

/// Adds a node whose output has the input's elements, in row-major order, in another shape. It
/// takes no flags.
///
/// A dim is a size, -1 (once) to infer it, one from `tc_define_dim`, or `TC_DIM_OF_AXIS + axis` for a dim
/// of `like_id`. That may be any value, or TC_NO_VALUE where no dim needs it. The output has the input's
/// datatype, and is a view where `tc_layout_reshape` can make one, and otherwise a copy.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_reshape<'n>(
    subgraph: tc_subgraph_t,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    like_id: u32,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_reshape", subgraph, flags, &|subgraph| {
        subgraph.define_reshape(per_dim(dims, num_dims, "dims")?, input_id, like_id, output_id)
    })
}

/// Adds a view by the rule of `tc_layout_expand`, with the input's datatype. It takes no flags.
///
/// A dim is a size, -1 to keep the input's, one from `tc_define_dim`, or `TC_DIM_OF_AXIS + axis` for a
/// dim of `like_id`, which is as for `tc_define_reshape`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_expand<'n>(
    subgraph: tc_subgraph_t,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
    like_id: u32,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_expand", subgraph, flags, &|subgraph| {
        subgraph.define_expand(per_dim(dims, num_dims, "dims")?, input_id, like_id, output_id)
    })
}

/// Adds a view by the rule of `tc_layout_permute`, with the input's datatype. It takes no flags.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_permute<'n>(
    subgraph: tc_subgraph_t,
    num_axes: Count<'n>,
    axes: In<'n, i64>,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_permute", subgraph, flags, &|subgraph| {
        subgraph.define_permute(per_dim(axes, num_axes, "axes")?, input_id, output_id)
    })
}

/// Adds a view by the rule of `tc_layout_slice`, with the input's datatype. It takes no flags.
///
/// A bound is an index, a dim from `tc_define_dim`, or `TC_DIM_OF_AXIS + axis` for a dim of `like_id`.
/// That is as for `tc_define_reshape`. `tc_set_slice_bounds` changes the bounds between runs.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_slice(
    subgraph: tc_subgraph_t,
    axis: i64,
    start: i64,
    end: i64,
    step: i64,
    like_id: u32,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_slice", subgraph, flags, &|subgraph| {
        subgraph.define_slice(axis, [start, end, step], input_id, like_id, output_id)
    })
}

/// Adds a node that joins one or more inputs of the output's datatype, by the rule of
/// `tc_shape_concatenate`. It takes no flags.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_concatenate<'n>(
    subgraph: tc_subgraph_t,
    axis: i64,
    num_inputs: Count<'n>,
    input_ids: In<'n, u32>,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_concatenate", subgraph, flags, &|subgraph| {
        subgraph.define_concatenate(axis, read_ids(input_ids, num_inputs, "input_ids")?, output_id)
    })
}

/// Adds a node whose output has the input's shape, and `value` everywhere, by the rules of `tc_fill`.
/// It never reads the input's elements. It takes no flags.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_full_like(
    subgraph: tc_subgraph_t,
    value: tc_scalar,
    input_id: u32,
    output_id: u32,
    flags: u32,
) -> Status {
    define_node("tc_define_full_like", subgraph, flags, &|subgraph| {
        define_elementwise(subgraph, (OperatorType::FullLike, 0), &[value.decode()?], &[input_id], output_id)
    })
}

/// Names a value, for messages and pictures. Runtimes that exist already keep the old name.
///
/// The name is copied. It is any bytes, best UTF-8, and NULL or "" removes it.
///
/// Returns success, invalid_parameter, out_of_memory, or unsupported_parameter past 4096 bytes.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_value_name(subgraph: tc_subgraph_t, id: u32, name: In<c_char>) -> Status {
    boundary("tc_set_value_name", || {
        handle(subgraph).with(|subgraph| subgraph.name_value(id, read_name(name)?))
    })
}

/// As `tc_set_value_name`, for the node that has `output_id` among its outputs.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_node_name(subgraph: tc_subgraph_t, output_id: u32, name: In<c_char>) -> Status {
    boundary("tc_set_node_name", || {
        handle(subgraph).with(|subgraph| subgraph.name_producer(output_id, read_name(name)?))
    })
}

/// Deletes the subgraph, which may be NULL. Its runtimes go on working.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_delete_subgraph(subgraph: tc_subgraph_t) -> Status {
    boundary("tc_delete_subgraph", || handle(subgraph).delete())
}
