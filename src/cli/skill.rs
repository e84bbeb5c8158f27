//! `takim init --skill`: the skill with which Claude Code or Codex conducts a run.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Here;
use crate::error::{Context, Error, Result};

const SKILL: &str = include_str!("../../assets/skill/SKILL.md");
const CODEX_POLICY: &str = include_str!("../../assets/skill/openai.yaml");

/// Each CLI has its own way to say that a skill is used only when asked for.
fn files() -> [(&'static str, String); 3] {
    [
        (".claude/skills/takim/SKILL.md", SKILL.replacen("\n---\n", "\ndisable-model-invocation: true\n---\n", 1)),
        (".agents/skills/takim/SKILL.md", SKILL.to_owned()),
        (".agents/skills/takim/agents/openai.yaml", CODEX_POLICY.to_owned()),
    ]
}

impl Here {
    pub fn install_skill(&self) -> Result<ExitCode> {
        let files = files().map(|(path, text)| (self.client.checkout.folder.join(path), text));
        let differs = |(path, text): &&(PathBuf, String)| {
            path.symlink_metadata().is_ok() && !std::fs::read(path).is_ok_and(|old| old == text.as_bytes())
        };
        if let Some((path, _)) = files.iter().find(differs) {
            return Err(Error::failed(format!("{} has other content, so nothing was written", path.display()))
                .hint("To replace it, remove it and run this again."));
        }
        for (path, text) in &files {
            path.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(path, text))
                .cannot(format_args!("write {}", path.display()))?;
        }
        let paths = files.map(|(path, _)| path.display().to_string());
        self.out.report(&serde_json::json!({"paths": paths}), || {
            format!("Wrote:\n  {}\nAsk for it with /takim in Claude Code, or $takim in Codex.", paths.join("\n  "))
        });
        Ok(ExitCode::SUCCESS)
    }
}
