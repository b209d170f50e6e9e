//! Which addresses a server may point the host at. No I/O.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The kind of network that an address is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Network {
    Public,
    /// Any that the internet does not route, but for the two below.
    Private,
    Loopback,
    /// Where clouds serve a machine's own credentials.
    LinkLocal,
}

impl Network {
    pub(super) fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            // Connecting to 0.0.0.0 reaches this machine.
            [0 | 127, ..] => Self::Loopback,
            [169, 254, ..] => Self::LinkLocal,
            _ if address.is_private() => Self::Private,
            // Carriers' NAT, protocol assignments, benchmarking, and multicast and reserved.
            [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => {
                Self::Private
            }
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let inner = |high: u16, low: u16| {
            Self::of_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        };
        match address.segments() {
            // IPv4 inside IPv6: compatible or mapped, NAT64, and 6to4. The first covers `::1` too.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => inner(high, low),
            [0x2000..0x4000, ..] => Self::Public,
            _ if address.is_unicast_link_local() => Self::LinkLocal,
            _ => Self::Private,
        }
    }

    /// Whether a server on this network may name an address on `target`.
    pub(super) fn may_name(self, target: Self) -> bool {
        target == Self::Public
            || target == self
            || (self, target) == (Self::Loopback, Self::Private)
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Private => "private",
            Self::Loopback => "loopback",
            Self::LinkLocal => "link-local",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Network::{self, LinkLocal, Loopback, Private, Public};

    #[test]
    fn an_address_is_placed_however_it_is_written() {
        for (network, addresses) in [
            (Public, "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::101:101"),
            (Private, "10.0.0.1 172.16.0.1 192.168.1.1 100.100.100.200 198.18.0.1 224.0.0.1"),
            (Private, "255.255.255.255 fd00:ec2::254 fec0::1 ff02::1 ::ffff:10.0.0.1 2002:a00:1::"),
            (Loopback, "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1"),
            (LinkLocal, "169.254.169.254 fe80::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Network::of(address.parse().unwrap()), network, "{address}");
            }
        }
    }

    #[test]
    fn a_server_may_name_only_what_is_as_far_out_as_itself() {
        let named_by = |server: Network| {
            [Public, Private, Loopback, LinkLocal].map(|target| server.may_name(target))
        };
        assert_eq!(named_by(Public), [true, false, false, false]);
        assert_eq!(named_by(Private), [true, true, false, false]);
        assert_eq!(named_by(Loopback), [true, true, true, false]);
    }
}
