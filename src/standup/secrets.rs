//! Reports which secret variables jobs get, and when a withheld one may be why a job failed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Page, Tone};
use crate::engine::{Plan, SecretPolicy};
use crate::text;

static AUTHENTICATION_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?i-u)\b(E401|ENEEDAUTH|401 unauthorized|authentication (failed|required)|(no|missing|locate) credentials)\b",
    )
});

/// Adds the secrets that `takim.toml` passes, for the owner's consent.
pub(super) fn add_configured_secrets(plan: &Plan, page: &mut Page) {
    for name in &plan.sandbox.secrets {
        page.field("secret", format!("{name}, for every job"));
    }
    let configured = plan.secret_access.iter().flat_map(|access| &access.agents);
    for (agent_name, names) in configured.filter(|(agent_name, _)| plan.agents.contains_key(*agent_name)) {
        page.field("secret", format!("{}, for {agent_name}", names.join(" ")));
    }
}

/// Adds a section that lists what is passed to which job, and what is withheld.
pub(super) fn add_secrets_section(plan: &Plan, page: &mut Page) {
    let Some(access) = &plan.secret_access else { return };
    if access.present.is_empty() && plan.sandbox.secrets.is_empty() {
        return;
    }
    let policy = SecretPolicy::from_plan(plan);
    let passable = || access.present.iter().filter(|name| !access.forge_tokens.contains(name)).map(String::as_str);
    page.heading("Secret variables");
    let mut add_names = |label: &str, names: Vec<&str>, suffix: &str| {
        if !names.is_empty() {
            page.field(label, format!("{}{suffix}", names.join(" ")));
        }
    };
    let shared: Vec<&str> = passable().filter(|name| policy.is_shared(name)).collect();
    let is_any_shared = !shared.is_empty();
    add_names("every job", shared, "");
    let mut withheld = Vec::new();
    for name in passable().filter(|name| !policy.is_shared(name)) {
        let recipients = plan.agents.values().filter(|agent| policy.is_passed_to_agent(name, agent));
        // `claude:opus` is `claude` with another model.
        let recipients: BTreeSet<&str> = recipients.filter_map(|agent| agent.name.split(':').next()).collect();
        if recipients.is_empty() {
            withheld.push(name);
        } else {
            add_names("only", Vec::from_iter(recipients), &format!(": {name}"));
        }
    }
    withheld.extend(access.forge_tokens.iter().map(String::as_str));
    add_names("withheld", withheld, "");

    for name in &plan.sandbox.secrets {
        if access.forge_tokens.contains(name) {
            page.line(Tone::Warning, describe_forge_token(name));
        } else if !access.present.contains(name) {
            page.line(Tone::Warning, format!("`[sandbox] secrets` names {name}, which is no secret in this shell."));
        }
    }
    if is_any_shared && plan.places.named().next().is_some() {
        page.line(Tone::Plain, "No value is sent over ssh or to Slurm. A job on a host gets that host's own values.");
    }
    let hardware_commands = plan.hardware.iter().flat_map(|hardware| hardware.build.iter().chain([&hardware.command]));
    let commands = plan.setup.iter().chain(&plan.checks).chain(&plan.docs_checks).chain(hardware_commands);
    let commands = commands.map(String::as_str).collect::<Vec<_>>().join("\n");
    if let Some(advice) = explain_withheld_secrets(&commands, plan, &[]) {
        page.line(Tone::Warning, advice);
    }
}

/// Returns how to pass the withheld secrets that `log` names, or all of them if it reports a failed authentication.
/// `run_secrets` are the names in the shell that started the run, which need not be the one that planned it.
pub fn explain_withheld_secrets(log: &str, plan: &Plan, run_secrets: &[String]) -> Option<String> {
    let access = plan.secret_access.as_ref()?;
    let policy = SecretPolicy::from_plan(plan);
    let is_withheld = |name: &&String| !policy.is_shared(name) || access.forge_tokens.contains(name);
    let withheld: BTreeSet<&String> = access.present.iter().chain(run_secrets).filter(is_withheld).collect();
    // `[$NAME]` stands for a redacted value, so the job had it.
    let words: BTreeSet<&str> = log
        .split(|character: char| !character.is_ascii_alphanumeric() && !"_[$".contains(character))
        .filter(|word| !word.starts_with("[$"))
        .flat_map(|word| word.split(['[', '$']))
        .collect();
    let mentioned = withheld.iter().map(|name| name.as_str()).filter(|name| words.contains(name));
    let is_forge_token = |name: &&str| access.forge_tokens.iter().any(|token_name| token_name == name);
    let (forge_tokens, names): (Vec<&str>, Vec<&str>) = mentioned.partition(is_forge_token);
    let format_setting = |added: &[&str]| {
        let all_names = plan.sandbox.secrets.iter().map(String::as_str).chain(added.iter().copied());
        let quoted: Vec<String> = all_names.map(|name| format!("\"{name}\"")).collect();
        format!("put `secrets = [{}]` under [sandbox] in takim.toml and plan again.", quoted.join(", "))
    };
    if !names.is_empty() {
        return Some(format!("Withheld from jobs: {}. To pass that, {}", names.join(", "), format_setting(&names)));
    }
    if let Some(name) = forge_tokens.first() {
        return Some(describe_forge_token(name));
    }
    let is_agent_key = |name: &&str| plan.agents.values().any(|agent| policy.is_passed_to_agent(name, agent));
    let candidates = withheld.iter().map(|name| name.as_str());
    let candidates: Vec<&str> = candidates.filter(|name| !is_forge_token(name) && !is_agent_key(name)).collect();
    let first_candidate = candidates.first().filter(|_| AUTHENTICATION_FAILURE.is_match(log))?;
    let setting = format_setting(&[first_candidate]);
    Some(format!("Withheld from jobs: {}. To pass {first_candidate}, {setting}", candidates.join(", ")))
}

fn describe_forge_token(name: &str) -> String {
    format!("{name} is a forge's token, which no job gets. To install packages, name another, such as NPM_TOKEN.")
}
