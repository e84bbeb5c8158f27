//! takim's speed beside its peers, as Markdown tables: `cargo run --release --example bench [GROUP…]`.
//! `docs/performance.md` has the method.

mod console;
mod gpu;
mod history;
mod images;
mod lab;
mod link;
mod logs;
mod night;
mod processes;
mod sandbox;
mod stage;
mod table;
mod terminal;
mod worktree;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::OnceLock;
use std::time::Instant;

use table::Table;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Group = fn(&mut Table) -> Result<()>;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const GROUPS: [(&str, Group); 10] = [
    ("console", console::measure),
    ("link", link::measure),
    ("gpu", gpu::measure),
    ("sandbox", sandbox::measure),
    ("history", history::measure),
    ("images", images::measure),
    ("night", night::measure),
    ("logs", logs::measure),
    ("scale", night::at_scale),
    // Last, since ext4 can be slow to make files for minutes after so many are deleted.
    ("worktree", worktree::measure),
];

static TAKIM: OnceLock<PathBuf> = OnceLock::new();

fn main() -> Result<ExitCode> {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    if let [verb, gap, count] = &asked[..]
        && verb == stage::EMIT
    {
        return stage::emit(gap.parse()?, count.parse()?).map(|()| ExitCode::SUCCESS);
    }
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) = asked.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("there is no group {unknown}; there are {}", names.join(", ")).into());
    }
    let takim = std::env::var_os("TAKIM_PROGRAM").map_or_else(build, |path| Ok(std::fs::canonicalize(path)?))?;
    TAKIM.get_or_init(|| takim);
    processes::adopt_orphans()?;

    let mut all_well = true;
    for (name, measure) in GROUPS.into_iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|it| it == name))
    {
        let (start, load) = (Instant::now(), std::fs::read_to_string("/proc/loadavg")?);
        let mut table = Table::open(name);
        if let Err(error) = measure(&mut table) {
            table.fail(&error.to_string());
        }
        println!("\nTook {} s, from a load of {}.\n", start.elapsed().as_secs(), load.split(' ').next().unwrap_or("?"));
        all_well &= table.all_well;
    }
    Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Running an example builds no binary. Naming the example too keeps the dependencies' features as they are.
fn build() -> Result<PathBuf> {
    let build = ["build", "--release", "--bin", "takim", "--example", "bench"];
    if !Command::new(env!("CARGO")).args(build).current_dir(ROOT).status()?.success() {
        return Err("takim did not build".into());
    }
    Ok(std::env::current_exe()?.ancestors().nth(3).ok_or("there is no target folder")?.join("release/takim"))
}
