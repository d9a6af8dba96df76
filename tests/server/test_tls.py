import asyncio
import json
import shutil
import ssl

import httpx
import pytest

from metaray.clients.connection import connect
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.server.tls import renewing_context
from tests.certificates import make_certificate, server_context
from tests.servers import serving

LOOPBACK = "IP:127.0.0.1"


def test_a_renewed_certificate_is_served_at_once_and_half_of_one_is_not(tmp_path):
    old, new = (make_certificate(tmp_path, LOOPBACK, stem) for stem in ("old", "new"))
    certificate, key = shutil.copy(old[0], tmp_path / "tls.crt"), shutil.copy(old[1], tmp_path / "tls.key")
    with serving(lambda _: (200, {}), tls=renewing_context(certificate, key)) as address:

        def get(ca):
            return httpx.get(f"https://{address}", verify=ssl.create_default_context(cafile=ca), trust_env=False)

        shutil.copy(new[0], certificate)
        assert get(old[0]).status_code == 200
        shutil.copy(new[1], key)
        assert get(new[0]).status_code == 200


def test_a_renewed_ca_of_the_api_server_is_trusted_at_once(tmp_path):
    ca, new = make_certificate(tmp_path, LOOPBACK, "ca")[0], make_certificate(tmp_path, LOOPBACK, "new")
    with serving(lambda _: (200, {"major": "1"}), tls=server_context(*new)) as address:
        kubeconfig = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": f"https://{address}", "certificate-authority": str(ca)}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        reader = Kubernetes(connect(str(tmp_path / "kubeconfig")))
        with asyncio.Runner() as runner:
            with pytest.raises(Unreadable, match="certificate"):
                runner.run(reader.read("/version"))
            shutil.copy(new[0], ca)
            assert runner.run(reader.read("/version")) == {"major": "1"}
            runner.run(reader.close())
