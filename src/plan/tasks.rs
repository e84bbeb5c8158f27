//! Tasks as a plan states them, the TOML that states them, and the rules that they must keep.

use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::brief::{Brief, Field};
use super::source::Source;
use super::values::{Filled, strings};
use super::words::{Outline, Words};
use super::{Config, overlap, paths, roles};
use crate::engine::{Playbook, RoleKind, Scope, TaskId, TaskPlan};
use crate::error::{Error, Result};
use crate::text;

const MAX_TASKS: usize = 4;
const MAX_ID_BYTES: usize = 64;

/// A plan as it was written, in any format.
#[derive(Default)]
pub struct Draft {
    pub playbook: Playbook,
    pub title: Option<String>,
    pub checks: Vec<String>,
    pub tasks: Vec<DraftTask>,
}

pub struct DraftTask {
    pub id: Spanned<String>,
    pub role: Option<Spanned<String>>,
    pub agent: Option<Spanned<String>>,
    pub scope: Vec<Spanned<String>>,
    pub words: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    playbook: Option<Spanned<String>>,
    title: Option<String>,
    #[serde(default)]
    checks: Vec<Filled>,
    #[serde(default)]
    task: Vec<TaskTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[task]] table")]
struct TaskTable {
    id: Spanned<String>,
    role: Option<Spanned<String>>,
    agent: Option<Spanned<String>>,
    #[serde(default)]
    scope: Vec<Spanned<String>>,
    goal: Option<Filled>,
    brief: Option<Spanned<Filled>>,
}

/// Reads a TOML plan. Its briefs are looked for in each of `folders`.
pub fn read(source: &Source, folders: &[&Path]) -> Result<Draft> {
    let file: File = source.toml(dependency)?;
    let playbook = file.playbook.map(|typed| playbook(typed.get_ref()).map_err(|error| source.locate(&typed, error)));
    let (playbook, mut tasks) = (playbook.transpose()?.unwrap_or_default(), Vec::new());
    for TaskTable { id, role, agent, scope, goal, brief } in
        at_most_four(file.task, |task| task.id.span().start, source)?
    {
        let words = match (goal, brief) {
            (Some(goal), None) => Words::Outline(Outline { goal: goal.0, ..Outline::default() }),
            (None, Some(file)) => Words::Written(read_brief(&file, folders, source)?),
            (goal, _) => {
                let has = if goal.is_some() { "both a `goal` and" } else { "neither a `goal` nor" };
                let error = source.error(id.span().start, format_args!("the task `{id}` has {has} a `brief`"));
                return Err(error.hint(r#"Give it one: goal = "what to achieve", or brief = "briefs/file.md"."#));
            }
        };
        tasks.push(DraftTask { id, role, agent, scope, words });
    }
    Ok(Draft { playbook, title: file.title, checks: strings(file.checks), tasks })
}

fn playbook(typed: &str) -> Result<Playbook> {
    serde_json::from_value(typed.trim().to_lowercase().into()).map_err(|_| {
        Error::input(format!("`{}` is no playbook that takes its tasks from a plan file", text::one_line(typed, 80)))
            .hint("Leave it out for a team. `takim overnight` and `takim night` plan the others.")
    })
}

pub fn at_most_four<T>(tasks: Vec<T>, place: impl Fn(&T) -> usize, source: &Source) -> Result<Vec<T>> {
    if (1..=MAX_TASKS).contains(&tasks.len()) {
        return Ok(tasks);
    }
    let cause = format!("a plan has one to four tasks, and this has {}", tasks.len());
    Err(match tasks.get(MAX_TASKS) {
        Some(fifth) => source.error(place(fifth), cause).hint("Join some of them, or leave some for a later run."),
        None => source.error(0, cause).hint("Add a task with an id and a goal."),
    })
}

/// The refusal, if `key` says that one task waits for another.
pub fn dependency(key: &str) -> Option<Error> {
    let folded = key.to_ascii_lowercase().replace(['_', '-'], "");
    ["depends", "dependson", "dependencies", "needs", "after"].contains(&&*folded).then(|| {
        Error::input(format!("`{key}` is refused: tasks run at the same time, so no task can depend on another"))
            .hint("Make them one task, or plan the later one after this run is merged.")
    })
}

pub fn read_brief(typed: &Spanned<Filled>, folders: &[&Path], source: &Source) -> Result<Brief> {
    let read = || {
        let name = paths::expand(&typed.get_ref().0.replace('\\', "/"))?;
        let file = folders.iter().map(|folder| folder.join(&name)).find(|file| file.exists()).ok_or_else(|| {
            Error::input(format!("there is no brief `{}`", name.display()))
                .hint("Give its path from the plan's folder, or from the repository's root.")
        })?;
        let brief = Brief::read(&file)?;
        brief.check(&file).map(|()| brief)
    };
    read().map_err(|error| source.locate(typed, error))
}

pub fn check(drafts: &[DraftTask], source: &Source, config: &Config, checkout: &Path) -> Result<Vec<TaskPlan>> {
    let mut tasks = Vec::new();
    for draft in drafts {
        let here = |error| source.locate(&draft.id, error);
        let id = id(draft.id.get_ref().trim(), &tasks).map_err(here)?;
        let role = match &draft.role {
            Some(typed) => roles::for_task(typed.get_ref()).map_err(|error| source.locate(typed, error))?,
            None => roles::for_task(roles::DEFAULT)?,
        };
        let writes = role.kind == RoleKind::Writes;
        let paths = paths::scope(&draft.scope, source)?;
        if writes && paths.is_empty() {
            let error = Error::input(format!("the task `{id}` has the writing role {}, but no scope", role.name));
            return Err(here(error.hint("List the folders, files or globs that it may change.")));
        }
        let brief = draft.words.brief(writes, &paths);
        let of_role = || config.roles.get(role.name).and_then(|settings| settings.agent.clone());
        let task = TaskPlan {
            id,
            role: role.name.into(),
            agent: config.agents.named(&draft.agent, source)?.or_else(of_role).unwrap_or_default(),
            scope: if writes { paths } else { Scope::default() },
            goal: brief.field(Field::Goal).to_owned(),
            brief: brief.text,
            origin: crate::engine::Origin::Plan,
        };
        let place = draft.scope.first().unwrap_or(&draft.id);
        tasks.iter().try_for_each(|other| disjoint(other, &task, checkout)).map_err(|e| source.locate(place, e))?;
        tasks.push(task);
    }
    // Last, so that a fault in the plan is reported even where no agent is installed.
    for task in tasks.iter_mut().filter(|task| task.agent.is_empty()) {
        task.agent = config.agents.default()?.name;
    }
    Ok(tasks)
}

pub fn id(typed: &str, earlier: &[TaskPlan]) -> Result<TaskId> {
    let lower = typed.to_lowercase();
    let usable = typed.starts_with(char::is_alphanumeric)
        && typed.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        && typed.len() <= MAX_ID_BYTES
        && !(typed.contains("..") || typed.ends_with('.') || lower.ends_with(".lock"));
    let (fault, hint) = if !usable {
        let rule = format!("Use up to {MAX_ID_BYTES} letters and digits with `-` or `_` between, such as TASK-1.");
        ("cannot stand in a branch name, a file name and a command line", rule)
    } else if TaskId::RESERVED.contains(&&*lower) {
        ("is one that takim uses itself", format!("Choose any but: {}.", TaskId::RESERVED.join(", ")))
    } else if earlier.iter().any(|task| task.id.as_str().to_lowercase() == lower) {
        ("is used twice", "Give each task an id of its own, differing in more than letter case.".into())
    } else {
        return Ok(TaskId::new(typed));
    };
    Err(Error::input(format!("the id `{}` {fault}", text::one_line(typed, 80))).hint(hint))
}

fn disjoint(a: &TaskPlan, b: &TaskPlan, checkout: &Path) -> Result<()> {
    let (fault, hint) = match overlap::example(&a.scope, &b.scope, checkout) {
        Ok(None) => return Ok(()),
        Ok(Some(path)) => (format!("overlap: both may write `{path}`"), "Narrow one scope, or make them one task."),
        Err(overlap::TooIntricate) => ("are too intricate to compare".into(), "Use fewer wildcards."),
    };
    Err(Error::input(format!("the scopes of `{}` and `{}` {fault}", a.id, b.id)).hint(hint))
}
