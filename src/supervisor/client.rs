//! The thin client that the CLI and the console share. It reads the journal itself, and asks the supervisor, which it
//! starts on demand, for every change.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use super::protocol::*;
use super::{Errand, launch};
use crate::engine::{Candidate, Cause, Command, Hold, Milestone, Plan, Run, RunId, RunState, Standing};
use crate::error::{Context, Error, Result};
use crate::git::Checkout;
use crate::home::Home;
use crate::job::Variables;
use crate::journal::{Journal, Record, Sequence};
use crate::process::variables;
use crate::secret::Mask;

const REPLY_LIMIT: Duration = Duration::from_mins(30);
const MOST_TRIES: usize = 5;

#[derive(Debug, Clone)]
pub struct Client {
    pub checkout: Checkout,
    pub home: Home,
}

impl Client {
    pub fn at(folder: &Path) -> Result<Self> {
        let checkout = Checkout::discover(folder)?;
        Ok(Self { home: Home::of(&checkout.repository.git_dir)?, checkout })
    }

    pub fn journal(&self) -> Result<Journal> {
        Journal::open(&self.home.journal())
    }

    /// The supervisor's process id, if one is running.
    pub fn supervisor(&self) -> Option<i32> {
        let socket = self.dial(SUPERVISOR).ok()?;
        Some(rustix::net::sockopt::socket_peercred(&socket).ok()?.pid.as_raw_pid())
    }

    /// The runs that have not ended, newest first, as they really stand.
    pub fn live(&self, journal: &Journal) -> Result<Vec<Run>> {
        Ok(journal.live()?.into_iter().map(|run| self.as_it_stands(run)).collect())
    }

    /// The run as it really stands, and the sequence number to subscribe from.
    pub fn run(&self, id: &RunId) -> Result<(Run, Sequence)> {
        let journal = self.journal()?;
        Ok((self.as_it_stands(journal.run(id)?), journal.last_sequence()?))
    }

    fn as_it_stands(&self, mut run: Run) -> Run {
        if run.goes_on() && self.dial(SUPERVISOR).is_err() && self.dial(KEEPER).is_err() {
            // The supervisor may have finished the run and left since the journal was opened.
            run = self.journal().and_then(|journal| journal.run(&run.id)).unwrap_or(run);
            run.find_abandoned();
        }
        run
    }

    pub fn command(&self, run: &RunId, command: Command) -> Result<Done> {
        self.request(&Request::Command { run: run.clone(), command, variables: variables() })
    }

    pub fn refresh(&self, run: &RunId) -> Result<Done> {
        self.request(&Request::Refresh { run: run.clone(), variables: variables() })
    }

    pub fn errand(&self, plan: &Plan, errand: Errand) -> Result<String> {
        Ok(self
            .request(&Request::Errand { plan: Box::new(plan.clone()), errand, variables: variables() })?
            .notes
            .concat())
    }

    pub fn request(&self, request: &Request) -> Result<Done> {
        let mut answers = self.send(request)?;
        let mut reply = String::new();
        // An errand has its job's own limits.
        let _ = answers.get_ref().set_read_timeout((!matches!(request, Request::Errand { .. })).then_some(REPLY_LIMIT));
        match answers.read_line(&mut reply) {
            Ok(1..) => serde_json::from_str::<Reply>(&reply).cannot("read the supervisor's answer")?,
            _ => {
                Err(Error::failed("the supervisor stopped before it answered").hint("See what was done: takim status"))
            }
        }
    }

    /// Every record after `after`, as it is written. It goes on across a restart of the supervisor.
    pub fn subscribe(&self, after: Sequence) -> Subscription {
        Subscription { client: self.clone(), after, records: None }
    }

    /// The supervisor greets each client that it will serve, so a request is never sent to one that is leaving.
    fn send(&self, request: &Request) -> Result<BufReader<UnixStream>> {
        let is_new_plan = matches!(request, Request::Plan(_));
        let request = line(request).cannot("send the request")?;
        for _ in 0..MOST_TRIES {
            let Ok(socket) = self.dial(SUPERVISOR) else {
                launch::supervisor(&self.home, &self.checkout.repository)?;
                continue;
            };
            let mut answers = BufReader::new(socket);
            let _ = answers.get_ref().set_read_timeout(Some(Duration::from_secs(30)));
            let has_greeted = answers.read_line(&mut String::new()).is_ok_and(|read| read > 0);
            if has_greeted && is_new_plan {
                self.require_current_supervisor()?;
            }
            if has_greeted && answers.get_ref().write_all(&request).is_ok() {
                let _ = answers.get_ref().set_read_timeout(None);
                return Ok(answers);
            }
        }
        Err(Error::failed("the supervisor does not answer")
            .hint(format!("Its log is in {}", self.home.folder().join("log").display())))
    }

    /// Fails if the listening supervisor is of an earlier version, which would drop the plan fields that it does not
    /// know. A current supervisor migrates the journal before it listens.
    fn require_current_supervisor(&self) -> Result<()> {
        if !self.journal()?.needs_migration() {
            return Ok(());
        }
        Err(Error::failed("cannot plan a run: this repository's supervisor is an older takim")
            .hint("Pause its runs and close its consoles, so that it exits. Then plan again, and resume those runs."))
    }

    fn dial(&self, name: &str) -> std::io::Result<UnixStream> {
        crate::files::at_socket(self.home.folder(), name, |path| UnixStream::connect(path))
    }

    /// For logs: this process's secrets, and those of the live runs, which another shell may have started.
    pub fn mask(&self) -> Mask {
        let ask = || -> Option<Vec<Variables>> {
            let mut socket = self.dial(SUPERVISOR).ok()?;
            socket.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
            socket.write_all(&line(&Request::Secrets).ok()?).ok()?;
            let reply: Reply = serde_json::from_str(&BufReader::new(socket).lines().nth(1)?.ok()?).ok()?;
            serde_json::from_str(&reply.ok()?.notes.concat()).ok()
        };
        Mask::of_all(ask().unwrap_or_default().iter().flatten().chain(&variables())).with_credential_files(&variables())
    }

    /// A run that was verified is so no longer once its base or its branch has moved.
    pub fn find_outdated(&self, run: &mut Run) {
        let has_moved = |it: &Candidate| super::carry::has_moved(&self.checkout.repository, run, &it.commit, &it.base);
        if run.state() == RunState::Verified && run.candidate().is_some_and(|it| has_moved(it).unwrap_or(false)) {
            let holds = vec![Hold { cause: Cause::Outdated, tasks: Vec::new() }];
            run.standing = Standing { state: RunState::Blocked, reached: Milestone::Collected, holds };
        }
        super::missing_work::report_missing_work(self, run);
    }
}

pub struct Subscription {
    client: Client,
    after: Sequence,
    records: Option<BufReader<UnixStream>>,
}

impl Subscription {
    /// Blocks for the records of the next transaction. A run is only consistent after a whole one.
    pub fn next_batch(&mut self) -> Result<Vec<Record>> {
        let mut failures = 0;
        while failures < MOST_TRIES {
            let records = match &mut self.records {
                Some(records) => records,
                None => self.records.insert(self.client.send(&Request::Subscribe { after: self.after })?),
            };
            let mut line = String::new();
            if records.read_line(&mut line).is_err() || !line.ends_with('\n') {
                (self.records, failures) = (None, failures + 1);
                continue;
            }
            let batch: Vec<Record> = serde_json::from_str(&line).cannot("read the supervisor's events")?;
            let Some(last) = batch.last() else {
                failures = 0;
                continue;
            };
            self.after = last.sequence;
            return Ok(batch);
        }
        Err(Error::failed("the supervisor keeps closing the connection").hint("See: takim doctor"))
    }
}
