//! `takim init --systemd`: the user unit that resumes interrupted runs at boot.

use std::process::ExitCode;

use super::Output;
use crate::error::{Context, Error, Result};
use crate::home::{self, Home};

const UNIT: &str = include_str!("../../assets/takim-resume.service");

pub fn install(out: Output) -> Result<ExitCode> {
    let configuration = home::folder_in("XDG_CONFIG_HOME").or_else(|| Some(home::of_user()?.join(".config")));
    let folder = configuration.ok_or_else(|| Error::failed("there is no home folder"))?.join("systemd/user");
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n");
    let unit = UNIT
        .replace("{takim}", &quoted(&std::env::current_exe().cannot("find takim itself")?.to_string_lossy()))
        .replace("{home}", &quoted(&Home::all()?.to_string_lossy()))
        .replace("{path}", &quoted(&std::env::var("PATH").unwrap_or_default()));
    let path = folder.join("takim-resume.service");
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&path, unit))
        .cannot(format_args!("write {}", path.display()))?;
    let next = ["systemctl --user enable takim-resume.service", "loginctl enable-linger"];
    out.report(&serde_json::json!({"path": path, "next": next}), || {
        format!("Wrote {}. To switch it on:\n  {}", path.display(), next.join("\n  "))
    });
    Ok(ExitCode::SUCCESS)
}
