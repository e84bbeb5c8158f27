//! The filters in the owner's git configuration. They run unconfined, on whatever `.gitattributes` chooses them for.

use std::sync::Arc;

use super::{Git, fields};
use crate::error::Result;
use crate::text;

impl Git {
    /// For planning, which runs nothing. A filtered file that was only touched then counts as changed.
    pub fn unfiltered(mut self) -> Result<Self> {
        let off = self.filters()?.into_iter().map(|(key, _)| (key, ""));
        // A submodule has a configuration of its own.
        let settings: Vec<_> = off.chain([("diff.ignoreSubmodules".into(), "dirty")]).collect();
        let variables = Arc::make_mut(&mut self.variables);
        variables.insert("GIT_CONFIG_COUNT".into(), settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            variables.insert(format!("GIT_CONFIG_KEY_{index}"), key);
            variables.insert(format!("GIT_CONFIG_VALUE_{index}"), value.into());
        }
        Ok(self)
    }

    /// Arguments that have each filter run in the owner's checkout. In a worktree, `./clean.sh` or `python -m clean`
    /// would be whatever a job had made of it.
    pub(super) fn filters_at_home(&self) -> Result<&[String]> {
        if let Some(known) = self.filters_at_home.get() {
            return Ok(known);
        }
        let home = self.repository.main_work_tree().unwrap_or(self.repository.git_dir.clone());
        let home = text::shell_word(&home.to_string_lossy());
        // git reads `%` in these two.
        let home = |key: &str| if key.ends_with(".process") { home.clone() } else { home.replace('%', "%%") };
        // LFS runs nothing from its folder, and finds the work tree by it.
        let moved = self.filters()?.into_iter().filter(|(key, command)| {
            !key.ends_with(".required") && !command.is_empty() && !command.starts_with("git-lfs ")
        });
        let moved =
            moved.flat_map(|(key, command)| ["-c".into(), format!("{key}=cd {} || exit; {command}", home(&key))]);
        Ok(self.filters_at_home.get_or_init(|| moved.collect()))
    }

    fn filters(&self) -> Result<Vec<(String, String)>> {
        let keys = r"^filter\..*\.(clean|smudge|process|required)$";
        let found = self.plumbing().args(["config", "-z", "--get-regexp", keys]).finish()?.output;
        let found = fields(&found).map(String::from_utf8_lossy).map(|it| {
            let (key, value) = it.split_once('\n').unwrap_or((&it, ""));
            (key.to_owned(), value.to_owned())
        });
        // Of a key that is set twice, the last value counts.
        Ok(Vec::from_iter(std::collections::BTreeMap::from_iter(found)))
    }
}
