//! The manual's links lead somewhere, and its C and C++ samples work.
//!
//! A program runs from a block with an `#include` to the block with `int main`, which may be the same one.
//! It must succeed, and print just the `text` block that follows, if any. Any other block is an excerpt: its
//! lines stand in a source file that the page links to, and that another test runs.
//!
//! `PAGES=graphs` keeps the pages whose names contain "graphs".

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::cpp::run_in_both_modes;
use crate::toolchain::{BUILD_DIR, build_program, project_path, run};

/// The adapter's own tests have this page's samples, since they need ExecuTorch.
const NEEDS_EXECUTORCH: &str = "docs/executorch.md";

struct Block {
    language: String,
    code: String,
}

struct Page {
    path: PathBuf,
    /// The lines outside the blocks.
    prose: String,
    blocks: Vec<Block>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (mut prose, mut blocks, mut open) = (String::new(), Vec::new(), None);
        for line in fs::read_to_string(&path).unwrap().split_inclusive('\n') {
            match (line.trim().strip_prefix("```"), &mut open) {
                (Some(language), None) => {
                    open = Some(Block { language: language.into(), code: String::new() })
                }
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (None, Some(block)) => block.code += line,
                (None, None) => prose += line,
            }
        }
        assert!(open.is_none(), "{}: a block has no end", path.display());
        Self { path, prose, blocks }
    }

    /// The file and the anchor, which may be empty, of each relative link.
    fn links(&self) -> Vec<(PathBuf, String)> {
        let outside_code: String = self.prose.split('`').step_by(2).collect();
        let targets = outside_code.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        let resolve = |target: &str| match target.split_once('#').unwrap_or((target, "")) {
            ("", anchor) => (self.path.clone(), anchor.to_owned()),
            (file, anchor) => (self.path.parent().unwrap().join(file), anchor.to_owned()),
        };
        targets.filter(|target| !target.contains("://")).map(resolve).collect()
    }

    /// Anchors are made from headings as GitHub makes them.
    fn has_anchor(&self, anchor: &str) -> bool {
        self.prose.lines().filter(|line| line.starts_with('#')).any(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words
                .chars()
                .filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter))
                .eq(anchor.chars())
        })
    }

    fn links_to_the_source_of(&self, excerpt: &str) -> bool {
        let unindented =
            |code: &str| code.lines().flat_map(|line| ["\n", line.trim()]).collect::<String>() + "\n";
        let files = self.links().into_iter().map(|(file, _)| file).filter(|file| !is_page(file));
        files.flat_map(fs::read_to_string).any(|source| unindented(&source).contains(&unindented(excerpt)))
    }

    /// Runs the programs, and returns the first line of each block that is neither run nor an excerpt.
    fn try_samples(&self) -> Vec<&str> {
        let mut untested = Vec::new();
        let mut pieces: Vec<&str> = Vec::new();
        for (number, Block { language, code }) in self.blocks.iter().enumerate() {
            if language != "c" && language != "cpp" {
                continue;
            }
            if pieces.is_empty() && !code.contains("#include") {
                untested.extend((!self.links_to_the_source_of(code)).then_some(code.as_str()));
                continue;
            }
            pieces.push(code);
            if code.contains("int main") {
                let name = format!("manual_{}_{number}.{language}", self.path.file_stem().unwrap().display());
                let expected = self.blocks.get(number + 1).filter(|next| next.language == "text");
                try_program(&name, &pieces.concat(), expected.map(|text| text.code.as_str()));
                pieces.clear();
            }
        }
        untested.iter().chain(&pieces).map(|code| code.lines().next().unwrap_or_default()).collect()
    }
}

fn try_program(name: &str, code: &str, expected: Option<&str>) {
    let source = BUILD_DIR.join(name);
    fs::write(&source, code).unwrap();
    let outputs = if name.ends_with(".cpp") {
        run_in_both_modes(&source, &[]).into()
    } else {
        vec![run(&mut Command::new(build_program(&source)))]
    };
    for output in outputs {
        assert_eq!(output, expected.unwrap_or_default(), "{name}");
    }
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

fn pages() -> Vec<Page> {
    let filter = env::var("PAGES").unwrap_or_default();
    let docs = fs::read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = docs.chain(["README.md", "CHANGELOG.md"].map(project_path)).collect();
    paths.retain(|path| is_page(path) && path.file_name().unwrap().to_str().unwrap().contains(&filter));
    assert!(!paths.is_empty(), "no page matches {filter:?}");
    paths.sort();
    paths.into_iter().map(Page::read).collect()
}

#[test]
fn every_sample_works() {
    let mut faults = Vec::new();
    for page in pages().iter().filter(|page| !page.path.ends_with(NEEDS_EXECUTORCH)) {
        faults.extend(page.try_samples().iter().map(|line| format!("{}: {line}", page.path.display())));
    }
    assert!(faults.is_empty(), "neither a program nor an excerpt of a linked file:\n{}", faults.join("\n"));
}

#[test]
fn every_relative_link_resolves() {
    let mut faults = Vec::new();
    for page in pages() {
        for (file, anchor) in page.links() {
            if !file.exists() || !anchor.is_empty() && !Page::read(file.clone()).has_anchor(&anchor) {
                faults.push(format!("{}: {}#{anchor}", page.path.display(), file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "links that lead nowhere:\n{}", faults.join("\n"));
}
