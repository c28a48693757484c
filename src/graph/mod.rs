//! Graphs: defined once, and then reshaped, set up and invoked for each input shape.
//!
//! A `Subgraph` records a definition. Making a `Runtime` orders it (`schedule`), adds the copies
//! that it may need (`program`) and joins elementwise nodes (`fusion`). A reshape gives each value
//! a layout (`geometry`) and bytes (`memory`); a setup checks the caller's buffers (`binding`) and
//! grows the `workspace`; an invoke runs the result (`execute`, `chain`).

mod binding;
mod chain;
mod custom;
mod dot;
mod error;
mod execute;
mod fusion;
mod geometry;
mod memory;
mod model;
mod program;
mod runtime;
mod schedule;
mod subgraph;
mod svg;
mod text;
mod tile;
mod workspace;

pub use binding::ExternalBuffer;
pub use custom::{Argument, CallbackFailure, Custom, CustomTraits, Reason};
pub use dot::Dot;
pub use error::{GraphError, Result};
pub use model::{DIM_OF_AXIS, Id, PARAMS_BIT};
pub use runtime::{Runtime, SharedRuntime};
pub use subgraph::{External, MAX_OPERANDS, SharedSubgraph, Subgraph};
pub use text::{MAX_NAME_SIZE, Name};
pub use workspace::ALIGNMENT as WORKSPACE_ALIGNMENT;
