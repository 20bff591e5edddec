//! The layers of `docs/architecture.md`, checked against the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::rig::project;

/// From the top down. A module may import from its own row and from those below it.
const LAYERS: [&[&str]; 11] = [
    &["cli"],
    &["server", "client", "frigate", "proto"],
    &["service"],
    &["history"],
    &["events"],
    &["pipeline", "eval"],
    &["ingest"],
    &["gallery", "access"],
    &["vision", "store"],
    &["classify", "models"],
    &["backoff", "chores", "folders", "id", "memory", "name", "stage", "tls"],
];

type Imports = BTreeMap<String, BTreeSet<String>>;

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|kind| kind == "rs").then(|| path.to_owned())),
    }
}

/// A file's code, without its comments and its tests.
fn code(file: &Path) -> String {
    let text =
        if file.ends_with("tests.rs") { String::new() } else { std::fs::read_to_string(file).unwrap() };
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

/// The top-level modules that `code` names, when it lies `depth` modules below the crate's root.
fn named_modules(code: &str, depth: usize) -> BTreeSet<String> {
    let way_up = "super::".repeat(depth);
    let paths = code.split("crate::").skip(1).chain(code.split(&way_up).skip(1));
    let first_word = |path: &str| {
        assert!(!path.starts_with('{'), "give each top-level module a `use` line of its own");
        path.chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    paths.map(first_word).collect()
}

fn imports() -> Imports {
    let mut imports = Imports::new();
    for file in rust_files(&project("src")) {
        let path = file.strip_prefix(project("src")).unwrap().with_extension("");
        let parts =
            Vec::from_iter(path.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod"));
        if !["lib", "main"].contains(&parts[0]) {
            let others =
                named_modules(&code(&file), parts.len()).into_iter().filter(|other| other != parts[0]);
            imports.entry(parts[0].to_owned()).or_default().extend(others);
        }
    }
    imports
}

fn row(module: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

#[test]
fn no_module_imports_upwards() {
    let imports = imports();
    assert!(imports["server"].contains("service"), "the sources were not read");
    for (module, others) in imports {
        let own = row(&module);
        others
            .iter()
            .for_each(|other| assert!(row(other) >= own, "{module} imports {other}, which is above it"));
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut left = imports();
    while let Some(leaf) =
        left.keys().find(|module| left[*module].iter().all(|other| !left.contains_key(other)))
    {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "these are in a circle, or import one: {:?}", left.keys());
}

#[track_caller]
fn assert_no_code_holds(modules: &[&str], words: &[&str]) {
    for file in modules.iter().flat_map(|module| rust_files(&project("src").join(module))) {
        let code = code(&file);
        words.iter().for_each(|word| assert!(!code.contains(word), "{} holds {word:?}", file.display()));
    }
}

#[test]
fn the_daemons_inner_layers_know_nothing_of_clap_or_grpc() {
    let inner = ["service", "history", "events", "pipeline", "ingest", "gallery", "access", "store"];
    assert_no_code_holds(&inner, &["clap", "tonic"]);
}

#[test]
fn no_error_of_the_api_names_a_flag_or_a_command() {
    let sources = ["server", "service", "pipeline", "ingest", "gallery", "access", "store"];
    assert_no_code_holds(&sources, &[" --", "`rlrc "]);
}
