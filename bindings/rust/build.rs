//! Finds libstatclient by pkg-config, and refuses one whose layout this crate does not know.

use std::env;
use std::process::{exit, Command};

/// The inline path in `src/inline.rs` is written for this layout.
const LAYOUT: &str = "2";

fn fail(why: &str) -> ! {
    eprintln!("statclient: {why}");
    exit(1)
}

fn ask(question: &str) -> String {
    let program = env::var("PKG_CONFIG").unwrap_or_else(|_| "pkg-config".into());
    match Command::new(&program).args([question, "statclient"]).output() {
        Ok(answer) if answer.status.success() => {
            String::from_utf8_lossy(&answer.stdout).trim().into()
        }
        Ok(_) => fail("pkg-config cannot find it: install libstatclient, or set PKG_CONFIG_PATH"),
        Err(error) => fail(&format!("cannot run {program}: {error}")),
    }
}

fn main() {
    for variable in ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    println!("cargo:rerun-if-changed={}/statclient.pc", ask("--variable=pcfiledir"));
    let layout = ask("--variable=layout");
    let folder = ask("--variable=libdir");
    if layout != LAYOUT {
        let layout = if layout.is_empty() { "1" } else { &layout };
        fail(&format!(
            "the library in {folder} has layout {layout}, and this crate needs layout {LAYOUT}: \
             take both from one release"
        ));
    }
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=statclient");
    // Only this crate's own examples and tests get it.
    println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
}
