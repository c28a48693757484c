//! `tensorcore.hpp`: its tests and the programs in its manual, with exceptions and without.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::toolchain::{BUILD_DIR, compiler, link, project_path, run, test_sources};

fn run_in_both_modes(source: &Path, objects_beside_exceptions: &[&Path]) {
    for (mode, objects) in [("-fexceptions", objects_beside_exceptions), ("-fno-exceptions", &[])] {
        let name = format!("{}{mode}", source.file_stem().unwrap().display());
        let program =
            link(compiler("c++17").args([mode, "-fno-rtti"]).args(objects).arg(source), name.as_ref());
        print!("{name}: {}", run(&mut Command::new(program)));
    }
}

#[test]
fn cpp_tests_pass_with_and_without_exceptions() {
    let other_mode = BUILD_DIR.join("no_exceptions.o");
    run(compiler("c++17")
        .args(["-fno-exceptions", "-pedantic", "-Wshadow", "-Wconversion", "-Wold-style-cast", "-c", "-o"])
        .arg(&other_mode)
        .arg(project_path("tests/c_programs/no_exceptions.cpp")));
    for source in test_sources("cpp") {
        run_in_both_modes(&source, &[&other_mode]);
    }
}

#[test]
fn the_cpp_manuals_programs_succeed() {
    let manual = fs::read_to_string(project_path("docs/cpp.md")).unwrap();
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix("cpp\n"));
    let programs: Vec<_> = blocks.filter(|block| block.contains("int main")).collect();
    assert!(!programs.is_empty());
    for (number, program) in programs.iter().enumerate() {
        let source = BUILD_DIR.join(format!("cpp_manual_{number}.cpp"));
        fs::write(&source, program).unwrap();
        run_in_both_modes(&source, &[]);
    }
}
