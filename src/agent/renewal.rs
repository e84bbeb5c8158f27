//! The content of a CLI's login file: what jobs get of it, and what may go back to the owner.

use serde_json::{Map, Value};

const DAY_MILLISECONDS: i64 = 24 * 60 * 60 * 1000;

/// What renewing changes in a CLI's login file.
pub(super) struct Renewal {
    /// Nothing else in the file goes back to the owner: it also holds API keys, and logins to MCP servers.
    pub keys: &'static [&'static str],
    /// Points to what names the account, where the file does.
    pub account: Option<&'static str>,
    /// Points to the refresh token.
    pub refresh_token: &'static str,
    /// A Unix time in milliseconds that is greater for a later login. `None` for one that cannot be renewed.
    pub rank: fn(&Value) -> Option<i64>,
    /// How far in the future the rank of a login that the vendor has just issued can be.
    pub max_days_ahead: i64,
    /// The directory that the CLI creates beside the file while it renews.
    pub lock_name: Option<&'static str>,
}

impl Renewal {
    /// Returns the login `owners` with the tokens of `new`, or `None` if those are no later login of the same account.
    pub fn merge(&self, owners: &[u8], new: &[u8]) -> Option<Vec<u8>> {
        let mut login: Value = serde_json::from_slice(owners).ok()?;
        let renewed: Value = serde_json::from_slice(new).ok()?;
        let new_rank = (self.rank)(&renewed)?;
        let is_same_account = self.account.is_none_or(|name| login.pointer(name) == renewed.pointer(name));
        let is_later = self.is_blank(owners) || new_rank > (self.rank)(&login)?;
        let is_plausible = new_rank < jiff::Timestamp::now().as_millisecond() + self.max_days_ahead * DAY_MILLISECONDS;
        if !is_same_account || !is_later || !is_plausible || self.is_blank(new) {
            return None;
        }
        self.keys.iter().for_each(|key| login[key] = renewed[key].clone());
        Some(login.to_string().into_bytes())
    }

    /// Returns whether the CLI has emptied the tokens, as it does when the vendor refuses a renewal.
    pub fn is_blank(&self, content: &[u8]) -> bool {
        self.get_refresh_token(content).is_some_and(|token| token.is_empty())
    }

    pub fn get_refresh_token(&self, content: &[u8]) -> Option<String> {
        let login: Value = serde_json::from_slice(content).ok()?;
        Some(login.pointer(self.refresh_token)?.as_str()?.to_owned())
    }

    /// Returns `owners` without the logins to other services, whose renewal by a job would log the owner out.
    /// Returns `None` if it is no JSON object, as while it is being written.
    pub fn remove_other_logins(&self, owners: &[u8]) -> Option<Vec<u8>> {
        let mut login: Map<String, Value> = serde_json::from_slice(owners).ok()?;
        let is_other_login = |key: &str| key.starts_with("mcp") || key.to_ascii_lowercase().ends_with("oauth");
        login.retain(|key, _| self.keys.contains(&key.as_str()) || !is_other_login(key));
        Some(Value::Object(login).to_string().into_bytes())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Renewal;
    use crate::agent::{claude, codex};

    fn merge_values(renewal: &Renewal, owners: Value, new: Value) -> Option<Value> {
        serde_json::from_slice(&renewal.merge(owners.to_string().as_bytes(), new.to_string().as_bytes())?).ok()
    }

    #[test]
    fn promise_5_nothing_but_a_renewal_goes_back_to_the_owner() {
        let login = |at, server| json!({"claudeAiOauth": {"refreshToken": "r", "expiresAt": at}, "mcpOAuth": server});
        let back = |new| merge_values(&claude::CLI.layout.renewal, login(1_i64, "own"), new);
        assert_eq!(back(login(2, "planted")), Some(login(2, "own")));
        assert_eq!(back(login(9_999_999_999_999, "own")), None);

        let login = |year, account, key| json!({"last_refresh": format!("{year}-01-01T00:00:00Z"), "tokens": {"account_id": account}, "OPENAI_API_KEY": key});
        let back = |new| merge_values(&codex::CLI.layout.renewal, login(2020, "own", "own"), new);
        assert_eq!(back(login(2021, "own", "planted")), Some(login(2021, "own", "own")));
        assert_eq!(back(login(2021, "another", "own")), None);
        assert_eq!(back(login(2999, "own", "own")), None);
    }
}
