//! Compiles the programs in `ctests/`, links them against the real shared library, and runs them
//! under each instruction set that this machine has.
//!
//! `CTESTS=resize` keeps the files whose names contain "resize".

mod cpp;
mod header;
mod image_batch;
mod manual;
mod toolchain;
mod train;

use tensorcore::kernels::Isa;
use toolchain::{build_program, run, test_sources};

#[test]
fn c_tests_pass_on_every_instruction_set() {
    for source in test_sources("c") {
        let program = build_program(&source);
        let mut digests = Vec::new();
        for isa in Isa::available() {
            let isa = isa.name().to_str().unwrap();
            let output = run(std::process::Command::new(&program).env("TENSORCORE_ISA", isa));
            print!("{} on {isa}: {output}", source.file_name().unwrap().display());
            digests.push(output.lines().find(|line| line.starts_with("digest ")).map(str::to_owned));
        }
        assert!(digests.iter().all(|digest| *digest == digests[0]), "{}: {digests:?}", source.display());
    }
}
