//! Graphs: defined once, and then reshaped, set up and invoked for each input shape. Each step has a folder.
//!
//! - `define` records values and nodes in a `Subgraph`.
//! - `compile` orders the nodes, adds the copies that they may need, and joins elementwise ones into chains.
//! - `reshape` gives a layout to each value that a change reaches.
//! - `setup` checks the caller's buffers, and places the other values in the workspace.
//! - `run` invokes the nodes.

mod compile;
mod custom;
mod define;
mod lists;
mod model;
mod op;
mod pictures;
mod reshape;
mod run;
mod runtime;
mod setup;
mod text;

pub use custom::{Argument, Custom, CustomTraits, Reshaped, Room, callback_failure};
pub use setup::binding::Buffer;

pub use pictures::dot::Dot;

pub use define::{External, MAX_OPERANDS, SharedSubgraph, Subgraph};
pub use model::Id;
pub use run::hook::{Event, Hook};
pub use runtime::{Description, Runtime, SharedRuntime};

pub use setup::workspace::ALIGNMENT as WORKSPACE_ALIGNMENT;
pub use text::{MAX_NAME_SIZE, Name};
