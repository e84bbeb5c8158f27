//! AgentChef's JSON plans. Keys that takim has no use for are ignored.

use std::path::Path;

use serde_json::Value;
use serde_json::value::RawValue;
use toml::Spanned;

use super::brief::Field;
use super::source::{Object, Source, unknown};
use super::tasks::{self, Draft, DraftTask};
use super::values::{Filled, strings};
use super::words::Words;
use super::{paths, roles};
use crate::error::Result;

const WRITING_ROLES: &str = "root_cause_debugger docs_author spec_author qa_lead";
const READING_ROLES: &str = "code_mapper code_reviewer codex_doctor context_architect design_reviewer devex_auditor
    docs_researcher engineering_planner frontend_verifier google_seo_auditor mcp_integrator performance_auditor
    product_strategist prompt_architect release_verifier security_auditor test_verifier";

pub fn read(source: &Source, folders: &[&Path]) -> Result<Draft> {
    let plan: Spanned<Object> = source.json(&source.text)?;
    let checks_of = |object: &Spanned<Object>| -> Result<_> {
        Ok(source
            .field::<Vec<Filled>>(object.get_ref(), "checks")?
            .map_or(Vec::new(), |list| strings(list.into_inner())))
    };
    let mut checks = checks_of(&plan)?;
    let mut tasks = Vec::new();
    for worker in independent(&plan, "workers", source)? {
        checks.extend(checks_of(&worker)?);
        let id: Spanned<String> = source.required(&worker, "taskId")?;
        let role = source.field(worker.get_ref(), "role")?.map(|typed| role(typed, source)).transpose()?;
        let brief = tasks::read_brief(&source.required(&worker, "briefFile")?, folders, source)?;
        let writes = role.as_ref().is_some_and(|role| role.get_ref() != roles::DEFAULT);
        let scope = match source.field::<&RawValue>(worker.get_ref(), "writeScope")? {
            Some(raw) if raw.get_ref().get().starts_with('"') => listed(&source.json(raw.get_ref().get())?),
            Some(_) => source.list(&worker, "writeScope")?,
            None if writes => {
                let paths = listed(&Spanned::new(id.span(), brief.field(Field::Scope).to_owned()));
                if paths.iter().any(|path| path.get_ref().contains(char::is_whitespace)) {
                    let cause = format!("`{id}` has no `writeScope`, and its brief's is not a plain list of paths");
                    return Err(source.error(id.span().start, cause).hint(r#"Add "writeScope": ["folder", "file"]."#));
                }
                paths
            }
            None => Vec::new(),
        };
        tasks.push(DraftTask { id, role, agent: None, scope, words: Words::Written(brief) });
    }
    let title = source.field::<Value>(plan.get_ref(), "title")?;
    let title = title.and_then(|title| title.get_ref().as_str().map(String::from));
    Ok(Draft { title, checks, tasks, ..Draft::default() })
}

/// The one to four tasks under `key`, unless one waits for another.
pub fn independent<'a>(plan: &Spanned<Object<'a>>, key: &str, source: &Source) -> Result<Vec<Spanned<Object<'a>>>> {
    source.required::<&RawValue>(plan, key)?;
    let tasks = tasks::at_most_four(source.list::<Object>(plan, key)?, |task| task.span().start, source)?;
    for (key, raw) in tasks.iter().flat_map(|task| task.get_ref()) {
        if let Some(refusal) = tasks::dependency(key) {
            let value = source.json::<Value>(raw.get())?;
            if ![Value::Null, Value::from(""), Value::Array(Vec::new())].contains(value.get_ref()) {
                return Err(source.locate(&value, refusal));
            }
        }
    }
    Ok(tasks)
}

/// takim's name for one of AgentChef's roles, or for one of its own.
fn role(typed: Spanned<String>, source: &Source) -> Result<Spanned<String>> {
    let name = typed.get_ref().trim().to_ascii_lowercase().replace('-', "_");
    let theirs = Vec::from_iter(WRITING_ROLES.split_whitespace().chain(READING_ROLES.split_whitespace()));
    let role = if WRITING_ROLES.split_whitespace().any(|role| role == name) {
        roles::IMPLEMENTER
    } else if theirs.contains(&&*name) {
        roles::DEFAULT
    } else {
        let known = [theirs, roles::of_tasks()].concat();
        roles::for_task(&name).map_err(|_| source.locate(&typed, unknown("role", typed.get_ref(), &known)))?.name
    };
    Ok(Spanned::new(typed.span(), role.to_owned()))
}

/// Paths apart by commas or lines, maybe as bullets or code.
fn listed(typed: &Spanned<String>) -> Vec<Spanned<String>> {
    let mut depth = 0;
    let apart = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == '\n' || (c == ',' && depth == 0)
    };
    let items = typed.get_ref().split(apart).map(|item| {
        let item = item.trim();
        item.strip_prefix("- ").or(item.strip_prefix("* ")).unwrap_or(item).trim_matches(paths::QUOTES)
    });
    items.filter(|path| !path.is_empty()).map(|path| Spanned::new(typed.span(), path.to_owned())).collect()
}
