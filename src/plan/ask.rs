//! `plan --ask`: the question that has a read-only agent split a request, and the plan from its answer.

use serde::de::IgnoredAny;
use toml::Spanned;

use super::agentchef::independent;
use super::source::{Object, Source};
use super::tasks::{Draft, DraftTask};
use super::values::Filled;
use super::words::{Outline, Words};
use super::{Config, Project, roles};
use crate::engine::{Agent, Limits, Plan, Role};
use crate::error::{Error, Result};

const SCHEMA: &str = include_str!("../../assets/plan.schema.json");

/// How many opening braces of an answer are tried as the start of its plan.
const MAX_TRIES: usize = 200;

#[derive(Debug, Clone)]
pub struct Question {
    pub agent: Agent,
    pub role: Role,
    pub prompt: String,
    /// The answer's JSON Schema.
    pub schema: &'static str,
    pub confine: bool,
    pub limits: Limits,
}

pub fn question(request: &str, config: &Config, project: &Project) -> Result<Question> {
    if request.trim().is_empty() {
        return Err(Error::input("the request is empty").hint(r#"Say what you want: takim plan --ask "REQUEST""#));
    }
    let role = roles::resolve(roles::PLANNER, config, &project.checkout)?;
    let agent = match &role.agent {
        Some(name) => config.agents.installed(name)?,
        None => config.agents.default()?,
    };
    // A missing reviewer would refuse the plan after the agent's turn was paid for.
    super::assemble(String::new(), Vec::new(), Vec::new(), &["verifier"], config, project)?;
    let roles = roles::of_tasks().join(", ");
    let prompt = format!(
        r#"Split the request below into one to four tasks for this repository.

- The tasks start together from `{base}`, and none sees another's work. If one part needs another, they are one task.
- `id` is made of letters, digits and hyphens: TASK-1, TASK-2.
- `role` is one of: {roles}. A researcher only reads and reports. All the others change files; when in doubt, take implementer.
- `scope` lists the folders, files or globs that the task may change, from the repository's root. A change to any other file voids the task, so include the tests, documentation, manifests and lock files that it will need. No path may be within two tasks' scopes. For a researcher, `scope` says where to look.

Answer with one JSON object of this shape and no other keys:

{{
  "title": "the whole request in a few words",
  "tasks": [
    {{
      "id": "TASK-1",
      "role": "implementer",
      "scope": ["src/parser/", "tests/parser.rs"],
      "goal": "the change to make, or the question to answer",
      "evidence": "the files, lines and behaviour that you saw",
      "boundaries": "what must stay as it is",
      "done_when": "an outcome that can be checked"
    }}
  ]
}}

The request, in the owner's words:

{request}"#,
        base = project.base,
    );
    Ok(Question { agent, role, prompt, schema: SCHEMA, confine: config.confine, limits: config.limits.clone() })
}

/// An error of `Kind::Input` is a fault in the answer, and can be sent back to the agent. Only the keys of the schema
/// are read, so an answer cannot add a command, choose an agent or name a file to read.
pub fn from_answer(answer: &str, request: &str, config: &Config, project: &Project) -> Result<Plan> {
    let source = Source::new("the planner's answer", answer.as_bytes())?;
    let plan = find_plan(&source)?;
    let mut tasks = Vec::new();
    for task in independent(&plan, "tasks", &source)? {
        let said = |key| -> Result<_> {
            let text = source.field::<String>(task.get_ref(), key)?;
            Ok(text.map(|text| text.get_ref().trim().to_owned()).filter(|text| !text.is_empty()))
        };
        let outline = Outline {
            goal: source.required::<Filled>(&task, "goal")?.into_inner().0,
            evidence: said("evidence")?,
            boundaries: said("boundaries")?,
            done_when: said("done_when")?,
            request: Some(request.to_owned()),
        };
        tasks.push(DraftTask {
            id: source.required(&task, "id")?,
            role: source.field(task.get_ref(), "role")?,
            agent: None,
            scope: source.list(&task, "scope")?,
            words: Words::Outline(outline),
        });
    }
    let title = source.field::<String>(plan.get_ref(), "title")?.map(Spanned::into_inner);
    super::team(Draft { title, tasks, ..Draft::default() }, &source, config, project)
}

/// The last JSON object with `tasks`, since an agent may quote the shape before it answers.
fn find_plan(source: &Source) -> Result<Spanned<Object<'_>>> {
    let mut found = Err(Error::input("the planner's answer holds no JSON object with `tasks`"));
    let mut rest = source.text.as_str();
    for _ in 0..MAX_TRIES {
        let Some(start) = rest.find('{') else { break };
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let mut length = 1;
        match values.next() {
            Some(Ok(_)) => {
                length = values.byte_offset();
                let object: Spanned<Object> = source.json(&rest[..length])?;
                if object.get_ref().contains_key("tasks") {
                    found = Ok(object);
                }
            }
            Some(Err(error))
                if [r#""title""#, r#""tasks""#].iter().any(|key| rest[1..].trim_start().starts_with(key)) =>
            {
                found = Err(source.json_error(rest, &error));
            }
            _ => {}
        }
        rest = &rest[length..];
    }
    found.map_err(|error| error.hint("Answer with one valid JSON object that has `title` and `tasks`."))
}
