"""Where a broker is, and how to log in to it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Broker:
    host: str = "localhost"
    port: int = 1883
    tls: ssl.SSLContext | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def from_url(
        cls,
        url: str,
        *,
        username: str | None = None,
        password: str | None = None,
        ca_file: Path | None = None,
        cert_file: Path | None = None,
        key_file: Path | None = None,
        cleartext_password: bool = False,
    ) -> Self:
        """Read ``mqtt[s]://[USER@]HOST[:PORT]``. No error quotes it, lest it hold a password."""
        url = url if "://" in url else f"mqtt://{url}"
        if ":" in url.partition("://")[2].rpartition("@")[0]:
            raise ValueError(
                "the broker's URL may not hold a password, which other users could see; "
                "set EVIFUSE_PASSWORD or give --password-file"
            )
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
            valid = parts.scheme in _PORTS and not (parts.path.strip("/") or parts.query)
        except (ValueError, KeyError):
            valid = False
        if not valid or not host:
            raise ValueError("give the broker as mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")
        username = username or unquote(parts.username or "") or None
        if password is not None and username is None:
            raise ValueError("a password needs a user name; give --username")
        if parts.scheme == "mqtts":
            return cls(host, port, _tls(ca_file, cert_file, key_file), username, password)
        if ca_file or cert_file or key_file:
            raise ValueError("certificates need a broker URL that starts with mqtts://")
        if password is not None and host not in _LOOPBACK and not cleartext_password:
            raise ValueError(
                "the password would cross the network unencrypted; "
                "use mqtts://, or accept that with --cleartext-password"
            )
        return cls(host, port, None, username, password)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _tls(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> ssl.SSLContext:
    """A context that checks the broker's certificate and its host name."""
    if key_file and not cert_file:
        raise ValueError("--key-file needs --cert-file")
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        files = ", ".join(str(path) for path in (ca_file, cert_file, key_file) if path)
        raise ValueError(f"cannot load the certificates in {files}: {error}") from error
    return context
