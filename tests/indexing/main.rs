//! Ranges, top-k, indexing, padding and quantization against plain loops, on random layouts and pools.

#[path = "../common/mod.rs"]
mod common;
mod dynamic_quantization;
mod lookups;
mod operand;
mod padding;
mod quantization;
mod ranges;
mod ranking;

/// A process keeps to one instruction set, so the others each get a process of their own.
#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), ignore = "set TENSORCORE_ISA instead")]
fn under_the_other_instruction_sets() {
    use tensorcore::kernels::{Isa, isa};
    for other in Isa::available().filter(|&other| other != isa()) {
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--skip", "under_the_other_instruction_sets"])
            .env("TENSORCORE_ISA", other.name().to_str().unwrap())
            .output()
            .unwrap();
        assert!(output.status.success(), "{other:?}: {}", String::from_utf8_lossy(&output.stdout));
    }
}
