//! Where a request came from, for the limits on sign-ups.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

/// One subscriber usually has a whole network of this size.
const IPV6_CLIENT_PREFIX: u8 = 64;

/// The peer's address, and the earlier hops that the request claims in `X-Forwarded-For`.
pub struct ClientAddress {
    peer: IpAddr,
    forwarded_for: Vec<Option<IpAddr>>,
}

impl ClientAddress {
    /// Takes the values of the `X-Forwarded-For` headers, in order.
    pub fn new<'a>(peer: IpAddr, headers: impl Iterator<Item = &'a [u8]>) -> Self {
        let hops = headers.flat_map(|value| value.split(|&byte| byte == b','));
        Self {
            peer: peer.to_canonical(),
            forwarded_for: hops.map(parse_hop).collect(),
        }
    }

    /// The nearest hop that is not a trusted proxy. Anything before it could be made up.
    pub fn network(&self, trusted_proxies: &[IpNet]) -> String {
        let mut client = self.peer;
        for hop in self.forwarded_for.iter().rev() {
            match hop {
                Some(hop) if trusted_proxies.iter().any(|net| net.contains(&client)) => {
                    client = *hop
                }
                _ => break,
            }
        }
        match IpNet::new(client, IPV6_CLIENT_PREFIX) {
            Ok(network) => network.trunc().to_string(),
            Err(_) => client.to_string(),
        }
    }
}

/// Some proxies add the port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    let with_port = || hop.parse().ok().map(|address: SocketAddr| address.ip());
    hop.parse()
        .ok()
        .or_else(with_port)
        .map(|ip| ip.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::ClientAddress;

    #[test]
    fn only_trusted_proxies_are_believed() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        for (peer, header, client) in [
            ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
            ("10.0.0.1", "203.0.113.9, 198.51.100.7", "198.51.100.7"),
            (
                "::ffff:10.0.0.1",
                "198.51.100.7:4711, 10.0.0.2",
                "198.51.100.7",
            ),
            ("10.0.0.1", "198.51.100.7, nonsense", "10.0.0.1"),
            ("10.0.0.1", "2001:db8:1:2:3:4:5:6", "2001:db8:1:2::/64"),
        ] {
            let address =
                ClientAddress::new(peer.parse().unwrap(), [header.as_bytes()].into_iter());
            assert_eq!(address.network(&trusted), client);
        }
    }
}
