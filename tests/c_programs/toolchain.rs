//! Building C programs against the library that this test was built with.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Cargo puts it beside the test's own executable.
pub fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libtensorcore.so")
}

/// Holds the programs, and the link named after the soname, which Cargo does not make.
pub static BUILD_DIR: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = library().with_file_name("c_programs");
    fs::create_dir_all(&directory).unwrap();
    let link = directory.join("libtensorcore.so.0");
    if !link.is_symlink() {
        // Another test process may get there first, with the same link.
        _ = std::os::unix::fs::symlink("../libtensorcore.so", link);
    }
    directory
});

/// The command's output. It must succeed, and print nothing on stderr.
pub fn run(command: &mut Command) -> String {
    // Not the command's own `Debug`, which would put the whole environment in the log.
    let line = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stderr.is_empty(), "{line}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// A C or C++ compiler for `standard`, with every warning an error.
pub fn compiler(standard: &str) -> Command {
    let target = env!("TENSORCORE_TARGET");
    let mut build = cc::Build::new();
    build.target(target).host(target).opt_level(0).debug(true).cargo_metadata(false);
    build.cpp(standard.contains("++")).std(standard).include(project_path("include"));
    let mut command = build.get_compiler().to_command();
    command.args(["-Wall", "-Wextra", "-Werror"]);
    command.args(cfg!(debug_assertions).then_some("-DDEBUG_LIBRARY"));
    command
}

/// Finishes a compiler's command, so that it makes a program of this name with the library.
pub fn link(compiler: &mut Command, name: &OsStr) -> PathBuf {
    let program = BUILD_DIR.join(name);
    let rpath = format!("-Wl,-rpath,{}", BUILD_DIR.display());
    run(compiler.arg("-o").arg(&program).arg(library()).args([&rpath, "-pthread", "-lm"]));
    program
}

pub fn build_program(source: &Path) -> PathBuf {
    link(compiler("c11").arg(source), source.file_stem().unwrap())
}

/// The files in `ctests/` with this extension that `CTESTS` keeps.
pub fn test_sources(extension: &str) -> Vec<PathBuf> {
    let filter = env::var("CTESTS").unwrap_or_default();
    let mut sources: Vec<PathBuf> =
        fs::read_dir(project_path("ctests")).unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.file_name().unwrap().to_str().unwrap().contains(&filter));
    assert!(!sources.is_empty(), "no test matches {filter:?}");
    sources.retain(|path| path.extension().is_some_and(|found| found == extension));
    sources.sort();
    sources
}
