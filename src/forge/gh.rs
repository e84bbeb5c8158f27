//! The one way to run `gh api`: no prompt, a time limit, and an error that says what to do.

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, Output};
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Context, Error};
use crate::{process, text};

const LIMIT: Duration = Duration::from_mins(2);
/// What GitHub asks of a client that meets a limit which names no reset.
const BACK_OFF: Duration = Duration::from_mins(1);
const MOST_JSON: u64 = 256 << 20;
const MOST_LOG: u64 = 1 << 20;
/// A newer `gh` prints no coloured log without it, and an older one does not know it.
const ESCAPES: &str = "--allow-escape-sequences";

pub type Answer<T> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    pub error: Error,
    pub why: Why,
}

#[derive(Debug, PartialEq)]
pub enum Why {
    /// It may pass by itself, though not before this time.
    Passing(Option<Timestamp>),
    /// There is no such thing, or this login may not see it.
    Unseen,
    Lasting,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, why: Why::Lasting }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

/// For what only some plans, servers and logins have.
pub fn if_seen<T: Default>(answer: Answer<T>) -> Answer<T> {
    answer.or_else(|refusal| if refusal.why == Why::Unseen { Ok(T::default()) } else { Err(refusal) })
}

#[derive(PartialEq)]
pub struct Gh {
    pub host: String,
    /// The owner's whole environment, in which `gh` finds its login.
    pub variables: BTreeMap<String, String>,
}

impl Gh {
    /// The entries of every page, which are under `key` if a page is an object. Depending on its version, `gh` prints
    /// one array, or one for each page.
    pub fn list<T: DeserializeOwned>(&self, path: &str, key: &str, query: &[String]) -> Answer<Vec<T>> {
        let fields = query.iter().map(String::as_str).chain(["per_page=100"]).flat_map(|field| ["--raw-field", field]);
        let arguments: Vec<&str> = ["--method", "GET", "--paginate", path].into_iter().chain(fields).collect();
        let (output, mut entries) = (self.api(&arguments, &Value::Null, MOST_JSON)?, Vec::new());
        for page in serde_json::Deserializer::from_slice(&output).into_iter::<Value>() {
            let page = page.and_then(|page| Vec::<T>::deserialize(page.get(key).unwrap_or(&page)));
            entries.extend(page.cannot("read GitHub's answer")?);
        }
        Ok(entries)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        Ok(serde_json::from_slice(&self.api(&[path], &Value::Null, MOST_JSON)?).cannot("read GitHub's answer")?)
    }

    pub fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: &Value) -> Answer<T> {
        let output = self.api(&["--method", method, "--input", "-", path], body, MOST_JSON)?;
        Ok(serde_json::from_slice(&output).cannot("read GitHub's answer")?)
    }

    /// The last megabyte.
    pub fn log(&self, path: &str) -> Answer<String> {
        let log = match self.api(&[path], &Value::Null, MOST_LOG) {
            Err(refusal) if refusal.error.message.contains(ESCAPES) => {
                self.api(&[ESCAPES, path], &Value::Null, MOST_LOG)
            }
            log => log,
        };
        Ok(text::without_escapes(&log?))
    }

    fn api(&self, arguments: &[&str], body: &Value, most: u64) -> Answer<Vec<u8>> {
        match self.run(arguments, body, most) {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(self.refusal(&output)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(Error::failed("gh is not installed").hint("Install it from https://cli.github.com.").into())
            }
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => Err(Refusal {
                error: Error::failed(format!("{} did not answer within {}", self.host, text::duration(LIMIT))),
                why: Why::Passing(None),
            }),
            Err(cause) => Ok(Err(cause).cannot("run gh")?),
        }
    }

    /// Keeps the last `most` bytes of its output.
    fn run(&self, arguments: &[&str], body: &Value, most: u64) -> io::Result<Output> {
        let mut command = Command::new("gh");
        command.args(["api", "--hostname", &self.host]).args(arguments).env_clear().envs(&self.variables);
        command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1")]);
        // These would put colour or a trace into what is read back.
        command.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE").env_remove("GH_DEBUG").env_remove("DEBUG");
        process::output_within(command, body.to_string().as_bytes(), LIMIT, most)
    }

    fn refusal(&self, output: &Output) -> Refusal {
        let (host, said) = (&self.host, text::one_line(&String::from_utf8_lossy(&output.stderr), 500));
        // 4 is `gh`'s exit code for having no login at all.
        if output.status.code() == Some(4) || said.contains("HTTP 401") {
            let error = Error::failed(format!("the login to {host} is missing or has expired ({said})"));
            return error.hint(format!("Log in: gh auth login --hostname {host}")).into();
        }
        if said.contains("HTTP 429") || said.to_lowercase().contains("rate limit") {
            let error = Error::failed(format!("the rate limit of {host} is used up ({said})"))
                .hint(format!("Wait for it to reset. To see when: gh api --hostname {host} rate_limit"));
            return Refusal { error, why: Why::Passing(self.reset().or(Timestamp::now().checked_add(BACK_OFF).ok())) };
        }
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let details = answer.get("errors").map(|errors| format!(" {}", text::one_line(&errors.to_string(), 500)));
        let why = match said.split_once("HTTP ").and_then(|(_, rest)| rest.get(..3)) {
            Some("403" | "404") => Why::Unseen,
            Some(status) if status.starts_with('4') => Why::Lasting,
            // GraphQL's own errors come with the status 200.
            None if details.is_some() => Why::Unseen,
            _ => Why::Passing(None),
        };
        Refusal { error: Error::failed(format!("{said}{}", details.unwrap_or_default())), why }
    }

    /// When the hourly limit is back, if that is the one which is used up. Asking does not count against it.
    fn reset(&self) -> Option<Timestamp> {
        let limits: Value =
            serde_json::from_slice(&self.run(&["rate_limit"], &Value::Null, MOST_JSON).ok()?.stdout).ok()?;
        let core = Some(&limits["resources"]["core"]).filter(|core| core["remaining"] == 0)?;
        Timestamp::from_second(core["reset"].as_i64()?).ok()
    }
}
