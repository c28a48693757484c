//! The README's program prints what the README says.

use std::fs;
use std::process::Command;

use crate::toolchain::{BUILD_DIR, build_program, project_path, run};

#[test]
fn the_readme_program_prints_what_the_readme_says() {
    let readme = fs::read_to_string(project_path("README.md")).unwrap();
    let block = |language: &str| readme.split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    let source = BUILD_DIR.join("readme.c");
    fs::write(&source, block("c\n")).unwrap();
    assert_eq!(run(&mut Command::new(build_program(&source))), block("text\n"));
}
