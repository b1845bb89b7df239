"""A client's TLS and its token."""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import grpc

from tensorhold._errors import Error, InvalidArgumentError

Metadata: TypeAlias = tuple[tuple[str, str]] | None
_Path: TypeAlias = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Tls:
    """How to use TLS. The files are in PEM format."""

    ca: _Path = None
    """The authorities that may have signed the server's certificate. By default, gRPC's."""
    client_cert: _Path = None
    """The client's own certificate, for a server that asks for one."""
    client_key: _Path = None
    """Its private key, unencrypted."""
    server_name: str | None = None
    """The name that the server's certificate must have. By default, the host in its address."""


def _read_files(tls: Tls) -> tuple[bytes | None, ...]:
    """Returns them in gRPC's order. It would only log a mistake, and then fail to connect."""
    if (tls.client_cert is None) != (tls.client_key is None):
        raise InvalidArgumentError("a certificate and its key go together, and only one was given")
    paths = (tls.ca, tls.client_key, tls.client_cert)
    if any("-----BEGIN" in str(path) for path in paths):
        raise InvalidArgumentError("Tls takes the paths of files, and not their content")
    try:
        content = tuple(None if path is None else Path(path).read_bytes() for path in paths)
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {error.filename!r}: {error.strerror}") from None

    checker = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    complaint = f"{str(tls.ca)!r} has no certificate in PEM format"
    try:
        if tls.ca is not None:
            checker.load_verify_locations(tls.ca)
        complaint = (
            f"{str(tls.client_key)!r} is not the unencrypted key of {str(tls.client_cert)!r}"
        )
        if tls.client_cert is not None:
            checker.load_cert_chain(tls.client_cert, tls.client_key, password="")
    except ssl.SSLError:
        raise InvalidArgumentError(complaint) from None
    return content


@dataclass(frozen=True)
class Credentials:
    """What a client proves itself with. Its `repr` shows none of it."""

    metadata: Metadata = field(repr=False)
    _files: tuple[bytes | None, ...] | None = field(repr=False)
    _server_name: str | None

    @staticmethod
    def load(token: str | None, tls: bool | Tls) -> "Credentials":
        """Checks those arguments of `connect`, and reads their files."""
        if token is not None and not (
            isinstance(token, str) and re.fullmatch(r"[!-~]{1,4096}", token)
        ):
            raise InvalidArgumentError(
                "a token is a str of up to 4096 characters of ASCII, with no spaces or line ends"
            )
        metadata = None if token is None else (("authorization", f"Bearer {token}"),)
        if tls is False:
            return Credentials(metadata, None, None)
        if not isinstance(tls := Tls() if tls is True else tls, Tls):
            raise InvalidArgumentError("tls must be True, False, or such as Tls(ca='ca.pem')")
        return Credentials(metadata, _read_files(tls), tls.server_name)

    @property
    def uses_tls(self) -> bool:
        """Says whether connections are encrypted."""
        return self._files is not None

    @property
    def authorization(self) -> str:
        """The value of `metadata`, or nothing."""
        return self.metadata[0][1] if self.metadata else ""

    def open_channel(self, address: str, options: Sequence[tuple[str, int | str]]) -> grpc.Channel:
        """Opens a channel, whose calls must still be given `metadata`."""
        if self._files is None:
            return grpc.insecure_channel(address, options)
        if name := self._server_name or ("localhost" if address.startswith("unix:") else None):
            options = [*options, ("grpc.ssl_target_name_override", name)]
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(*self._files), options)

    def hint(self, error: Error) -> str:
        """Says what a failure to connect may mean, since gRPC says only that the socket closed."""
        if not re.search("Socket closed|reset by peer|Broken pipe", str(error)):
            return ""
        if self._files is None:
            return "; the server may want TLS, or have too many connections"
        return "; the server may want a client certificate that it trusts, or may not use TLS"
