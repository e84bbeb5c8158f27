//! What the supervisor does with each request.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::{oneshot, watch};

use super::carry::{self, Carrier, Errand};
use super::keeper::Kept;
use super::protocol::{Done, Reply, Request};
use super::server::{Supervisor, entry};
use super::socket::Ask;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::job::{self, Site, Variables};
use crate::journal::Journal;
use crate::secret::Mask;
use crate::{agent, standup};

type Granted = (RunId, Vec<Event>, Vec<String>);

impl Supervisor {
    /// The reply goes out once the request's events are on disk.
    pub async fn answer(&mut self, (request, reply): Ask) -> Result<()> {
        if let Request::Errand { plan, errand, variables } = request {
            match may_work(&variables).and_then(|()| self.errand_carrier(*plan, &variables)) {
                Ok(carrier) => drop(self.errands.spawn(run_errand(carrier, errand, reply))),
                Err(refusal) => drop(reply.send(Err(refusal))),
            }
            return Ok(());
        }
        if let Request::Secrets = request {
            let in_files = self.state.runs.values().flat_map(|run| crate::secret::env_files(&run.plan.env_files));
            let all = Vec::from_iter(self.secrets.values().map(|kept| kept.for_jobs.clone()).chain(in_files));
            let notes = Vec::from_iter(serde_json::to_string(&all));
            let _ = reply.send(Ok(Done { run: RunId::new(""), notes }));
            return Ok(());
        }
        let answer = match self.grant(request).await {
            Ok((run, events, notes)) => {
                self.commit(events.into_iter().map(|event| entry(&run, event)).collect()).await?;
                Ok(Done { run, notes })
            }
            Err(refusal) => Err(refusal),
        };
        let _ = reply.send(answer);
        Ok(())
    }

    async fn grant(&mut self, request: Request) -> Result<Granted> {
        match request {
            Request::Plan(plan) => Ok((self.new_id()?, vec![Event::Planned(plan)], Vec::new())),
            Request::Command { run, command, variables } => {
                let loaded = self.load(&run)?;
                let events = self.command(loaded.clone(), command, &variables).await?;
                let said = events.iter().filter(|event| matches!(event, Event::Said { .. }));
                Ok((run, events.clone(), said.filter_map(|event| standup::story(&loaded, event)).collect()))
            }
            Request::Refresh { run: id, variables } => {
                let run = self.load(&id)?;
                let Some(candidate) = run
                    .candidate()
                    .cloned()
                    .filter(|_| run.standing.reached == Milestone::Verified && run.ending.is_none())
                else {
                    return Ok((id, Vec::new(), Vec::new()));
                };
                let moved = candidate.predates_clean_checks()
                    || self
                        .carrier(run.clone())
                        .blocking(move |it| it.has_moved(&candidate.commit, &candidate.base))
                        .await?;
                let events = if moved { self.command(run, Command::Refresh, &variables).await? } else { Vec::new() };
                Ok((id, events, Vec::new()))
            }
            Request::Cleanup { run: id } => {
                let run = self.load(&id)?;
                if !run.state().has_ended() {
                    return Err(Error::failed(format!(
                        "{id} is {}, and still needs its worktrees",
                        run.state().name()
                    ))
                    .hint(format!("To give it up and keep its work: takim abort {id}")));
                }
                let notes = self.carrier(run.clone()).blocking(|it| it.clean_up()).await?;
                self.state.runs.insert(id.clone(), (*run).clone());
                Ok((id, vec![Event::Cleaned], notes))
            }
            Request::Publish { run, shown, typed } => {
                Ok((run.clone(), vec![self.recall(&run)?.approve_publication(shown, &typed)?], Vec::new()))
            }
            Request::Published { run, published } => {
                self.recall(&run).map(|_| (run, vec![Event::Published(published)], Vec::new()))
            }
            Request::Subscribe { .. } | Request::Errand { .. } | Request::Secrets => {
                Err(Error::failed("that request changes no run"))
            }
        }
    }

    async fn command(&mut self, run: Arc<Run>, mut command: Command, variables: &Variables) -> Result<Vec<Event>> {
        if command.starts_work() {
            may_work(variables)?;
            may_confine(run.plan.confine)?;
        }
        // Nothing is kept of the caller before the command is known to be good.
        let (mut environment, brought) = job::split(variables);
        let Kept { for_jobs: held, login } = self.secrets.get(&run.id).cloned().unwrap_or_default();
        // A word to a worker from a bare shell must not take the night's login away.
        let brings_login = match &command {
            Command::Approve { typed, .. } => !matches!(GateKind::parse(typed), Some(GateKind::Accept(_))),
            command => matches!(command, Command::Resume { .. }),
        };
        let login = login.filter(|_| !brings_login).or_else(|| run.plan.pull_requests().map(|_| variables.clone()));
        if let Command::Say { text, .. }
        | Command::Retry { note: Some(text), .. }
        | Command::Abort { reason: Some(text) } = &mut command
        {
            let in_files = crate::secret::env_files(&run.plan.env_files);
            let mask = Mask::of_all(held.iter().chain(variables).chain(in_files.iter().flatten()));
            *text = mask.with_credential_files(variables).distinctive().apply(text).into_owned();
        }
        let renews = run.started.is_none() || matches!(command, Command::Resume { .. });
        let (older, newer) = if renews { (held, brought) } else { (brought, held) };
        let mut secrets: Variables = older.into_iter().chain(newer).collect();
        secrets.retain(|name, _| renews || run.environment.secrets.contains(name));
        environment.secrets = secrets.keys().cloned().collect();

        let mut events = obey(&run, command.clone(), environment.clone())?;
        if let Command::Say { task, text, .. } = command.clone() {
            let is_heard = self.deliver(&run, run.task(&task)?, &text);
            events = obey(&run, Command::Say { task, text, is_heard }, environment)?;
        }
        if matches!(events.first(), Some(Event::Started(_))) {
            let others: Vec<Run> =
                self.state.runs.values().filter(|other| other.plan.shift().is_some()).cloned().collect();
            self.carrier(run.clone()).blocking(move |it| it.confirm_fresh(&others)).await?;
        }
        if let Command::Recheck { covers } = command {
            self.carrier(run.clone())
                .blocking(move |it| covers.iter().try_for_each(|task| it.confirm_by_hand(task)))
                .await?;
        }
        self.secrets.insert(run.id.clone(), Kept { for_jobs: secrets, login });
        self.gits.insert(run.id.clone(), self.git(variables, run.plan.limits.git));
        Ok(events)
    }

    fn deliver(&self, run: &Run, task: &Task, text: &str) -> bool {
        let turn = run.steps_of(task).next_back().filter(|step| step.is_running() && !run.stops(step));
        let message = turn.and_then(|step| {
            agent::message(run.agent(&step.work()?.agent).ok()?.kind, &format!("The owner says: {text}"))
        });
        turn.zip(message).is_some_and(|(step, message)| job::deliver(&self.home.job(&run.id, step.id), &message))
    }

    fn errand_carrier(&self, mut plan: Plan, variables: &Variables) -> Result<Carrier> {
        job::resolve_secret_access(&mut plan, variables);
        let run = carry::stand_in(plan).ok_or_else(|| Error::failed("the errand has no plan"))?;
        let (environment, secrets) = job::split(variables);
        let site = Site::new(&self.home, &run.plan, environment.public.into_iter().chain(secrets).collect());
        Ok(Carrier {
            git: self.git(variables, run.plan.limits.git),
            home: self.home.clone(),
            site,
            login: Variables::new(),
            run: Arc::new(run),
        })
    }

    fn load(&self, id: &RunId) -> Result<Arc<Run>> {
        let live = self.state.runs.get(id).cloned();
        live.map_or_else(|| Journal::open(&self.home.journal())?.run(id), Ok).map(Arc::new)
    }

    /// Takes even an ended run back into the state, until the next commit, without telling its old news again.
    pub fn recall(&mut self, id: &RunId) -> Result<Arc<Run>> {
        let run = self.load(id)?;
        self.told.entry(id.clone()).or_insert_with(|| super::notify::news(&run));
        self.state.runs.insert(id.clone(), (*run).clone());
        Ok(run)
    }

    /// Its last four characters are new too, where that can be had, since they are what people type.
    fn new_id(&self) -> Result<RunId> {
        let journal = Journal::open(&self.home.journal())?;
        let day = Timestamp::now().to_zoned_datetime(TimeZone::system()).strftime("%Y%m%d").to_string();
        for tries in 0..1000 {
            let id = RunId::new(format!("R{day}-{:04x}", fastrand::u16(..)));
            if journal.ids_ending_with(if tries < 10 { id.short() } else { id.as_str() })?.is_empty() {
                return Ok(id);
            }
        }
        Err(Error::failed("there are too many runs today to find a free id"))
    }
}

async fn run_errand(mut carrier: Carrier, errand: Errand, mut reply: oneshot::Sender<Reply>) {
    let (run, stop) = (carrier.run.id.clone(), watch::Sender::new(false));
    carrier.site.stop = stop.subscribe();
    let mut answer = std::pin::pin!(carrier.errand(errand));
    tokio::select! {
        answer = &mut answer => drop(reply.send(answer.map(|answer| Done { run, notes: vec![answer] }))),
        () = reply.closed() => {
            let _ = (stop.send(true), answer.await);
        }
    }
}

pub fn may_work(variables: &Variables) -> Result<()> {
    if variables.get("TAKIM_TEAM_MODE").is_some_and(|mode| mode.trim().eq_ignore_ascii_case("off")) {
        return Err(Error::failed("TAKIM_TEAM_MODE is off, so nothing may start or resume")
            .hint("Whoever set it can unset it."));
    }
    Ok(())
}

pub fn may_confine(confine: bool) -> Result<()> {
    let unable = if confine { crate::platform::sandbox::detect_support().err() } else { None };
    unable.map_or(Ok(()), |error| {
        let mend = error.hint.clone().unwrap_or_default();
        Err(error.hint(format!("{mend} To run jobs unconfined, put `confine = false` in takim.toml and plan again.")))
    })
}
