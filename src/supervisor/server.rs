//! The supervisor's event loop: journal what happened, decide, and carry out what was decided.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::net::UnixListener;
use tokio::sync::{Mutex, broadcast, mpsc, watch};
use tokio::task::JoinSet;

use super::alarm::Alarm;
use super::carry::{self, Carrier};
use super::keeper::{Keeper, Secrets};
use super::socket::{self, Batch};
use super::{notify, storage};
use crate::engine::*;
use crate::error::{Context, Result};
use crate::git::{Git, Pool, Repository};
use crate::home::Home;
use crate::job::{Site, Variables};
use crate::journal::{Journal, Writer};
use crate::{process, standup};

/// So that a script's next command finds it still there.
const LINGER: Duration = Duration::from_secs(1);
const BUS_CAPACITY: usize = 256;

pub struct Supervisor {
    pub home: Home,
    repository: Repository,
    pub state: State,
    pub secrets: Secrets,
    /// With the environment of whoever last commanded the run, for their signing agent.
    pub gits: HashMap<RunId, Git>,
    writer: Writer,
    bus: broadcast::Sender<Batch>,
    keeper: Option<Keeper>,
    steps: JoinSet<Entry>,
    stops: HashMap<(RunId, StepId), watch::Sender<bool>>,
    /// Connections, and jobs outside any run.
    pub errands: JoinSet<()>,
    notifiers: JoinSet<()>,
    pub told: HashMap<RunId, Vec<String>>,
    /// Held while a standup is saved, so that an older one never replaces a newer.
    saving: Arc<Mutex<()>>,
    deadline: Option<Timestamp>,
}

impl Supervisor {
    /// The caller holds the repository's lock.
    pub async fn recover(home: Home, repository: Repository) -> Result<Self> {
        let runs = Journal::open(&home.journal())?.live()?;
        let (keeper, secrets) = Keeper::find(&home).ok().unzip();
        let render_view = |run: &Run| standup::view(run, &home).to_string();
        let writer = Writer::open(&home.journal(), &render_view).or_else(|_| {
            storage::release_reserve(&home);
            Writer::open(&home.journal(), &render_view)
        })?;
        let supervisor = Self {
            writer,
            told: runs.iter().map(|run| (run.id.clone(), notify::news(run))).collect(),
            state: State { runs: runs.into_iter().map(|run| (run.id.clone(), run)).collect() },
            secrets: secrets.unwrap_or_default(),
            gits: HashMap::new(),
            bus: broadcast::channel(BUS_CAPACITY).0,
            steps: JoinSet::new(),
            stops: HashMap::new(),
            errands: JoinSet::new(),
            notifiers: JoinSet::new(),
            saving: Arc::default(),
            deadline: None,
            keeper,
            home,
            repository,
        };
        storage::reserve(&supervisor.home);
        Ok(supervisor)
    }

    pub async fn serve(mut self, listener: UnixListener) -> Result<()> {
        let git = self.git(&process::variables(), Duration::from_secs(20));
        git.recover();
        let pool = Pool { git, folder: self.home.worktrees() };
        let _ = pool.recover().inspect_err(|error| tracing::warn!("{error}"));
        let _ = carry::abandon_errands(pool, &self.home).await.inspect_err(|error| tracing::warn!("{error}"));
        // With a keeper, only the last supervisor died. Without one, so did the secrets and most likely the jobs.
        let abandoned = self.state.runs.values().filter(|run| run.goes_on() && self.keeper.is_none());
        let mut entries: Vec<_> = abandoned.map(|run| entry(&run.id, Event::Paused(Pause::Interrupted))).collect();
        let unkept = self.state.runs.values().filter(|_| self.keeper.is_none());
        entries.extend(unkept.filter_map(|run| Some(entry(&run.id, run.secrets_lost()?))));
        for (run, told) in notify::untold(&self.home) {
            if self.recall(&run).is_ok() {
                self.told.insert(run.clone(), told);
                self.tell(&run);
            }
        }
        self.commit(entries).await?;

        let (asks, mut asked) = mpsc::channel(64);
        let alarm = Alarm::new().cannot("make a timer")?;
        loop {
            let is_idle =
                self.steps.is_empty() && self.errands.is_empty() && self.notifiers.is_empty() && self.keeper.is_none();
            tokio::select! {
                Ok((peer, _)) = listener.accept() => {
                    self.errands.spawn(socket::serve(peer, self.home.clone(), self.bus.clone(), asks.clone()));
                }
                Some(ask) = asked.recv() => self.answer(ask).await?,
                Some(ended) = self.steps.join_next() => self.commit(vec![ended.cannot("carry out a step")?]).await?,
                Some(_) = self.errands.join_next() => {}
                Some(_) = self.notifiers.join_next() => if self.notifiers.is_empty() {
                    let _ = crate::files::remove(&self.home.untold());
                    self.commit(Vec::new()).await?;
                },
                () = alarm.at(self.deadline) => self.commit(Vec::new()).await?,
                () = died(&mut self.keeper) => {
                    self.keeper = None;
                    self.mind_keeper().await;
                }
                () = tokio::time::sleep(LINGER), if is_idle => return Ok(()),
            }
        }
    }

    /// Applies `entries` and all that follows from them, in one transaction, and only then acts. An error leaves the
    /// state ahead of the journal, so it ends this supervisor.
    pub async fn commit(&mut self, mut entries: Vec<Entry>) -> Result<()> {
        entries.iter().for_each(|entry| self.state.apply(entry));
        self.deadline = loop {
            match decide(&self.state, Timestamp::now()) {
                Decision::Rest(deadline) => break deadline,
                Decision::Record(entry) => {
                    self.state.apply(&entry);
                    entries.push(*entry);
                }
            }
        };
        let mut has_news = false;
        for run in self.state.runs.values().filter(|run| entries.iter().any(|entry| entry.run == run.id)) {
            let told = self.told.get(&run.id).map_or(&[][..], Vec::as_slice);
            if notify::news(run).iter().any(|line| !told.contains(line)) {
                has_news = true;
                let _ = notify::note_untold(&self.home, &run.id, told).inspect_err(|error| tracing::warn!("{error}"));
            }
        }
        if has_news || self.needs_keeper() {
            self.have_keeper().await;
        }
        let touched: Vec<&Run> =
            self.state.runs.values().filter(|run| entries.iter().any(|entry| entry.run == run.id)).collect();
        if !entries.is_empty() {
            let ended = touched.iter().filter(|run| run.state().has_ended());
            let ended: Vec<_> = ended.map(|run| (*run, standup::view(run, &self.home).to_string())).collect();
            let records = self.writer.append(&entries, &ended).or_else(|_| {
                storage::release_reserve(&self.home);
                self.writer.append(&entries, &ended)
            })?;
            let _ = self.bus.send(Batch::of(&records).cannot("publish events")?);
        }
        let touched: Vec<RunId> = touched.iter().map(|run| run.id.clone()).collect();
        touched.iter().for_each(|run| self.tell(run));
        self.act();
        self.mind_keeper().await;
        Ok(())
    }

    /// Makes the steps in flight those that the state has running.
    fn act(&mut self) {
        self.state.runs.retain(|_, run| !run.state().has_ended());
        let runs = &self.state.runs;
        self.stops.retain(|(run, step), _| runs.get(run).is_some_and(|run| run.step(*step).is_running()));
        self.secrets.retain(|run, _| runs.contains_key(run) || !self.notifiers.is_empty());
        let mut due = Vec::new();
        for run in runs.values().filter(|run| run.pause != Some(Pause::Interrupted)) {
            let mut shared = None;
            for step in run.running() {
                match self.stops.get(&(run.id.clone(), step.id)) {
                    Some(stop) if run.stops(step) => drop(stop.send(true)),
                    Some(_) => {}
                    None => due.push((shared.get_or_insert_with(|| Arc::new(run.clone())).clone(), step.id)),
                }
            }
        }
        for (run, step) in due {
            let (stop, stopped) = watch::channel(run.stops(run.step(step)));
            self.stops.insert((run.id.clone(), step), stop);
            let mut carrier = self.carrier(run.clone());
            // A step from before a reboot was decided on with secrets that may be missing now.
            let is_stale = !run.missing.is_empty() && run.resumed.is_some_and(|resumed| run.step(step).began < resumed);
            (carrier.site.stop, carrier.site.may_start) = (stopped, !is_stale);
            tracing::info!("{} step {step}: {}", run.id, run.step(step).action.name());
            self.steps.spawn(async move {
                let outcome = tokio::spawn(carrier.carry_out(step))
                    .await
                    .unwrap_or_else(|crash| Outcome::Error(crash.to_string()));
                entry(&run.id, Event::Ended { step, outcome })
            });
        }
    }

    pub fn carrier(&mut self, run: Arc<Run>) -> Carrier {
        if !self.gits.contains_key(&run.id) {
            self.gits.insert(run.id.clone(), self.git(&process::variables(), run.plan.limits.git));
        }
        let site = Site::new(&self.home, &run.plan, job_variables(&run, &self.secrets));
        let login = self.secrets.get(&run.id).and_then(|kept| kept.login.clone()).unwrap_or_else(process::variables);
        Carrier { git: self.gits[&run.id].clone(), home: self.home.clone(), site, login, run }
    }

    pub fn git(&self, variables: &Variables, limit: Duration) -> Git {
        Git::new(self.repository.clone(), self.home.folder(), variables, limit)
    }

    fn tell(&mut self, id: &RunId) {
        let Some(run) = self.state.runs.get(id) else { return };
        let news = notify::news(run);
        let told = self.told.insert(id.clone(), news.clone()).unwrap_or_default();
        let has_news = news.iter().any(|line| !told.contains(line));
        let is_at_rest = run.started.is_some() && !run.goes_on() && !run.cleaned;
        if !has_news && !is_at_rest {
            return;
        }
        let (home, variables, saving) = (self.home.clone(), job_variables(run, &self.secrets), self.saving.clone());
        let run = Arc::new(run.clone());
        if has_news { &mut self.notifiers } else { &mut self.errands }.spawn(async move {
            let mut copy = None;
            if is_at_rest {
                let (_in_turn, home, run) = (saving.lock().await, home.clone(), run.clone());
                let saved = tokio::task::spawn_blocking(move || notify::save_standup(&home, &run)).await;
                copy = saved.cannot("save the standup").flatten().inspect_err(|error| tracing::warn!("{error}")).ok();
            }
            if has_news {
                let _ = notify::send(&home, &run.plan, variables, &notify::message(&run, copy.as_deref()))
                    .await
                    .inspect_err(|error| tracing::warn!("{error}"));
            }
        });
    }

    fn needs_keeper(&self) -> bool {
        self.state.runs.values().any(Run::goes_on) || !self.notifiers.is_empty()
    }

    async fn mind_keeper(&mut self) {
        if !self.needs_keeper() {
            return self.keeper.take().into_iter().for_each(|keeper| keeper.dismiss(&self.home));
        }
        self.have_keeper().await;
    }

    async fn have_keeper(&mut self) {
        // One that is killed as it starts gets a successor. The run goes on even with none.
        for _ in 0..3 {
            let keeper = self.keeper.take().map_or_else(|| Keeper::start(&self.home, &self.repository), Ok);
            match async { keeper?.keeping(&self.secrets).await }.await {
                Ok(keeper) => return self.keeper = Some(keeper),
                Err(error) => tracing::warn!("no keeper: {error}"),
            }
        }
    }
}

async fn died(keeper: &mut Option<Keeper>) {
    match keeper {
        Some(keeper) => keeper.died().await,
        None => std::future::pending().await,
    }
}

pub fn entry(run: &RunId, event: Event) -> Entry {
    Entry { run: run.clone(), at: Timestamp::now(), event }
}

pub fn job_variables(run: &Run, secrets: &Secrets) -> Variables {
    let secrets = secrets.get(&run.id).map(|kept| kept.for_jobs.clone()).unwrap_or_default();
    run.environment.public.clone().into_iter().chain(secrets).collect()
}
