//! The header and the shared library describe the same interface, and take no name of the host's.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::toolchain::{compiler, library, project_path, run};

const HEADER: &str = "include/tensorcore.h";

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The header's lines without comments and directives.
fn declarations() -> String {
    let header = fs::read_to_string(project_path(HEADER)).unwrap();
    let code = header.lines().filter(|line| !line.starts_with('#'));
    code.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

fn functions(declarations: &str) -> BTreeSet<&str> {
    let before_parentheses =
        declarations.split('(').filter_map(|text| text.rsplit(|c| !is_word_character(c)).next());
    before_parentheses.filter(|name| !name.is_empty()).collect()
}

#[test]
fn the_table_of_calls_has_every_function() {
    let (declarations, table) = (declarations(), fs::read_to_string(project_path("ctests/calls.h")).unwrap());
    let mut missing = functions(&declarations);
    missing.retain(|name| !["CALL", "QUERY"].iter().any(|row| table.contains(&format!("\n{row}({name},"))));
    assert!(missing.is_empty(), "ctests/calls.h needs a row for each of {missing:?}");
}

#[test]
fn the_library_exports_the_headers_functions_and_nothing_else() {
    let declarations = declarations();
    let declared = functions(&declarations);
    let symbols = run(Command::new("nm").args(["-D", "--defined-only"]).arg(library()));
    let exported: BTreeSet<_> = symbols.lines().filter_map(|line| line.split(' ').next_back()).collect();
    assert!(declared.contains("tc_resize"));
    assert_eq!(declared.symmetric_difference(&exported).collect::<Vec<_>>(), [&""; 0]);
}

#[test]
fn every_type_and_macro_has_the_prefix() {
    let declarations = declarations();
    let words: Vec<_> =
        declarations.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).collect();
    let header = fs::read_to_string(project_path(HEADER)).unwrap();
    let types = words.windows(2).filter(|pair| matches!(pair[0], "struct" | "enum")).map(|pair| pair[1]);
    let macros = header.lines().filter_map(|line| line.strip_prefix("#define "));
    // A Rust type that has leaked as a typedef keeps its capital.
    let is_capitalised = |word: &&str| word.starts_with(char::is_uppercase) && *word != "C"; // extern "C"
    let capitalised = words.iter().copied().filter(is_capitalised);
    for name in types.chain(macros).chain(capitalised) {
        let allowed = ["tc_", "TC_", "TENSORCORE_", "DLManagedTensor"];
        assert!(allowed.iter().any(|prefix| name.starts_with(prefix)), "the header declares {name}");
    }
}

#[test]
fn the_header_is_pedantic_c99_and_cpp11() {
    for (standard, language) in [("c99", "c"), ("c++11", "c++")] {
        run(compiler(standard)
            .args(["-pedantic", "-fsyntax-only", "-x", language])
            .arg(project_path(HEADER)));
    }
}
