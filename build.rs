//! What the code cannot ask for itself: the shared library's link options, and names for sets of systems.

use std::env;

fn main() {
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let (family, vendor, os, runtime) = (target("FAMILY"), target("VENDOR"), target("OS"), target("ENV"));
    println!("cargo::rerun-if-changed=build.rs");
    // The C tests compile for the same target.
    println!("cargo::rustc-env=TENSORCORE_TARGET={}", env::var("TARGET").unwrap());

    // Where a thread's first use of a `thread_local!` allocates, and aborts if it cannot.
    println!("cargo::rustc-check-cfg=cfg(keyed_thread_state)");
    if os == "android" || runtime == "ohos" || vendor == "apple" || os == "windows" && runtime == "gnu" {
        println!("cargo::rustc-cfg=keyed_thread_state");
    }

    // Where the C library has the complex functions, and passes their numbers as it would structs.
    println!("cargo::rustc-check-cfg=cfg(c_has_complex)");
    if (os == "linux" || vendor == "apple") && matches!(target("ARCH").as_str(), "x86_64" | "aarch64") {
        println!("cargo::rustc-cfg=c_has_complex");
    }

    // No release breaks an older program, so the library's name never changes. With nodelete, a
    // thread that outlives `dlclose` may still be in the library's code.
    let options: &[&str] = match os.as_str() {
        // An app can carry only files named lib*.so, and must load on devices with 16 KB pages.
        "android" => &["-soname,libtensorcore.so", "-z,nodelete", "-z,max-page-size=16384"],
        _ if vendor == "apple" => &["-install_name,@rpath/libtensorcore.0.dylib"],
        _ if family == "unix" && os != "aix" && os != "cygwin" => {
            &["-soname,libtensorcore.so.0", "-z,nodelete"]
        }
        _ => &[],
    };
    for option in options {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{option}");
    }
}
