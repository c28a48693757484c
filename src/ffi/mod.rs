//! The C interface, from which `include/tensorcore.h` is generated: convert, call, convert back.
//!
//! A doc comment here is the function's page in that header. Every function has one safety
//! contract: each pointer is NULL or points to what the comment says, and callbacks behave as documented. The
//! argument types of `convert` carry it, so only a function with a callback or a bare pointer is `unsafe`.
//!
//! In a new entry point:
//! - Take an enum as `Raw<T>`, since C may pass any number.
//! - Give an array and its count one lifetime, as in `num_dims: Count<'n>, dims: In<'n, i64>`.
//! - Spell each new use of those types in cbindgen.toml, and write the function out: cbindgen sees neither through
//!   them nor into a macro.
//! - Avoid tcmalloc's exports: its `tc_` allocation functions, `tc_new`, `tc_delete` and `tc_version`.
#![expect(non_camel_case_types)]
#![expect(clippy::missing_safety_doc, reason = "the contract is stated once, above")]

mod boundary;
mod callback;
mod convert;

// The header follows this order; the blank lines keep rustfmt from sorting it.
pub mod diagnostics;

pub mod datatype;

pub mod shape;

pub mod shape_rules;

pub mod storage;

pub mod tensor;

pub mod threadpool;

pub mod ops;

pub mod operator;

pub mod operator_calls;

pub mod quantize;

pub mod lists;

pub mod foreach;

pub mod gradients;

pub mod optimizers;

pub mod plan;

pub mod plan_operators;

pub mod planner;

pub mod subgraph;

pub mod dims;

pub mod custom_node;

pub mod runtime;

pub mod node_hook;

pub mod pictures;

pub mod dlpack;
