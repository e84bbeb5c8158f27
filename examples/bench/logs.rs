//! Much to show: agents' events, one endless line, gigabytes of log, and a diff of thousands of files.

use serde_json::json;

use crate::stage::{self, Console, END, FLOOD_LINES, Stage, TAGS};
use crate::table::{Table, ms_since};
use crate::terminal::Terminal;
use crate::{Result, processes};

pub fn measure(table: &mut Table) -> Result<()> {
    events(table)?;
    diffs(table)?;
    let mut stage = Stage::open(Console::Takim)?;
    let root = stage.lab.root().to_string();
    for megabytes in [10, 100] {
        stage.lab.write("line", "word ".repeat(megabytes * 200_000) + "\n")?;
        let took = stage.flood(|n| if n == 0 { format!("cat {root}/line") } else { ":".into() }, |_| {})?;
        table.note(&format!("One line of {megabytes} MB, to its end on the screen"), "ms", took);
        stage.clear()?;
    }
    drop(stage);
    [1, 10].into_iter().try_for_each(|gigabytes| gigabytes_of_log(table, gigabytes))
}

fn events(table: &mut Table) -> Result<()> {
    let mut stage = Stage::open(Console::TakimOnJson)?;
    let (root, text) = (stage.lab.root().to_string(), stage::lines(0, 1000));
    let exchange = |n: usize| {
        let (id, said) = (format!("toolu_{n:024}"), &text[n % 900 * 100..]);
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": &said[..3000]});
        stage::event(json!({"type": "text", "text": &said[..300]}))
            + &stage::event(json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "cargo test"}}))
            + &format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": [result]}}))
    };
    let events: String = (0..5_000_000 / exchange(0).len()).map(exchange).collect();
    stage.lab.write("events", events)?;
    for repeats in [1, 10] {
        let cpu = stage.cpu_ms();
        let took = stage.flood(|_| format!("for n in $(seq {repeats}); do cat {root}/events; done"), |_| {})?;
        table.note(&format!("Flood of 4 × {} MB of Claude Code's events: wall", 5 * repeats), "ms", took);
        table.note("The same: CPU", "ms", stage.cpu_ms() - cpu);
        stage.clear()?;
    }
    Ok(())
}

fn diffs(table: &mut Table) -> Result<()> {
    for files in [500, 5000] {
        let mut stage = Stage::open(Console::Takim)?;
        let write = |n| format!("mkdir w{n}; seq {} | split -l 20 -a 4 - w{n}/", if n == 0 { files * 20 } else { 1 });
        stage.flood(write, |_| {})?;
        table.note(&format!("A worker's diff of {files} files"), "ms", stage.terminal.shows("D", " files changed")?);
    }
    Ok(())
}

/// Half of it is the first worker's.
fn gigabytes_of_log(table: &mut Table, gigabytes: usize) -> Result<()> {
    if fs4::available_space(std::env::temp_dir())? < 3 * gigabytes as u64 * 1_000_000_000 {
        return Err(format!("there is too little free disk for {gigabytes} GB of logs").into());
    }
    let mut stage = Stage::open(Console::Takim)?;
    let (root, mut peak) = (stage.lab.root().to_string(), 0.0_f64);
    stage.lab.write("flood", stage::lines(0, FLOOD_LINES))?;
    stage.tell(0, &format!("echo a needle, and what follows it; cat {root}/head0"))?;
    let repeats = |n: usize| [10, 4, 3, 3][n] * gigabytes;
    let order = |n| format!("for n in $(seq {}); do cat {root}/flood; done", repeats(n));
    let took = stage.flood(order, |stage| peak = peak.max(processes::pss_mib(&stage.processes())))?;
    table.note(&format!("Flood of {gigabytes} GB: wall"), "ms", took);
    stage.terminal.drain(100)?;
    if stage.logs.iter().filter_map(|log| log.metadata().ok()).map(|log| log.len()).sum::<u64>()
        < gigabytes as u64 * 1_000_000_000
    {
        return Err("the logs are not whole".into());
    }

    stage.terminal.close()?;
    stage.terminal = Terminal::open(&stage.lab, &["takim"])?;
    stage.terminal.gets(END)?;
    let size = gigabytes as f64 / 2.0;
    table.note(&format!("First frame, on a log of {size} GB"), "ms", ms_since(stage.terminal.opened));
    stage.terminal.drain(100)?;
    table.note("Searching all of it", "ms", stage.terminal.shows("/needle\r", "what follows it")?);
    // The rest of that frame may still be on its way.
    stage.terminal.drain(100)?;
    table.note("From there to its end", "ms", stage.terminal.shows("G", &format!("{} 0499990", TAGS[0]))?);
    table.at_most("Memory at peak, PSS", "MiB", peak.max(processes::pss_mib(&stage.processes())), 32.0);
    Ok(())
}
