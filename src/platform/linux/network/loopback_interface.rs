//! Configures the loopback interface of a new network namespace, through rtnetlink(7).

use std::io;
use std::net::IpAddr;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

/// The kernel gives the loopback interface this index in every namespace.
const LOOPBACK_INDEX: u32 = 1;
const HEADER_LENGTH: usize = 16;
const RTM_NEWLINK: u16 = 16;
const RTM_NEWADDR: u16 = 20;
const NLM_F_REQUEST_AND_ACK: u16 = 0x005;
const NLM_F_CREATE_OR_REPLACE: u16 = 0x500;
const IFF_UP: u32 = 1;
const IFA_LOCAL: u16 = 2;
const IFA_F_NODAD: u8 = 2;

pub fn enable_loopback() -> io::Result<()> {
    // struct ifinfomsg: family and type, index, flags, and the mask of the flags to change.
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes);
    send_request(RTM_NEWLINK, 0, link.as_flattened())
}

pub fn add_loopback_address(address: IpAddr) -> io::Result<()> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (AddressFamily::INET, address.octets().to_vec()),
        IpAddr::V6(address) => (AddressFamily::INET6, address.octets().to_vec()),
    };
    let octet_count = octets.len() as u8;
    // struct ifaddrmsg: family, prefix length, flags, scope and index. One attribute follows.
    let mut payload = vec![family.as_raw() as u8, octet_count * 8, IFA_F_NODAD, 0];
    payload.extend(LOOPBACK_INDEX.to_ne_bytes());
    payload.extend(u16::from(4 + octet_count).to_ne_bytes());
    payload.extend(IFA_LOCAL.to_ne_bytes());
    payload.extend(octets);
    send_request(RTM_NEWADDR, NLM_F_CREATE_OR_REPLACE, &payload)
}

fn send_request(message_type: u16, flags: u16, payload: &[u8]) -> io::Result<()> {
    let mut message = ((HEADER_LENGTH + payload.len()) as u32).to_ne_bytes().to_vec();
    message.extend(message_type.to_ne_bytes());
    message.extend((NLM_F_REQUEST_AND_ACK | flags).to_ne_bytes());
    message.resize(HEADER_LENGTH, 0);
    message.extend(payload);
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    // The acknowledgement is a header and then a negated errno.
    let mut reply = [0; HEADER_LENGTH + 4];
    rustix::net::recv(&socket, &mut reply, RecvFlags::empty())?;
    let [.., first, second, third, fourth] = reply;
    match i32::from_ne_bytes([first, second, third, fourth]) {
        0 => Ok(()),
        negated_errno => Err(io::Error::from_raw_os_error(-negated_errno)),
    }
}
