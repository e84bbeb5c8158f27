//! Network isolation: a namespace with a bridge to the host, or Landlock's TCP rules where namespaces are forbidden.

mod bridge;
mod connector;
mod descriptor_channel;
mod endpoint;
mod listening_ports;
mod local_address;
mod loopback_interface;
mod namespace;
mod port_range;
mod port_rules;
mod proxy;
mod proxy_request;
mod refused_ports;
mod upstream;

pub use bridge::{Bridge, Route};
pub use endpoint::{Endpoint, ServerUrl};
pub use listening_ports::list_listening_ports;
pub use namespace::{NamespaceLayout, create_network_namespace, enter_network_namespace};
pub use port_range::{PORTS_PER_JOB, PortRangeReservation};
pub use port_rules::{PortRules, supports_port_rules};
pub use proxy::ProxySettings;
pub use upstream::{BypassList, UpstreamProxy};
