//! The hand-over of the GPU: from one command's last act to the next one's first, with a queue waiting.

use std::process::Stdio;

use crate::Result;
use crate::lab::{Lab, eventually, has};
use crate::table::{Table, median};

pub fn measure(table: &mut Table) -> Result<()> {
    let own = hand_over(&Lab::new()?, &["takim", "gpu", "run", "--", "sh"], 31, 40)?;
    let flock = has("flock").then(|| hand_over(&Lab::new()?, &["flock", "../lock", "sh"], 31, 40)).transpose()?;
    let pueue = has("pueue").then(|| {
        let lab = Lab::new()?;
        lab.pueue(1)?;
        // Jobs of any length up to its poll's, so that they end at any point of it.
        hand_over(&lab, &["pueue", "add", "--", "sh"], 16, 300)
    });
    table.beside("GPU hand-over to the next waiter", "ms", own, ("pueue", pueue.transpose()?), 0.04);
    table.beside("The same", "ms", own, ("flock", flock), 3.0);
    Ok(())
}

fn hand_over(lab: &Lab, queue: &[&str], jobs: usize, longest_ms: usize) -> Result<f64> {
    // The first holds on until all the others have queued.
    lab.write(
        "job",
        "date +%s%N >>../stamps; sleep $1; [ -e ../held ] || { : >../held; sleep 0.5; }; date +%s%N >>../stamps",
    )?;
    for n in 1..=jobs {
        let seconds = ((n * longest_ms / jobs) as f64 / 1e3).to_string();
        lab.command(queue).args(["../job", &seconds]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    }
    let read = || std::fs::read_to_string(lab.at("stamps")).unwrap_or_default();
    eventually("the queue empties", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        read().lines().count() == 2 * jobs
    })?;
    let stamps = read().lines().map(str::parse).collect::<std::result::Result<Vec<i64>, _>>()?;
    Ok(median(&Vec::from_iter(stamps[1..].as_chunks::<2>().0.iter().map(|pair| (pair[1] - pair[0]) as f64 / 1e6))))
}
