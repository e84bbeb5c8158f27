//! The home that a confined CLI gets in place of the owner's, where a hook or a server that a job added would run
//! unconfined the next time that the owner starts the CLI. Settings are linked in, and only a login ever goes back.

use std::path::{Path, PathBuf};

use super::helper_relay::{HelperRelay, create_relays};
use super::login::LoginPaths;
use super::login_backup::save_backup;
use super::renewal::Renewal;
use super::{Cli, Env, Login, cli, find_provider};
use crate::engine::AgentKind;
use crate::error::Result;
use crate::files;

/// Within a repository's state directory.
pub const LOGIN_BACKUP_DIRECTORY: &str = "login-backups";

/// What a CLI keeps in its home.
pub(super) struct Layout {
    /// The variable that names the home, and the folder in `$HOME` that stands in for it.
    pub variable: &'static str,
    pub folder: &'static str,
    /// What the owner sets up there, besides plugins, skills, and Markdown and TOML files.
    pub settings: &'static [&'static str],
    /// Set where a setting can name any file in the home. Every entry for which it is false is linked too.
    pub is_private_entry: Option<fn(&str) -> bool>,
    /// A file that lies in `$HOME` itself unless the variable is set.
    pub beside: Option<&'static str>,
    pub login: &'static str,
    /// The variable that moves the login, and its lock, out of the home.
    pub login_variable: Option<&'static str>,
    pub renewal: Renewal,
}

pub struct LentHome {
    /// On top of the job's.
    pub variables: Env,
    pub writable: Vec<PathBuf>,
    /// The owner's credential files that this agent alone may read.
    pub readable: Vec<PathBuf>,
    pub login: Login,
}

/// The owner's homes of every CLI.
pub fn owners_homes(env: &Env) -> Vec<PathBuf> {
    super::CLIS.iter().filter_map(|cli| cli.home(env).ok()).collect()
}

impl LentHome {
    /// Makes `folder` a home, or mends its links. All jobs share `logins`. `None` for a plain command.
    pub fn at(folder: &Path, logins: &Path, backups: &Path, kind: AgentKind, env: &Env) -> Result<Option<Self>> {
        let Some(cli @ Cli { layout, .. }) = cli(kind) else { return Ok(None) };
        let (owners, path) = (cli.home(env)?, |name| env.get(name).filter(|it| !it.is_empty()).map(PathBuf::from));
        let name = |folder: &Path| folder.to_string_lossy().into_owned();
        files::private_folder(folder)?;
        for setting in files::entries(&owners) {
            let is_text = setting.path().extension().is_some_and(|kind| kind == "md" || kind == "toml");
            if ["plugins", "skills"].iter().any(|name| setting.file_name() == *name) {
                link_each(&setting.path(), &folder.join(setting.file_name()))?;
            } else if is_text || layout.settings.iter().any(|name| setting.file_name() == *name) {
                files::link(&setting.path(), &folder.join(setting.file_name()))?;
            } else if let Some(is_private_entry) = layout.is_private_entry {
                let link_path = folder.join(setting.file_name());
                if is_private_entry(&setting.file_name().to_string_lossy()) {
                    // An earlier version linked the logins to MCP servers.
                    if link_path.read_link().is_ok_and(|target| target == setting.path()) {
                        files::remove(&link_path)?;
                    }
                } else if link_path.symlink_metadata().is_err() {
                    files::link(&setting.path(), &link_path)?;
                }
            }
        }
        if let Some((file, home)) = layout.beside.zip(path(layout.variable).or_else(|| path("HOME")))
            && home.join(file).exists()
        {
            files::link(&home.join(file), &folder.join(file))?;
        }

        let shared = logins.join(layout.folder.trim_start_matches('.'));
        let paths = LoginPaths {
            owners: cli.get_login_path(env)?,
            copy: shared.join(layout.login),
            // Without a link, a project's test that writes a login in the CLI's home does not reach the real one.
            link: layout.login_variable.is_none().then(|| folder.join(layout.login)),
            backup_directory: backups.to_owned(),
        };
        let login = Login::lend(paths, &layout.renewal)?;
        let moved = layout.login_variable.map(|variable| (variable.into(), name(&shared)));
        let variables = moved.into_iter().chain([(layout.variable.into(), name(folder))]).collect();
        Ok(Some(Self { variables, writable: vec![folder.to_owned(), shared], readable: Vec::new(), login }))
    }

    /// Adds the paths of the owner's model provider. Returns the relays of its helpers, which the caller must serve.
    pub fn add_provider(
        &mut self,
        job_directory: &Path,
        backups: &Path,
        kind: AgentKind,
        env: &Env,
    ) -> Result<Vec<HelperRelay>> {
        let provider = find_provider(kind, env);
        // The job can write these itself, so they are backed up in advance.
        for entry in provider.login_directory.iter().flat_map(|directory| files::entries(directory)) {
            if let (Ok(content), Some(name)) = (std::fs::read(entry.path()), entry.path().file_stem()) {
                save_backup(backups, &format!("profile-{}", name.display()), &content)?;
            }
        }
        let (relays, variables) = create_relays(&provider, job_directory, env)?;
        self.variables.extend(variables);
        self.readable.extend(provider.readable_paths);
        self.writable.extend(provider.writable_paths);
        Ok(relays)
    }
}

/// For a folder in which the CLI must also write: with no `data`, Claude Code runs no plugin's hooks. Only a new folder
/// is filled, since a job may be at work in an old one.
fn link_each(owners: &Path, own: &Path) -> Result<()> {
    let entries = std::fs::create_dir(own).into_iter().flat_map(|()| files::entries(owners));
    let mut wanted = entries.filter(|it| [".system", "data", "store"].iter().all(|written| it.file_name() != *written));
    wanted.try_for_each(|it| files::link(&it.path(), &own.join(it.file_name())))
}
