"""Certificates for servers that tests set up."""

import ssl
import subprocess


def make_certificate(directory, name, stem="tls", issuer=None):
    """One that is self-signed, unless another issues it. Each can be a CA. Returns its file and that of its key."""
    certificate, key = directory / f"{stem}.crt", directory / f"{stem}.key"
    subject = ("-subj", f"/CN={stem}", "-addext", f"subjectAltName={name}")
    curve = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1")
    signer = ("-CA", issuer[0], "-CAkey", issuer[1]) if issuer else ()
    command = ["openssl", "req", "-x509", *curve, "-nodes", "-keyout", key, "-out", certificate, *subject, *signer]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def make_intermediate(directory, stem="intermediate"):
    return make_certificate(directory, "DNS:ca.test", stem, make_certificate(directory, "DNS:root.test", "root"))


def server_context(certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
