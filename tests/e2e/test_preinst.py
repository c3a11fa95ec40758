"""What the package does before it is unpacked. tests/deploy tries it in a real package."""

import os

import pytest
from harness import ROOT, run


@pytest.mark.parametrize("action", ["install", "upgrade"])
@pytest.mark.parametrize(
    ("architecture", "built_on", "system", "refused"),
    [
        ("armhf", "debian", "raspbian", True),
        ("armhf", "debian", '"raspbian"', True),
        ("armhf", "raspbian", "debian", True),
        ("armhf", "raspbian", "raspbian", False),
        ("armhf", "debian", "debian", False),
        ("armhf", "debian", "ubuntu", False),
        ("arm64", "debian", "raspbian", False),
    ],
)
def test_armhf_packages_do_not_cross_between_debian_and_raspbian(
    tmp_path, action, architecture, built_on, system, refused
):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text(f"ID={system}\nID_LIKE=debian\n")
    script = (ROOT / "deploy/debian/pqkx.preinst").read_text().replace("@BUILT_ON@", built_on)
    env = {**os.environ, "DPKG_ROOT": str(tmp_path), "DPKG_MAINTSCRIPT_ARCH": architecture}
    said = run("sh", "-c", script, "preinst", action, env=env, status=int(refused)).stderr
    assert ("deploy/debian/build" in said) == refused


@pytest.mark.parametrize(
    ("action", "has_identity", "is_new"),
    [("install", False, True), ("install", True, False), ("upgrade", True, False)],
)
def test_only_a_new_host_starts_with_an_empty_tunnel_list(tmp_path, action, has_identity, is_new):
    if has_identity:
        (tmp_path / "etc/pqkx").mkdir(parents=True)
        (tmp_path / "etc/pqkx/identity.pem").touch()
    env = {**os.environ, "DPKG_ROOT": str(tmp_path), "DPKG_MAINTSCRIPT_ARCH": "arm64"}
    run("sh", ROOT / "deploy/debian/pqkx.preinst", action, env=env)
    assert (tmp_path / "var/lib/pqkx-wireguard/tunnels").exists() == is_new
