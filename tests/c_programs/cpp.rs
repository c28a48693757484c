//! `tensorcore.hpp`: its tests, with exceptions and without.

use std::path::Path;
use std::process::Command;

use crate::toolchain::{BUILD_DIR, compiler, link, project_path, run, test_sources};

/// The program's output with exceptions, and without.
pub fn run_in_both_modes(source: &Path, objects_beside_exceptions: &[&Path]) -> [String; 2] {
    [("-fexceptions", objects_beside_exceptions), ("-fno-exceptions", &[])].map(|(mode, objects)| {
        let name = format!("{}{mode}", source.file_stem().unwrap().display());
        let program =
            link(compiler("c++17").args([mode, "-fno-rtti"]).args(objects).arg(source), name.as_ref());
        run(&mut Command::new(program))
    })
}

#[test]
fn cpp_tests_pass_with_and_without_exceptions() {
    let other_mode = BUILD_DIR.join("no_exceptions.o");
    run(compiler("c++17")
        .args(["-fno-exceptions", "-pedantic", "-Wshadow", "-Wconversion", "-Wold-style-cast", "-c", "-o"])
        .arg(&other_mode)
        .arg(project_path("tests/c_programs/no_exceptions.cpp")));
    for source in test_sources("cpp") {
        for output in run_in_both_modes(&source, &[&other_mode]) {
            print!("{}: {output}", source.file_name().unwrap().display());
        }
    }
}
