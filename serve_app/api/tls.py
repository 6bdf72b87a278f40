"""The certificate of the public ports. New connections get a renewed one without a restart."""

import ssl
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import grpc

from serve_app.config import TlsSettings
from serve_app.errors import SetupError
from serve_app.watched import Watched


@dataclass(frozen=True)
class Certificate:
    for_http: ssl.SSLContext
    for_grpc: grpc.ServerCertificateConfiguration


def watch_certificate(settings: TlsSettings) -> Watched[Certificate] | None:
    if not (settings.cert_file and settings.key_file):
        return None
    files = (settings.cert_file, settings.key_file)
    return Watched(files, partial(_load, *files))


def _load(cert_file: Path, key_file: Path) -> Certificate:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        pair = (key_file.read_bytes(), cert_file.read_bytes())
        context.load_cert_chain(cert_file, key_file, password="")  # Or OpenSSL would prompt.
    except ssl.SSLError:
        raise SetupError(
            f"{cert_file} and {key_file} are not a PEM certificate and its unencrypted key"
        ) from None
    except OSError as error:
        raise SetupError(f"cannot read {error.filename}: {error.strerror}") from None
    return Certificate(context, grpc.ssl_server_certificate_configuration([pair]))
