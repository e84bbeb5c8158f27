//! From a folder of specs to an overnight plan.

use std::collections::{BTreeMap, HashSet};

use super::spec::{self, Surveyed};
use super::{Config, Project, paths, roles};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::text;

/// The files under the specs folder, by their path from the repository's root.
pub type Files = [(String, Vec<u8>)];

pub struct Wishes {
    pub until: Until,
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

/// `earlier` are this repository's other runs, newest first.
pub fn plan(files: &Files, wishes: &Wishes, earlier: &[Run], config: &Config, project: &Project) -> Result<Plan> {
    let (settings, surveyed) = (&config.overnight, spec::survey(files));
    let find = |typed: &String| {
        let found = surveyed.iter().map(|it| &it.spec.id).find(|id| id.as_str().eq_ignore_ascii_case(typed.trim()));
        found.cloned().ok_or_else(|| {
            Error::input(format!("{}/ has no unfinished spec {typed}", settings.specs))
                .hint("To list them: takim overnight")
        })
    };
    let only = wishes.only.iter().map(find).collect::<Result<_>>()?;
    let (mut excluded, carried) = from_earlier(earlier);
    for id in &wishes.skip {
        excluded.insert(find(id)?, "named by --skip".into());
    }

    let mut names = vec!["implementer", "reviewer", "gate-failure-reviewer"];
    names.extend(settings.architect.then_some("architect"));
    names.extend((!settings.status_pages.is_empty()).then_some("docs-scribe"));
    let title = format!("The open specs in {}/", settings.specs);
    let mut plan = super::assemble(title, Vec::new(), Vec::new(), &names, config, project)?;
    super::checks::require_checks(&plan, config)?;
    if settings.auto_merge && plan.checks.is_empty() {
        return Err(Error::input("takim.toml: merge = \"auto\" is refused for a plan with no checks")
            .hint("Set `checks`, or merge in the morning."));
    }
    let agent = config.agents.default()?;
    plan.agents.insert(agent.name.clone(), agent.clone());
    let rules = Overnight {
        shift: Shift {
            until: wishes.until,
            timezone: None,
            last_call: settings.last_call,
            auto_merge: settings.auto_merge,
            implementers: settings.implementers,
            fixers: settings.fixers,
            agent: agent.name,
        },
        specs: settings.specs.clone(),
        specs_digest: fingerprint(files),
        notes: settings.notes.clone(),
        status_pages: settings.status_pages.clone(),
        architect: settings.architect,
        precondition: settings.precondition.clone(),
        only,
        excluded,
        carried,
        pull_requests: None,
    };
    plan.tasks = tasks(surveyed, &rules, &plan);
    plan.playbook = Playbook::Overnight(Box::new(rules));
    Ok(plan)
}

pub fn fingerprint(files: &Files) -> String {
    digest(files.iter().map(|(path, bytes)| format!("{path}\0{}\0", digest(bytes))).collect::<String>().as_bytes())
}

/// A task for each spec that is not done, in the order of `surveyed`.
pub fn tasks(surveyed: Vec<Surveyed>, rules: &Overnight, plan: &Plan) -> Vec<TaskPlan> {
    let agent = plan.roles.get(roles::IMPLEMENTER).and_then(|role| role.agent.as_ref()).unwrap_or(&rules.shift.agent);
    let (everything, mut stuck) = (paths::everything(), HashSet::new());
    let task = |Surveyed { spec, waits_for, obstacle }: Surveyed| {
        let behind = || {
            waits_for
                .iter()
                .find(|id| stuck.contains(*id))
                .map(|id| format!("it depends on {id}, which does not run tonight"))
        };
        let obstacle = obstacle.or_else(|| rules.exclusion(&spec.id)).or_else(behind);
        stuck.extend(obstacle.is_some().then(|| spec.id.clone()));
        let brief = format!(
            "Build what this spec asks: change the code, and do not only diagnose. Its file lists are hints. Leave its Status \
             line alone, and every other spec. It is {}:\n\n{}",
            spec.path, spec.text
        );
        let carried = rules.carried.get(&spec.id).cloned().map(Box::new);
        TaskPlan {
            role: roles::IMPLEMENTER.into(),
            agent: agent.clone(),
            scope: spec.scope.unwrap_or(everything.clone()),
            goal: text::one_line(&spec.title, 200),
            brief: if obstacle.is_some() { String::new() } else { brief },
            origin: Origin::Spec(Box::new(SpecTask {
                path: spec.path,
                waits_for,
                files: spec.files,
                obstacle,
                carried,
            })),
            id: spec.id,
        }
    };
    surveyed.into_iter().map(task).collect()
}

/// The specs that wait for the owner in an unmerged run, and the unfinished work to go on from. The newest run that
/// began a spec answers for it.
fn from_earlier(earlier: &[Run]) -> (BTreeMap<TaskId, String>, BTreeMap<TaskId, Carried>) {
    let (mut excluded, mut carried, mut seen) = (BTreeMap::new(), BTreeMap::new(), HashSet::new());
    for run in earlier.iter().filter(|run| run.state() != RunState::Aborted) {
        let is_live = !run.state().has_ended();
        for task in run
            .tasks
            .iter()
            .filter(|task| task.plan.spec().is_some() && !task.steps.is_empty() && seen.insert(task.id()))
        {
            let id = task.id().clone();
            match (&task.stage, &task.commit) {
                (Stage::Dropped, _) => {}
                _ if task.landed && (task.merged || !is_live) => {}
                _ if task.landed => {
                    drop(excluded.insert(id, format!("it is finished, and waits in {} to be merged", run.id)))
                }
                (stage, _) if is_live && !matches!(stage, Stage::Left(_)) => {
                    drop(excluded.insert(id, format!("it waits for you in {}", run.id)))
                }
                (_, Some(commit)) => drop(carried.insert(id, run.carried(task, commit.clone()))),
                // It added nothing to what it was handed.
                (_, None) => carried.extend(task.plan.spec().and_then(|spec| Some((id, *spec.carried.clone()?)))),
            }
        }
    }
    (excluded, carried)
}
