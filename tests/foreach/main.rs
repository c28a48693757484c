//! Properties of the calls over lists: every route, pool and plan gives the same bits.

mod fixture;
mod overlap;
mod routes;
mod sizes;
