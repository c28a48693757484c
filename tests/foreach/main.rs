//! Properties of the calls over lists: every route, pool and plan gives the same bits.

#[path = "../common/mod.rs"]
mod common;
mod fixture;
mod overlap;
mod routes;
mod sizes;
