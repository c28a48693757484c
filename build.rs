//! Link options of the shared library.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The C tests compile for the same target.
    println!("cargo::rustc-env=TENSORCORE_TARGET={}", env::var("TARGET").unwrap());
    if env::var("CARGO_CFG_TARGET_OS").unwrap() == "linux" {
        // No release breaks an older program, so the soname never changes.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtensorcore.so.0");
        // A thread that outlives `dlclose` may still be in the library's code.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
