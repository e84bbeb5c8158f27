//! Checks an agent's login with the variables and the home directory that its jobs get.

use super::environment::{Variables, split};
use super::login::{Credentials, serve_credentials};
use super::secret_access::{filter_secrets, resolve_secret_access};
use crate::agent::{self, LentHome};
use crate::engine::{Agent, Plan, SecretPolicy};
use crate::error::{Context, Result};
use crate::home::Home;
use crate::process;

/// As `agent::inspect`, but a login that only the owner's own shell can reach does not count.
pub fn inspect_agent(home: &Home, plan: &Plan, agent: &Agent, shell_variables: &Variables) -> Result<String> {
    let mut plan = plan.clone();
    resolve_secret_access(&mut plan, shell_variables);
    let policy = SecretPolicy::from_plan(&plan);
    let (environment, secrets) = split(shell_variables);
    let all_variables: Variables = environment.public.into_iter().chain(secrets).collect();
    let mut variables = filter_secrets(&all_variables, |name| policy.is_passed_to_agent(name, agent));

    let directory = tempfile::tempdir().cannot("create a temporary home for the agent")?;
    let mut credentials = Credentials::default();
    if plan.confine {
        let agent_home = directory.path().join("home");
        let logins = directory.path().join("logins");
        let backups = home.folder().join(agent::LOGIN_BACKUP_DIRECTORY);
        if let Some(lent_home) = LentHome::at(&agent_home, &logins, &backups, agent.kind, &all_variables)? {
            variables.extend(lent_home.variables);
            credentials.login = Some(lent_home.login);
        }
    }
    let agent = agent.clone();
    let inspection = async { tokio::task::spawn_blocking(move || agent::inspect(&agent, &variables)).await };
    let (result, _) = process::event_loop()?.block_on(serve_credentials(credentials, inspection));
    result.cannot("inspect the agent")?
}
