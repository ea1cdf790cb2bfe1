"""The addresses that someone else's file may make barkid connect to."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")


class Failure(Exception):
    """Why a photo cannot be had."""


def checked_addresses(host: str, port: int, allow_private: bool) -> list[str]:
    """Connect to these and not to the name, which may resolve to another address the next time."""
    found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for address in map(_unwrapped, found):
        if address.is_link_local or address.is_multicast or address.is_unspecified:
            raise Failure(f"{host} is at {address}, which barkid never fetches from")
        is_public = address.is_global and not address.is_reserved and not getattr(address, "is_site_local", 0)
        if not is_public and not allow_private:
            raise Failure(f"{host} is at the private address {address}, which needs --allow-private")
    return list(dict.fromkeys(found))


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    """The IPv4 address inside an IPv6 address that only stands for one."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
