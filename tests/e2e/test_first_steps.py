"""What a newcomer runs first."""

import re

from harness import BUILD, ROOT


def test_quickstart_shows_one_key_on_both_hosts_and_a_short_table(host):
    printed = host.run(ROOT / "deploy/quickstart", env={**host.env, "PQKX_BUILD": BUILD}).stdout
    hers, his = re.findall(r"(?m)^ +([0-9a-f]{64})$", printed)
    assert hers == his
    assert len(re.findall(r"(?m)^ +\S+ +(standard|research) +20/20 ", printed)) == 7
    assert len(printed.splitlines()) < 45
