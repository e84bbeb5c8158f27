//! `takim say` and `takim takeover`.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGQUIT};

use super::Here;
use super::args::{OfRun, OfTask};
use super::here::exit_code;
use crate::engine::*;
use crate::error::{Context, Error, Result};
use crate::job::{self, Job, Site};
use crate::{agent, process};

const CONFINED: &str =
    "confined as its worker was.\ngit can only read there. To undo an edit: git show HEAD:FILE > FILE";

impl Here {
    /// `words` are the run, which can be left out, the task and the text.
    pub fn say(&self, mut words: Vec<String>) -> Result<ExitCode> {
        let (text, task) = (words.pop().unwrap_or_default(), words.pop().unwrap_or_default());
        let id = self.find(OfRun { run: words.pop() }, |run| run.started.is_some() && run.task(&task).is_ok())?.id;
        let notes = self.client.command(&id, Command::Say { task, text, is_heard: false })?.notes;
        self.report_with(&id, ("said", notes.concat().into()), || notes.concat())
    }

    pub fn takeover(&self, of: OfTask, is_done: bool) -> Result<ExitCode> {
        if is_done {
            return self.on_task(of, |task| Command::HandBack { task });
        }
        let (of, name) = of.split();
        let id = self.find(of, |run| run.started.is_some() && run.task(&name).is_ok())?.id;
        if !std::io::stdin().is_terminal() {
            return Err(Error::failed("a takeover needs a terminal")
                .hint(format!("To steer from a script: takim say {id} {name} \"…\"")));
        }
        self.client.command(&id, Command::TakeOver { task: name.clone() })?;
        self.out.progress("Stopping the worker…");
        let is_settled = |run: &Run| {
            run.task(&name).is_ok_and(|task| run.is_taken_over(task) || !matches!(task.stage, Stage::Open(_)))
        };
        let run = self.until(&id, is_settled)?;
        let task = run.task(&name)?;
        let Some(worktree) = task.worktree.as_ref().filter(|_| run.is_taken_over(task)) else {
            return self.report_briefly(&id).map(|_| exit_code(&run));
        };

        let thread = run.steps_of(task).rev().find_map(|step| {
            let (turn, thread) = (step.work()?, step.result()?.thread.as_ref()?);
            let agent = run.agent(&turn.agent).ok()?;
            Some((agent::interactive(agent, thread, worktree)?, (agent, turn.role.as_str())))
        });
        let (argv, thread) = thread.unzip();
        let argv = argv.unwrap_or_else(|| vec![std::env::var("SHELL").unwrap_or_else(|_| "sh".into())]);
        self.out.say(&format!(
            "Opening {} in {}, {}\nWhen you leave it, the work is collected and checked like a worker's.",
            argv[0],
            worktree.display(),
            if run.plan.confine { CONFINED } else { "not confined." }
        ));
        // Ctrl-C is for the program that has the terminal.
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::default()).cannot("hand over the terminal")?;
        }
        let (home, (environment, secrets)) = (&self.client.home, job::split(&process::variables()));
        let site = Site::new(home, &run.plan, environment.public.into_iter().chain(secrets).collect());
        let job = Job {
            folder: home.jobs(&id).join(format!("takeover-{}", task.id())),
            label: String::new(),
            worktree: worktree.clone(),
            log: home.log(&id, task.id().as_str()),
            cache: "work",
            writable: Vec::new(),
            variables: Default::default(),
        };
        let status = site.by_hand(job, &argv, thread);
        let stays = format!("{name} stays yours. Open it again, or hand it back: takim takeover {id} {name} --done");
        // As when the connection was cut: half an edit is nothing to check.
        if status.map_err(|error| error.hint(&stays))?.code().is_none() {
            return Err(Error::failed(format!("{} was ended by a signal", argv[0])).hint(stays));
        }
        self.client.command(&id, Command::HandBack { task: name })?;
        self.report_briefly(&id)
    }
}
