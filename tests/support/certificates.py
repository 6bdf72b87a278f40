import trustme


def issue(folder, name="127.0.0.1"):
    """Writes cert.pem, key.pem and ca.pem, from a new authority."""
    authority = trustme.CA()
    certificate = authority.issue_cert(name)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    return {"cert_file": folder / "cert.pem", "key_file": folder / "key.pem"}
