//! A repository with a past: `status`, the first frame, and each command's start-up.

use takim::engine::{Entry, Run, RunId};
use takim::journal::{Journal, Writer};

use crate::lab::{Lab, eventually, has};
use crate::stage::{Console, Stage, TAGS};
use crate::table::{Table, median, ms_since, timed};
use crate::terminal::Terminal;
use crate::{Result, processes};

pub fn measure(table: &mut Table) -> Result<()> {
    let pueue = has("pueue").then(pueue_status).transpose()?;
    let mprocs = has("mprocs").then(mprocs_first_frame).transpose()?;

    let lab = Lab::new()?;
    lab.write("worker.sh", "mkdir -p $TAKIM_TASK; echo new > $TAKIM_TASK/file")?;
    lab.configure("")?;
    let id = lab.start_team()?;
    lab.wait(&id)?;
    lab.approve("merge", "birlestir", &id)?;
    processes::end_all();

    let status = ["takim", "status", "--json"];
    copy_run(&lab, &id, 1..250)?;
    let runs = lab.json(&status)?["runs"].as_array().cloned().unwrap_or_default();
    if runs.iter().filter_map(|run| run["tasks"].as_array()).flatten().count() != 1000 {
        return Err("status did not list 1,000 tasks".into());
    }
    table.beside("`status --json`, 1,000 finished tasks", "ms", printing(&lab, &status)?, ("pueue", pueue), 0.5);
    copy_run(&lab, &id, 250..1000)?;
    lab.write("repo/README.md", "More work to do.\n")?;
    let mut stage = Stage::open_in(lab, Console::Takim)?;
    stage.terminal.close()?;
    let lab = &stage.lab;
    let work = "First frame, attaching to a live run, with 1,000 old runs";
    table.beside(work, "ms", first_frame(lab, &["takim"])?, ("mprocs", mprocs), 0.5);

    let mut terminal = Terminal::open(lab, &["takim"])?;
    terminal.gets(TAGS[0])?;
    terminal.drain(200)?;
    table.note("The same: from a key to an old run's standup", "ms", terminal.shows("1j", "Merged into")?);
    terminal.close()?;
    let commands = "--version|status|status --json|status ID|standup ID|logs ID w0|gpu status|gpu run true|doctor|plan ../plan.toml";
    for command in commands.split('|') {
        let line = format!("takim {}", command.replace("ID", &id));
        table.note(&format!("The same: `takim {command}`"), "ms", printing(lab, &Vec::from_iter(line.split(' ')))?);
    }
    Ok(())
}

/// Copies of a run that really ran, under other ids.
fn copy_run(lab: &Lab, id: &str, numbers: std::ops::Range<u32>) -> Result<()> {
    let home = lab.home()?;
    let entries = serde_json::to_string(&Journal::open(&home.journal())?.entries(&RunId::new(id))?)?;
    let mut writer = Writer::open(&home.journal(), &|run| takim::standup::view(run, &home).to_string())?;
    for number in numbers {
        let entries: Vec<Entry> = serde_json::from_str(&entries.replace(id, &format!("R20200101-{number:04x}")))?;
        let run = Run::replay(&entries).ok_or("the run has no plan")?;
        writer.append(&entries, &[(&run, takim::standup::view(&run, &home).to_string())])?;
    }
    Ok(())
}

/// Into a pipe that is read and not kept.
fn printing(lab: &Lab, argv: &[&str]) -> Result<f64> {
    timed(15, || {
        let mut child = lab.command(argv).stdout(std::process::Stdio::piped()).spawn()?;
        std::io::copy(&mut child.stdout.take().ok_or("there is no pipe")?, &mut std::io::sink())?;
        if child.wait()?.success() { Ok(()) } else { Err(format!("`{}` failed", argv.join(" ")).into()) }
    })
}

fn first_frame(lab: &Lab, argv: &[&str]) -> Result<f64> {
    let once = |_| {
        let mut terminal = Terminal::open(lab, argv)?;
        terminal.gets(TAGS[0])?;
        let took = ms_since(terminal.opened);
        terminal.drain(30)?;
        terminal.close().map(|()| took)
    };
    Ok(median(&(0..15).map(once).collect::<Result<Vec<_>>>()?))
}

/// mprocs cannot attach, so it starts its workers.
fn mprocs_first_frame() -> Result<f64> {
    let lab = Lab::new()?;
    lab.write("head", crate::stage::lines(0, 60))?;
    first_frame(&lab, &[&["mprocs"][..], &["cat ../head; exec cat"; 4]].concat())
}

fn pueue_status() -> Result<f64> {
    let (lab, status) = (Lab::new()?, ["pueue", "status", "--json"]);
    lab.pueue(200)?;
    lab.sh("for n in $(seq 1000); do pueue add true; done")?;
    eventually("pueue finishes", || lab.run(&status).is_ok_and(|tasks| tasks.matches("\"Done\"").count() == 1000))?;
    printing(&lab, &status)
}
