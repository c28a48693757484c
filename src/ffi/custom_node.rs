//! The caller's own nodes.

use std::ffi::{c_char, c_void};

use super::boundary::boundary;
use super::callback::{Context, MESSAGE_SIZE, NodeValues, call_back};
use super::convert::{Count, Growable, In, Raw, handle, take_flags};
use super::shape::{tc_layout, tc_shape};
use super::subgraph::{read_ids, read_name, tc_subgraph_t};
use super::threadpool::tc_threadpool_t;
use crate::abi::{TC_FLAG_IN_PLACE, TC_FLAG_STRIDED_INPUTS};
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status};
use crate::fallible::{OutOfMemory, try_arc, try_box, try_filled};
use crate::graph::{Argument, Custom, CustomTraits, Reshaped, Room};
use crate::kernels::QuantizationParams;

use crate::shape::Shape;
use crate::threadpool::Pool;

/// What a custom node's `reshape` is given, and fills in. It is valid until the callback returns.
#[repr(C)]
pub struct tc_reshape_call {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    pub num_inputs: usize,
    pub inputs: *const tc_shape,
    pub num_outputs: usize,
    /// For the callback to write. Each starts as the first input's shape, or with no dims.
    pub outputs: *mut tc_shape,
    /// For the callback to set: the bytes of scratch that a run needs at these shapes. It starts as 0.
    pub scratch_size: usize,
    /// Room for a callback that fails to say why, as with `snprintf`. If it does not, and a call
    /// that it made to the library failed, that call's message is used.
    pub message: *mut c_char,
    pub message_size: usize,
    /// A switch for the callback to set: the answer depends on the inputs' shapes alone, so reshapes that
    /// leave those as they are need not ask again. It starts as 0.
    pub is_pure: u32,
    pub reserved: u32,
}

/// An input or output of a custom node, in memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_node_value {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    /// The first element, or NULL without any. An input's must not be written.
    pub data: *mut c_void,
    pub num_elements: i64,
    /// Of a quantized value: one for each index of the dims before the last `num_nonbatch_dims`.
    /// NULL without any. A custom node may read 15 more past an input's last, as XNNPACK does; they mean
    /// nothing. `tc_get_workspace_size` includes that room, and a setup refuses bound params without it.
    pub params: *mut QuantizationParams,
    pub num_nonbatch_dims: usize,
    pub datatype: Datatype,
    pub reserved: u32,
    /// The offset is 0. A contiguous value has the strides of `tc_layout_from_format`, even along dims of 1.
    pub layout: tc_layout,
}

/// What a custom node's `run` is given. It is valid until the callback returns.
#[repr(C)]
pub struct tc_run_call {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    pub num_inputs: usize,
    /// A pointer for each. They are contiguous, unless the node has TC_FLAG_STRIDED_INPUTS.
    pub inputs: *const *const tc_node_value,
    pub num_outputs: usize,
    /// A pointer for each. All must be written. They are contiguous, and apart from the scratch, one
    /// another and, but for TC_FLAG_IN_PLACE, the inputs.
    pub outputs: *const *const tc_node_value,
    /// Bytes with unspecified values, aligned as the workspace is, up to 64. NULL when `scratch_size` is 0.
    pub scratch: *mut c_void,
    pub scratch_size: usize,
    /// The one given to `tc_invoke_runtime`, which may be NULL: for `tc_parallel_for` and the operators.
    pub threadpool: tc_threadpool_t,
    /// As in `tc_reshape_call`.
    pub message: *mut c_char,
    pub message_size: usize,
}

/// A node of the caller's own. The library copies the struct and the name, and keeps `context`, which
/// may be NULL, until it calls `release`.
///
/// The callbacks run on the thread of the call that needs them. All runtimes of a subgraph share
/// the context and may run at once, so keep nothing there that depends on shapes. A callback that
/// returns anything but success ends that call, with a message that names the node and gives what it
/// returned. The call has the same status if that is a failure that `tc_status` names. Any other number,
/// such as reallocation_required or XNNPACK's 1, 5 and 8, becomes invalid_state.
#[repr(C)]
pub struct tc_custom_node<'a> {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// May be NULL. As for `tc_set_node_name`.
    pub name: In<'a, c_char>,
    /// Gives the outputs' shapes and the scratch size, from the inputs' shapes. It is called by each
    /// reshape, unless it has set `is_pure`, and may be by a setup that changes strides. NULL leaves them
    /// as they start.
    pub reshape:
        Option<unsafe extern "C" fn(context: *mut c_void, call: *mut tc_reshape_call) -> Raw<Status>>,
    /// Required. Does the work. It is called by each invoke, even when its values have no elements.
    pub run: Option<unsafe extern "C" fn(context: *mut c_void, call: *const tc_run_call) -> Raw<Status>>,
    /// Optional. Called once for each successful `tc_define_custom`, when the subgraph and all its
    /// runtimes are gone.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

// SAFETY: it starts with its size, ends on a pointer, and its fields may all be zero.
unsafe impl Growable for tc_custom_node<'_> {}

/// Adds a node that the caller's callbacks reshape and run, with any number of inputs and outputs of
/// any datatypes. A failed call calls no callback, not even `release`.
///
/// Like any node it is dropped when nothing needs its outputs; one without outputs always runs. It may write
/// to the caller's memory, and fusion moves no read of that past it.
///
/// Flags: TC_FLAG_STRIDED_INPUTS, without which an input that is not contiguous is copied first; and
/// TC_FLAG_IN_PLACE, which needs an input and an output. With it the first output may have the `data` of
/// the first input, at any shapes, if that is contiguous and nothing else will read it. It also may not.
#[unsafe(no_mangle)]
pub extern "C" fn tc_define_custom<'n, 'm>(
    subgraph: tc_subgraph_t,
    node: In<tc_custom_node>,
    num_inputs: Count<'n>,
    input_ids: In<'n, u32>,
    num_outputs: Count<'m>,
    output_ids: In<'m, u32>,
    flags: u32,
) -> Status {
    boundary("tc_define_custom", || {
        let [accepts_strides, works_in_place] =
            take_flags(flags, [TC_FLAG_STRIDED_INPUTS, TC_FLAG_IN_PLACE])?;
        let traits = CustomTraits { accepts_strides, works_in_place };
        let node = node.read("node")?;
        let (name, inputs) = (read_name(node.name)?, read_ids(input_ids, num_inputs, "input_ids")?);
        let outputs = read_ids(output_ids, num_outputs, "output_ids")?;
        let run = node.run.ok_or_else(|| Error::null_pointer("the node's run"))?;
        let (num_inputs, num_outputs) = (*num_inputs as u32, *num_outputs as u32);
        let context = Context::new(node.context, node.release);
        let callbacks = Callbacks { context, reshape: node.reshape, run, num_inputs, num_outputs };
        let custom = try_arc(try_box(callbacks)? as Box<dyn Custom>)?;
        handle(subgraph).with(|subgraph| subgraph.define_custom(&custom, name, traits, inputs, outputs))
    })
}

struct Callbacks {
    context: Context,
    reshape: Option<unsafe extern "C" fn(*mut c_void, *mut tc_reshape_call) -> Raw<Status>>,
    run: unsafe extern "C" fn(*mut c_void, *const tc_run_call) -> Raw<Status>,
    num_inputs: u32,
    num_outputs: u32,
}

/// The room of a runtime's custom nodes. Both have the inputs and then the outputs.
struct Arguments {
    shapes: Vec<tc_shape>,
    values: NodeValues,
}

impl Arguments {
    #[inline]
    fn of(room: &mut Room) -> &mut Self {
        room.downcast_mut().expect("a custom node made the room")
    }
}

impl Custom for Callbacks {
    fn adopt(&self) {
        self.context.adopt();
    }

    fn context(&self) -> *const u8 {
        self.context.pointer.cast()
    }

    fn num_arguments(&self) -> usize {
        (self.num_inputs + self.num_outputs) as usize
    }

    fn make_room(&self) -> Result<Box<Room>, OutOfMemory> {
        let shapes = try_filled((&Shape::SCALAR).into(), self.num_arguments())?;
        Ok(try_box(Arguments { shapes, values: NodeValues::new(self.num_arguments())? })?)
    }

    fn reshape(&self, room: &mut Room, given: &mut dyn Iterator<Item = &Shape>) -> Result<Reshaped> {
        let shapes = &mut Arguments::of(room).shapes[..self.num_arguments()];
        let (inputs, outputs) = shapes.split_at_mut(self.num_inputs as usize);
        inputs.iter_mut().zip(given).for_each(|(input, shape)| *input = shape.into());
        outputs.fill(inputs.first().copied().unwrap_or((&Shape::SCALAR).into()));
        let Some(reshape) = self.reshape else { return Ok(Reshaped { scratch_size: 0, is_pure: true }) };
        let mut call = tc_reshape_call {
            struct_size: size_of::<tc_reshape_call>(),
            num_inputs: inputs.len(),
            inputs: inputs.as_ptr(),
            num_outputs: outputs.len(),
            outputs: outputs.as_mut_ptr(),
            scratch_size: 0,
            message: std::ptr::null_mut(),
            message_size: MESSAGE_SIZE,
            is_pure: 0,
            reserved: 0,
        };
        call_back("reshape", |message| {
            call.message = message;
            // SAFETY: the module's contract.
            unsafe { reshape(self.context.pointer, &mut call) }
        })?;
        Ok(Reshaped { scratch_size: call.scratch_size, is_pure: call.is_pure != 0 })
    }

    fn output_shape(&self, room: &mut Room, index: usize) -> Result<Shape> {
        Arguments::of(room).shapes[self.num_inputs as usize + index].decode()
    }

    unsafe fn run(
        &self,
        room: &mut Room,
        arguments: &mut dyn Iterator<Item = Argument>,
        scratch: *mut [u8],
        pool: Pool,
    ) -> Result<()> {
        let (inputs, outputs) =
            Arguments::of(room).values.present(arguments).split_at(self.num_inputs as usize);
        call_back("run", |message| {
            let call = tc_run_call {
                struct_size: size_of::<tc_run_call>(),
                num_inputs: inputs.len(),
                inputs: inputs.as_ptr(),
                num_outputs: outputs.len(),
                outputs: outputs.as_ptr(),
                scratch: scratch.cast(),
                scratch_size: scratch.len(),
                threadpool: std::ptr::without_provenance_mut(pool.handle().bits() as usize),
                message,
                message_size: MESSAGE_SIZE,
            };
            // SAFETY: the module's contract, and the caller's promise.
            unsafe { (self.run)(self.context.pointer, &call) }
        })
    }
}
