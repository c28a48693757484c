//! Compiles the programs in `ctests/`, links them against the real shared library, and runs them
//! under each instruction set that this machine has.
//!
//! `CTESTS=resize` keeps the files whose names contain "resize".

mod header;
mod image_batch;
mod readme;
mod toolchain;

use std::path::PathBuf;
use std::{env, fs};

use tensorcore::kernels::Isa;
use toolchain::{build_program, project_path, run};

#[test]
fn c_tests_pass_on_every_instruction_set() {
    let filter = env::var("CTESTS").unwrap_or_default();
    let mut sources: Vec<PathBuf> =
        fs::read_dir(project_path("ctests")).unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.retain(|path| path.file_name().unwrap().to_str().unwrap().contains(&filter));
    sources.sort();
    assert!(!sources.is_empty(), "no C test matches {filter:?}");
    for source in sources {
        let program = build_program(&source);
        for isa in Isa::available() {
            let isa = isa.name().to_str().unwrap();
            let output = run(std::process::Command::new(&program).env("TENSORCORE_ISA", isa));
            print!("{} on {isa}: {output}", source.file_name().unwrap().display());
        }
    }
}
