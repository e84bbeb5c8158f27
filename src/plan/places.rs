//! The `[places]` tables of `takim.toml`.

use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::source::Source;
use super::values::{Filled, Time, Word, distinct};
use crate::engine::{Place, Places, Slurm, Spare, Ssh};
use crate::error::Result;

const MOST_AT_ONCE: usize = 64;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the table [places.checks] or [places.hardware]")]
pub struct PlacesTable {
    checks: Option<PlaceTable>,
    hardware: Option<PlaceTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [places.hardware]")]
struct PlaceTable {
    kind: Spanned<Word<Kind>>,
    at_once: Option<Spanned<i64>>,
    hosts: Option<Vec<Spanned<Filled>>>,
    takim: Option<Spanned<Filled>>,
    patience: Option<Time>,
    partition: Option<Filled>,
    gres: Option<Filled>,
    time: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Local,
    Ssh,
    Slurm,
}

impl PlacesTable {
    pub fn check(self, source: &Source, has_gate: bool) -> Result<Places> {
        if let Some(table) = self.hardware.as_ref().filter(|_| !has_gate) {
            let error = source.error(table.kind.span().start, "there is no hardware gate to run in this place");
            return Err(error.hint("Add a [hardware] table, or take [places.hardware] out."));
        }
        let check = |table: Option<PlaceTable>| table.map_or(Ok((None, 0)), |table| table.with_spare(source));
        let (checks, hardware) = (check(self.checks)?, check(self.hardware)?);
        Ok(Places { checks: checks.0, hardware: hardware.0, spare: Spare { checks: checks.1, hardware: hardware.1 } })
    }
}

impl PlaceTable {
    fn with_spare(mut self, source: &Source) -> Result<(Option<Place>, usize)> {
        let (typed, place) = (self.at_once.take(), self.check(source)?);
        let default = if let Some(Place::Ssh(ssh)) = &place { ssh.hosts.len() } else { 1 };
        Ok((place, source.cap("at_once", typed, MOST_AT_ONCE)?.unwrap_or(default) - 1))
    }

    fn check(self, source: &Source) -> Result<Option<Place>> {
        let (kind, at) = (self.kind.get_ref().0, self.kind.span().start);
        if kind != Kind::Ssh && (self.hosts.is_some() || self.takim.is_some() || self.patience.is_some()) {
            return Err(source.error(at, "`hosts`, `takim` and `patience` are for kind = \"ssh\""));
        }
        if kind != Kind::Slurm && (self.partition.is_some() || self.gres.is_some() || self.time.is_some()) {
            return Err(source.error(at, "`partition`, `gres` and `time` are for kind = \"slurm\""));
        }
        Ok(match kind {
            Kind::Local => None,
            Kind::Ssh => {
                let hosts = self.hosts.filter(|hosts| !hosts.is_empty());
                let hosts = hosts.ok_or_else(|| source.error(at, "ssh needs `hosts`, such as [\"gpu-box\"]"))?;
                let host = |typed| word(typed, "._-@", source, "Give it a name, and a port, in ~/.ssh/config.");
                let program = |typed| word(typed, "._-+/~", source, "Give a path such as ~/.cargo/bin/takim.");
                Some(Place::Ssh(Ssh {
                    hosts: distinct(hosts.iter().map(host).collect::<Result<Vec<_>>>()?),
                    takim: self.takim.as_ref().map_or(Ok("takim".into()), program)?,
                    patience: self.patience.map_or(Duration::from_mins(10), |time| time.0),
                }))
            }
            Kind::Slurm => Some(Place::Slurm(Slurm {
                partition: self.partition.map(|name| name.0),
                gres: self.gres.map(|gres| gres.0),
                time: self.time.ok_or_else(|| source.error(at, "slurm needs `time`, such as \"2h\""))?.0,
            })),
        })
    }
}

/// Text that neither `ssh` nor the far shell could take for an option or a command.
fn word(typed: &Spanned<Filled>, signs: &str, source: &Source, hint: &str) -> Result<String> {
    let word = &typed.get_ref().0;
    if word.starts_with('-') || !word.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c)) {
        let cause = format!("this may hold only letters, digits and {signs}, and may not start with -");
        return Err(source.error(typed.span().start, cause).hint(hint));
    }
    Ok(word.clone())
}
