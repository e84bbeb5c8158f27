//! The licences of the crates that the binary is built from.

use std::process::Command;

use crate::project::Project;

const PERMISSIVE: [&str; 8] =
    ["MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "Zlib", "Unicode-3.0", "Unlicense"];

fn is_permissive(licence: &str) -> bool {
    licence.split(" AND ").all(|choice| choice.split([' ', '/', '(', ')']).any(|name| PERMISSIVE.contains(&name)))
}

/// The crates that have no permissive licence, each with the one that it states.
fn others(options: &[&str]) -> Vec<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args(["tree", "--frozen", "--edges=normal,build", "--prefix=none", "--format={p}|{l}|"]).args(options);
    let tree = Project::run(cargo).exits(0).says("rusqlite").out;
    let crates = tree.lines().filter_map(|line| Some((line.split(' ').next()?, line.split('|').nth(1)?)));
    crates.filter(|(_, licence)| !is_permissive(licence)).map(|(name, licence)| format!("{name}: {licence}")).collect()
}

#[test]
fn every_crate_is_permissively_licensed_but_for_the_one_that_the_manual_names() {
    // icy_sixel states its licence in a file alone, which holds the MIT licence.
    assert_eq!(others(&[]), ["ansi_colours: LGPL-3.0-or-later", "icy_sixel: "]);
    assert_eq!(others(&["--no-default-features"]), [""; 0]);
}
