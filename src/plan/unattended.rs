//! The `[overnight]` and `[night]` tables of `takim.toml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::source::Source;
use super::values::{Filled, Time, Word, distinct, strings};
use super::{paths, roles, time};
use crate::engine::{CiRules, Route, Routes, Scope, Until};
use crate::error::{Error, Result};

const MAX_WORKERS: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct OvernightSettings {
    /// A folder of the repository, without a trailing slash.
    pub specs: String,
    pub auto_merge: bool,
    pub last_call: Duration,
    pub implementers: usize,
    pub fixers: usize,
    pub architect: bool,
    /// A folder for the architect's research notes.
    pub notes: Option<String>,
    /// The files that the docs-scribe keeps.
    pub status_pages: Vec<String>,
    pub precondition: Option<String>,
    /// `None` unless the run opens pull requests.
    pub ci: Option<CiRules>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NightSettings {
    pub backlog: String,
    pub stop_at: Until,
    /// `None` is the machine's.
    pub timezone: Option<String>,
    /// Paths, and the checks that QA adds when one of them is touched.
    pub targeted: Vec<(Scope, Vec<String>)>,
    pub routes: Routes,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the table [overnight]")]
pub struct OvernightTable {
    specs: Option<Spanned<String>>,
    merge: Option<Word<Merge>>,
    last_call: Option<Time>,
    implementers: Option<Spanned<i64>>,
    fixers: Option<Spanned<i64>>,
    architect: Option<bool>,
    notes: Option<Spanned<String>>,
    #[serde(default)]
    status_pages: Vec<Spanned<String>>,
    precondition: Option<Filled>,
    #[serde(default)]
    pull_requests: bool,
    ci_wait: Option<Time>,
    ci_quiet: Option<Time>,
    #[serde(default)]
    ci_checks: Vec<Filled>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Merge {
    Morning,
    Auto,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the table [night]")]
pub struct NightTable {
    backlog: Option<Spanned<String>>,
    stop_at: Option<Spanned<toml::Value>>,
    timezone: Option<Spanned<Filled>>,
    #[serde(default)]
    targeted: Vec<TargetedTable>,
    #[serde(default)]
    routes: BTreeMap<Spanned<String>, RouteTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[night.targeted]] table")]
struct TargetedTable {
    paths: Spanned<Vec<Spanned<String>>>,
    checks: Vec<Filled>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [night.routes.debugger]")]
struct RouteTable {
    paths: Option<Vec<Spanned<String>>>,
    keywords: Option<Vec<Filled>>,
}

impl OvernightTable {
    pub fn check(self, source: &Source) -> Result<OvernightSettings> {
        let pages = self.status_pages.iter().map(|page| name(page, source));
        Ok(OvernightSettings {
            specs: self.specs.map_or(Ok("specs".into()), |folder| name(&folder, source))?,
            auto_merge: self.merge == Some(Word(Merge::Auto)),
            last_call: self.last_call.map_or(Duration::from_mins(45), |time| time.0),
            implementers: source.cap("implementers", self.implementers, MAX_WORKERS)?.unwrap_or(2),
            fixers: source.cap("fixers", self.fixers, MAX_WORKERS)?.unwrap_or(1),
            architect: self.architect.unwrap_or(true),
            notes: self.notes.map(|folder| name(&folder, source)).transpose()?,
            status_pages: distinct(pages.collect::<Result<Vec<_>>>()?),
            precondition: self.precondition.map(|command| command.0),
            ci: self.pull_requests.then(|| CiRules {
                wait: self.ci_wait.map_or(Duration::from_mins(60), |time| time.0),
                quiet: self.ci_quiet.map_or(Duration::from_secs(30), |time| time.0).max(Duration::from_secs(1)),
                checks: strings(self.ci_checks),
            }),
        })
    }
}

impl NightTable {
    pub fn check(self, source: &Source, checkout: &Path) -> Result<NightSettings> {
        let stop_at = self.stop_at.map(|typed| stop_at(typed.get_ref()).map_err(|error| source.locate(&typed, error)));
        if let Some(typed) = &self.timezone {
            time::zone(&typed.get_ref().0).map_err(|error| source.locate(typed, error))?;
        }
        let targeted = self.targeted.into_iter().map(|TargetedTable { paths, checks }| {
            if paths.get_ref().is_empty() || checks.is_empty() {
                return Err(
                    source.error(paths.span().start, "[[night.targeted]] needs at least one path and one check")
                );
            }
            Ok((paths::scope(paths.get_ref(), source)?, strings(checks)))
        });
        Ok(NightSettings {
            backlog: self.backlog.map_or(Ok("BACKLOG.md".into()), |file| name(&file, source))?,
            stop_at: stop_at.unwrap_or(Ok(Until::TimeOfDay(jiff::civil::time(6, 0, 0, 0))))?,
            timezone: self.timezone.map(|typed| typed.into_inner().0),
            targeted: targeted.collect::<Result<_>>()?,
            routes: routes(self.routes, source, checkout)?,
        })
    }
}

/// One file or folder. These become write scopes, so neither the root nor a glob will do.
fn name(typed: &Spanned<String>, source: &Source) -> Result<String> {
    match paths::in_repository(typed.get_ref()).map_err(|error| source.locate(typed, error))? {
        path if path == "." || path.contains(['*', '?', '[', '{']) => Err(source
            .error(typed.span().start, format_args!("`{path}` is not one file or folder within the repository"))
            .hint("Give its name from the repository's root, with no wildcard.")),
        path => Ok(path),
    }
}

fn stop_at(typed: &toml::Value) -> Result<Until> {
    match time::parse(&typed.as_str().map_or_else(|| typed.to_string(), str::to_owned))? {
        Until::At(_) => Err(Error::input("`stop_at` is a date, which would serve one night only")
            .hint(r#"Give a time of day such as "06:00", and use --until for a date."#)),
        until => Ok(until),
    }
}

/// A table changes a built-in route where it stands. New routes go first, in the file's order.
fn routes(tables: BTreeMap<Spanned<String>, RouteTable>, source: &Source, checkout: &Path) -> Result<Routes> {
    let mut tables = Vec::from_iter(tables);
    tables.sort_by_key(|(name, _)| std::cmp::Reverse(name.span().start));
    let mut routes = Routes::default();
    for (typed, table) in tables {
        let role = specialist(typed.get_ref(), checkout).map_err(|error| source.locate(&typed, error))?;
        let place = routes.0.iter().position(|route| route.role == role).unwrap_or_else(|| {
            routes.0.insert(0, Route { role, ..Route::default() });
            0
        });
        if let Some(paths) = table.paths {
            routes.0[place].paths = paths::scope(&paths, source)?;
        }
        if let Some(keywords) = table.keywords {
            routes.0[place].keywords = strings(keywords);
        }
    }
    Ok(routes)
}

fn specialist(typed: &str, checkout: &Path) -> Result<String> {
    let unknown = match roles::find(typed) {
        Ok(role) if role.kind == crate::engine::RoleKind::Writes => return Ok(role.name.into()),
        Ok(role) => {
            return Err(Error::input(format!("the role `{}` cannot write, so it can have no route", role.name)));
        }
        Err(unknown) => unknown,
    };
    roles::file(typed, checkout)
        .and_then(|file| Some(file.file_stem()?.to_str()?.to_owned()))
        .ok_or_else(|| unknown.hint("Name a built-in role that writes, or add the role as .claude/agents/NAME.md."))
}
