//! The standard proxy variables: reading the owner's, and pointing a job's tools at the bridge instead.

use std::net::SocketAddr;

use crate::job::Variables;
use crate::platform::network::{ServerUrl, UpstreamProxy};

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
/// The job's own loopback. `[::1]` is left out because httpx cannot parse it.
const DIRECT_HOSTS: &str = "localhost,127.0.0.1,::1,0.0.0.0,.localhost,127.0.0.0/8";
const JAVA_DIRECT_HOSTS: &str = "localhost|*.localhost|127.*|[::1]|0.0.0.0";

pub fn is_standard_proxy_variable(name: &str) -> bool {
    PROXY_VARIABLES.iter().any(|standard_name| name.eq_ignore_ascii_case(standard_name))
}

/// Returns the value of `lowercase_name`, or else of its uppercase form.
pub fn get_variable<'a>(variables: &'a Variables, lowercase_name: &str) -> Option<&'a str> {
    let values = [variables.get(lowercase_name), variables.get(&lowercase_name.to_uppercase())];
    values.into_iter().flatten().map(String::as_str).find(|value| !value.is_empty())
}

/// Returns the proxy that the owner has for `lowercase_name`, such as `https_proxy`.
pub fn get_owner_proxy(variables: &Variables, lowercase_name: &str) -> Option<ServerUrl> {
    ServerUrl::parse(get_variable(variables, lowercase_name).or_else(|| get_variable(variables, "all_proxy"))?)
}

/// Returns the variables that send a job's outbound traffic to `proxy_address`.
///
/// An owner's proxy that is reached by TLS keeps its variables, because the bridge only relays to it.
pub fn build_proxy_variables(variables: &Variables, proxy_address: SocketAddr) -> Variables {
    let mut overrides = Variables::new();
    let mut set_both_cases = |name: &str, value: &str| {
        overrides.insert(name.to_owned(), value.to_owned());
        overrides.insert(name.to_uppercase(), value.to_owned());
    };
    for name in PROXY_VARIABLES {
        let is_needed = name != "all_proxy" || get_variable(variables, name).is_some();
        let is_chained = get_owner_proxy(variables, name).is_none_or(|url| UpstreamProxy::from_url(url).is_some());
        if is_needed && is_chained {
            set_both_cases(name, &format!("http://{proxy_address}"));
        }
    }
    // The bridge applies the owner's own list.
    set_both_cases("no_proxy", DIRECT_HOSTS);
    // Node's `fetch` and `http` ignore the variables without this.
    overrides.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    let host = proxy_address.ip();
    let port = proxy_address.port();
    let java_options = format!(
        "-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port} \
         -Dhttp.nonProxyHosts={JAVA_DIRECT_HOSTS}"
    );
    // Maven 3.9 and 4 ignore Java's proxy properties without these.
    let maven_options = "-Daether.connector.http.useSystemProperties=true \
                         -Daether.transport.apache.useSystemProperties=true";
    for (name, options) in [("JAVA_TOOL_OPTIONS", java_options.as_str()), ("MAVEN_OPTS", maven_options)] {
        // The owner's options come last, and so take precedence.
        let owner_options = variables.get(name).map_or("", String::as_str);
        overrides.insert(name.into(), format!("{options} {owner_options}").trim_end().to_owned());
    }
    overrides
}
