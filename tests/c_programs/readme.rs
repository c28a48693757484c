//! The programs in the docs print what the docs say.

use std::fs;
use std::process::Command;

use crate::toolchain::{BUILD_DIR, build_program, project_path, run};

/// A page's C blocks together are one program, and its text blocks are the output.
fn check_page(path: &str, name: &str) {
    let page = fs::read_to_string(project_path(path)).unwrap();
    let blocks =
        |language| page.split("```").filter_map(|block| block.strip_prefix(language)).collect::<String>();
    let source = BUILD_DIR.join(name);
    fs::write(&source, blocks("c\n")).unwrap();
    assert_eq!(run(&mut Command::new(build_program(&source))), blocks("text\n"));
}

#[test]
fn the_readme_program_prints_what_the_readme_says() {
    check_page("README.md", "readme.c");
}

#[test]
fn the_guides_program_prints_what_the_guide_says() {
    check_page("docs/guide.md", "guide.c");
}
