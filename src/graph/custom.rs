//! The caller's own nodes, as the rest of the graph sees them.

use std::any::Any;

use super::text::excerpt;
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status, refusal};
use crate::fallible::{Arc, OutOfMemory, try_collect};
use crate::kernels::QuantizationParams;
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// What a node says that it can cope with.
#[derive(Clone, Copy)]
pub struct CustomTraits {
    pub accepts_strides: bool,
    /// Its first output may lie over its first input.
    pub works_in_place: bool,
}

/// A value as a callback is shown it. Unlike an array, it may be quantized, and its elements withheld.
pub struct Argument<'a> {
    pub datatype: Datatype,
    pub layout: &'a Layout,
    /// The first element; null without any.
    pub data: *mut u8,
    /// Null unless the value is quantized and has rows.
    pub params: *mut QuantizationParams,
    pub num_nonbatch_dims: usize,
}

/// Where the arguments of a callback are put together. A runtime has one for all its nodes, so that a
/// call needs no allocation and no lock.
pub type Room = dyn Any + Send;

pub struct Reshaped {
    pub scratch_size: usize,
    /// The same inputs' shapes would give the same answer.
    pub is_pure: bool,
}

pub trait Custom: Send + Sync {
    /// The definition has succeeded, so the caller is to be told when the node is dropped.
    fn adopt(&self);

    /// What the callbacks are likely to read first. It may be any address.
    fn context(&self) -> *const u8;

    /// Inputs and outputs.
    fn num_arguments(&self) -> usize;

    /// It serves any node with at most as many arguments.
    fn make_room(&self) -> Result<Box<Room>, OutOfMemory>;

    /// Works out the outputs' shapes.
    fn reshape(&self, room: &mut Room, inputs: &mut dyn Iterator<Item = &Shape>) -> Result<Reshaped>;

    /// As the last `reshape` left it.
    fn output_shape(&self, room: &mut Room, index: usize) -> Result<Shape>;

    /// `arguments` has the inputs and then the outputs.
    ///
    /// # Safety
    /// The arguments and the scratch are valid, and what is written is apart from everything else, but
    /// for what `works_in_place` allows.
    unsafe fn run(
        &self,
        room: &mut Room,
        arguments: &mut dyn Iterator<Item = Argument>,
        scratch: *mut [u8],
        pool: Pool,
    ) -> Result<()>;
}

/// Held by a subgraph and by each of its runtimes.
pub type SharedCustom = Arc<Box<dyn Custom>>;

/// A runtime's custom nodes, even those that it has dropped.
pub struct Customs {
    nodes: Vec<SharedCustom>,
    room: Option<Box<Room>>,
}

impl Customs {
    pub fn new(nodes: &[SharedCustom]) -> Result<Self, OutOfMemory> {
        let room =
            nodes.iter().max_by_key(|node| node.num_arguments()).map(|node| node.make_room()).transpose()?;
        Ok(Self { nodes: try_collect(nodes.iter().cloned())?, room })
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    #[inline]
    pub fn node(&self, index: u32) -> &dyn Custom {
        &**self.nodes[index as usize]
    }

    #[inline]
    pub fn get(&mut self, index: u32) -> (&dyn Custom, &mut Room) {
        (&**self.nodes[index as usize], self.room.as_deref_mut().expect("there is a node"))
    }
}

/// `returned` is any number but success.
#[cold]
pub fn callback_failure(callback: &str, returned: u32, reason: &[u8]) -> Error {
    let (status, colon) = (Status::describe(returned), if reason.is_empty() { "" } else { ": " });
    refusal!(
        Status::after_callback(returned),
        "its {callback} callback returned {status}{colon}{}",
        excerpt(reason, 400)
    )
}
