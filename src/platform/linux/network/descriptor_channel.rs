//! Passes file descriptors between a job's network namespace and its bridge, one for each message.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DescriptorKind {
    UserNamespace,
    NetworkNamespace,
    Listener,
    ResetMonitor,
}

const KINDS: [DescriptorKind; 4] = [
    DescriptorKind::UserNamespace,
    DescriptorKind::NetworkNamespace,
    DescriptorKind::Listener,
    DescriptorKind::ResetMonitor,
];

pub fn send_descriptor(channel: &UnixStream, kind: DescriptorKind, descriptor: impl AsFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    let payload = [kind as u8];
    rustix::io::retry_on_intr(|| {
        rustix::net::sendmsg(channel, &[IoSlice::new(&payload)], &mut ancillary, SendFlags::NOSIGNAL)
    })?;
    Ok(())
}

/// Returns all that the peer sends until it shuts down its side of `channel`.
pub fn receive_descriptors(channel: &UnixStream) -> io::Result<Vec<(DescriptorKind, OwnedFd)>> {
    let mut descriptors = Vec::new();
    loop {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let mut payload = [0];
        let message = rustix::io::retry_on_intr(|| {
            rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut payload)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
        })?;
        if message.bytes == 0 {
            return Ok(descriptors);
        }
        let descriptor = match ancillary.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(mut rights)) => rights.next(),
            _ => None,
        };
        let kind = KINDS.into_iter().find(|kind| *kind as u8 == payload[0]);
        descriptors.push(kind.zip(descriptor).ok_or_else(|| io::Error::other("a message has no file descriptor"))?);
    }
}
