//! Pointing a confined job's tools at the folders that it may write: its caches and its temp folder.

use std::path::{Path, PathBuf};

use super::{Variables, is_readable};
use crate::engine::SandboxSettings;
use crate::error::Result;
use crate::files;

/// Where tools keep downloads: the variable that moves the folder, and its usual place in the owner's home.
pub(super) const CACHES: [(&str, &str); 14] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("CARGO_HOME", ".cargo"),
    ("npm_config_cache", ".npm"),
    ("PNPM_HOME", ".local/share/pnpm"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry"),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    // nyc 14 reads it, and nyc 10 does not.
    ("SPAWN_WRAP_SHIM_ROOT", ".node-spawn-wrap"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("MAVEN_USER_HOME", ".m2"),
    ("CCACHE_DIR", ".cache/ccache"),
    ("CUDA_CACHE_PATH", ".nv/ComputeCache"),
];

/// These would put every worktree's build in one place, where one job could prepare another's. Without them each has a default.
const SHARED_BUILDS: [&str; 5] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "GOCACHE", "UV_CACHE_DIR", "NPM_CONFIG_CACHE"];

pub(super) fn redirect(
    variables: &mut Variables,
    cache: &Path,
    temp: &Path,
    worktree: &Path,
    sandbox: &SandboxSettings,
) -> Result<()> {
    let home = PathBuf::from(variables.get("HOME").map_or("/", String::as_str));
    variables.retain(|name, _| !SHARED_BUILDS.contains(&name.as_str()));
    files::private_folder(cache)?;
    for (name, usual) in CACHES {
        let usual = variables.get(name).map_or(home.join(usual), PathBuf::from);
        let own = PathBuf::from(name.to_lowercase());
        if name == "CARGO_HOME" {
            link_cargo_settings(&usual, cache, &own, worktree, sandbox)?;
        } else if name == "GOPATH" {
            // Makefiles call the owner's linters as `$(go env GOPATH)/bin/NAME`.
            for tool in files::entries(&usual.join("bin")) {
                files::real_folder(cache, &own.join("bin"))?;
                files::link(&tool.path(), &cache.join(&own).join("bin").join(tool.file_name()))?;
            }
        }
        variables.insert(name.to_owned(), cache.join(own).to_string_lossy().into_owned());
    }
    let temp = temp.to_string_lossy();
    let settings = [
        // pnpm takes its locks there.
        ("XDG_RUNTIME_DIR", &*temp),
        // In the worktree, an environment is cleared when the dependencies change.
        ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
    ];
    variables.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    // Java reads neither `HOME` nor `TMPDIR`.
    let maven = format!("-Dmaven.repo.local={}/repository", variables["MAVEN_USER_HOME"]);
    for (name, option) in [("MAVEN_OPTS", maven), ("JAVA_TOOL_OPTIONS", format!("-Djava.io.tmpdir={temp}"))] {
        variables.entry(name.into()).and_modify(|own| *own = format!("{own} {option}")).or_insert(option);
    }
    Ok(())
}

/// Cargo's home also holds the owner's mirrors and registry logins.
fn link_cargo_settings(
    usual: &Path,
    cache: &Path,
    own: &Path,
    worktree: &Path,
    sandbox: &SandboxSettings,
) -> Result<()> {
    files::real_folder(cache, own)?;
    // Cargo finds a `.cargo` above the worktree by itself, and would take every list in it twice.
    let is_found = usual.ends_with(".cargo") && usual.parent().is_some_and(|home| worktree.starts_with(home));
    for name in ["config.toml", "config", "credentials.toml"] {
        let (settings, link) = (usual.join(name), cache.join(own).join(name));
        let is_needed = if name.starts_with("config") { !is_found } else { is_readable(sandbox, &settings) };
        if is_needed && settings.exists() { files::link(&settings, &link) } else { files::remove(&link) }?;
    }
    Ok(())
}
