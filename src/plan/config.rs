//! `takim.toml`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::agents::{AgentTable, Agents};
use super::budget::BudgetSetting;
use super::hardware::HardwareTable;
use super::places::PlacesTable;
use super::sandbox::SandboxTable;
use super::source::Source;
use super::unattended::{NightSettings, NightTable, OvernightSettings, OvernightTable};
use super::values::{Filled, Size, Time, strings};
use super::{paths, roles};
use crate::engine::{DEFAULT_BUDGET_USD, DEFAULT_MAX_CONSECUTIVE_FAILURES, SpendingPolicy};
use crate::engine::{Hardware, Limits, Places, Protected, SandboxSettings};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Config {
    pub(super) agents: Agents,
    pub(super) roles: BTreeMap<&'static str, RoleSettings>,
    /// `None` leaves it to `detect_commands`.
    pub checks: Option<Vec<String>>,
    pub docs_checks: Vec<String>,
    pub setup: Option<String>,
    pub writable: Vec<PathBuf>,
    pub protected: Vec<String>,
    pub notify: Option<String>,
    pub confine: bool,
    pub sandbox: SandboxSettings,
    pub reuse_build: bool,
    pub limits: Limits,
    pub hardware: Option<Hardware>,
    pub places: Places,
    pub overnight: OvernightSettings,
    pub night: NightSettings,
}

#[derive(Debug, Clone, Default)]
pub(super) struct RoleSettings {
    pub agent: Option<String>,
    pub fallback: Option<String>,
    /// The text of the owner's prompt file.
    pub prompt: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    agent: Option<Spanned<String>>,
    reviewer: Option<Spanned<String>>,
    checks: Option<Vec<Filled>>,
    #[serde(default)]
    docs_checks: Vec<Filled>,
    setup: Option<Filled>,
    #[serde(default)]
    writable: Vec<Spanned<Filled>>,
    #[serde(default)]
    protected: Vec<Spanned<Filled>>,
    notify: Option<Filled>,
    confine: Option<bool>,
    #[serde(default)]
    sandbox: SandboxTable,
    #[serde(default)]
    reuse_build: bool,
    #[serde(default)]
    agents: BTreeMap<Spanned<String>, AgentTable>,
    #[serde(default)]
    roles: BTreeMap<Spanned<String>, RoleTable>,
    #[serde(default)]
    limits: LimitsTable,
    hardware: Option<HardwareTable>,
    #[serde(default)]
    places: PlacesTable,
    #[serde(default)]
    overnight: OvernightTable,
    #[serde(default)]
    night: NightTable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [roles.architect]")]
struct RoleTable {
    agent: Option<Spanned<String>>,
    fallback: Option<Spanned<String>>,
    prompt: Option<Spanned<Filled>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the table [limits]")]
struct LimitsTable {
    worker: Option<Time>,
    idle: Option<Time>,
    checks: Option<Time>,
    test_comparison: Option<Time>,
    git: Option<Time>,
    fixes: Option<Spanned<i64>>,
    budget_usd: Option<Spanned<BudgetSetting>>,
    consecutive_failures: Option<Spanned<i64>>,
    log: Option<Spanned<Size>>,
    free_disk: Option<Size>,
}

impl Config {
    /// The settings of `checkout`: its `takim.toml`, or the defaults if it has none.
    pub fn load(checkout: &Path) -> Result<Self> {
        Self::load_with_path(checkout, std::env::var_os("PATH").unwrap_or_default())
    }

    /// As `load`, with agents' programs looked for in `path` instead of `$PATH`.
    pub fn load_with_path(checkout: &Path, path: impl Into<OsString>) -> Result<Self> {
        let source = source(checkout)?.retyped();
        let file: File = source.toml(|_| None)?;

        let mut agents = Agents::new(file.agents, &source, checkout, path.into())?;
        agents.worker = agents.named(&file.agent, &source)?;
        agents.reviewer = agents.named(&file.reviewer, &source)?;

        let mut roles = BTreeMap::new();
        for (name, table) in &file.roles {
            let role = roles::find(name.get_ref()).map_err(|error| source.locate(name, error))?;
            let prompt = table.prompt.as_ref().map(|file| {
                paths::expand(&file.get_ref().0)
                    .and_then(|path| roles::read_prompt(&checkout.join(path)))
                    .map_err(|error| source.locate(file, error))
            });
            let settings = RoleSettings {
                agent: agents.named(&table.agent, &source)?,
                fallback: agents.named(&table.fallback, &source)?,
                prompt: prompt.transpose()?,
            };
            roles.insert(role.name, settings);
        }

        let writable = file
            .writable
            .iter()
            .map(|typed| paths::writable(&typed.get_ref().0, checkout).map_err(|error| source.locate(typed, error)));
        Ok(Self {
            agents,
            roles,
            checks: file.checks.map(strings),
            docs_checks: strings(file.docs_checks),
            setup: file.setup.map(|command| command.0),
            writable: writable.collect::<Result<_>>()?,
            protected: protected(&file.protected, &source)?,
            notify: file.notify.map(|command| command.0),
            confine: file.confine.unwrap_or(true),
            sandbox: file.sandbox.validate(&source, checkout)?,
            reuse_build: file.reuse_build,
            limits: file.limits.check(&source)?,
            places: file.places.check(&source, file.hardware.is_some())?,
            hardware: file.hardware.map(|table| table.check(&source)).transpose()?,
            overnight: file.overnight.check(&source)?,
            night: file.night.check(&source, checkout)?,
        })
    }
}

/// A dangling link or a misnamed file is an error, since going on without the owner's checks would be wrong.
fn source(checkout: &Path) -> Result<Source> {
    const NAME: &str = "takim.toml";
    match paths::in_any_case(checkout, NAME).or_else(|| paths::in_any_case(checkout, "takim.toml.txt")) {
        None => Source::new(NAME, b""),
        Some(file) if file.ends_with(NAME) => Source::read(&file),
        Some(file) => {
            Err(Error::input(format!("{} is not named {NAME}, so it would be ignored", file.display()))
                .hint("Rename it."))
        }
    }
}

fn protected(list: &[Spanned<Filled>], source: &Source) -> Result<Vec<String>> {
    let pattern = |typed: &Spanned<Filled>| {
        let pattern = typed.get_ref().0.replace('\\', "/");
        let (sign, path) = pattern.strip_prefix('!').map_or(("", &*pattern), |path| ("!", path));
        // Left as it is, `./models` would match nothing and so protect nothing.
        let path = path.strip_prefix("./").map_or(path.to_owned(), |rest| format!("/{rest}"));
        paths::glob(&path).map(|()| format!("{sign}{path}")).map_err(|error| source.locate(typed, error))
    };
    let patterns = list.iter().map(pattern).collect::<Result<Vec<_>>>()?;
    match list.first() {
        Some(first) if !Protected::new(&patterns).is_ok_and(|protected| protected.compiles()) => {
            let error = Error::input("`protected` is too intricate to match paths with").hint("Use simpler globs.");
            Err(source.locate(first, error))
        }
        _ => Ok(patterns),
    }
}

impl LimitsTable {
    fn check(self, source: &Source) -> Result<Limits> {
        let default = Limits::default();
        let time = |typed: Option<Time>, default| typed.map_or(default, |time| time.0);
        if let Some(log) = self.log.as_ref().filter(|log| log.get_ref().0 == 0) {
            return Err(source.error(log.span().start, "`log` must be above zero"));
        }
        if let Some(budget) = self.budget_usd.as_ref().filter(|budget| budget.get_ref().0 == Some(0.0)) {
            let error = source.error(budget.span().start, "a budget of 0 would let no worker start");
            return Err(error.hint(r#"Write budget_usd = "none" for no cap."#));
        }
        let fixes = self.fixes.map(|fixes| {
            let within = u32::try_from(*fixes.get_ref()).ok().filter(|fixes| *fixes <= 100);
            within.ok_or_else(|| source.error(fixes.span().start, "`fixes` must be from 0 to 100"))
        });
        let failure_limit = match &self.consecutive_failures {
            None => DEFAULT_MAX_CONSECUTIVE_FAILURES,
            Some(count) => usize::try_from(*count.get_ref())
                .map_err(|_| source.error(count.span().start, "`consecutive_failures` must not be negative"))?,
        };
        Ok(Limits {
            consecutive_failures: (failure_limit > 0).then_some(failure_limit),
            spending: SpendingPolicy {
                is_default_budget: self.budget_usd.is_none(),
                charges_tokens: true,
                ..SpendingPolicy::default()
            },
            worker: time(self.worker, default.worker),
            idle: time(self.idle, default.idle),
            checks: time(self.checks, default.checks),
            git: time(self.git, default.git),
            fixes: fixes.transpose()?.unwrap_or(default.fixes),
            budget_usd: self.budget_usd.map_or(Some(DEFAULT_BUDGET_USD), |budget| budget.get_ref().0),
            log_bytes: self.log.map_or(default.log_bytes, |size| size.get_ref().0),
            free_disk_bytes: self.free_disk.map(|size| size.0),
            test_comparison: self.test_comparison.map(|time| time.0),
        })
    }
}
