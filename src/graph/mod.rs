//! Graphs: defined once, and then reshaped, set up and invoked for each input shape.
//!
//! A `Subgraph` records a definition. Making a `Runtime` orders it (`schedule`, `state`), adds the copies
//! that it may need (`program`) and joins elementwise nodes (`fusion`). A reshape gives a layout to each
//! value that a change reaches (`propagation`, `broadcasts`, `views`, `geometry`), and bytes (`memory`); a `setup` checks the
//! caller's buffers (`binding`, `regions`) and grows the `workspace`; an invoke runs the result
//! (`execute`, `chain`, `hook`).

mod binding;
mod broadcasts;
mod chain;
mod custom;
mod dims;
mod dot;

mod execute;
mod fusion;
mod geometry;
mod hook;
mod layouts;
mod lists;
mod lookahead;
mod memory;
mod model;
mod nodes;
mod op;
mod program;
mod propagation;
mod regions;
mod requests;
mod runtime;
mod schedule;
mod setup;
mod state;
mod subgraph;
mod svg;
mod text;
mod tile;
mod views;
mod workspace;

pub use binding::Buffer;
pub use custom::{Argument, Custom, CustomTraits, Reshaped, Room, callback_failure};

pub use dot::Dot;

pub use hook::{Event, Hook};
pub use memory::EXTRA_PARAMS;
pub use model::Id;
pub use runtime::{Description, Runtime, SharedRuntime};
pub use subgraph::{External, MAX_OPERANDS, SharedSubgraph, Subgraph};
pub use text::{MAX_NAME_SIZE, Name};
pub use workspace::ALIGNMENT as WORKSPACE_ALIGNMENT;
