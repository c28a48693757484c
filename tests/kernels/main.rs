//! The kernels against plain references, on every instruction set that this machine has.

mod accuracy;
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod exceptions;
mod guarded;
mod operators;
mod real;
mod reference;
mod scalars;
mod tester;
mod value;

/// Under an emulator, this shows that the instruction set in question was really there.
#[test]
fn the_requested_instruction_set_is_in_use() {
    use tensorcore::kernels::{Isa, isa};
    let best = Isa::available().last().unwrap().name().to_str().unwrap();
    assert_eq!(isa().name().to_str().unwrap(), std::env::var("TENSORCORE_ISA").as_deref().unwrap_or(best));
}
