"""`pqkx peer set` and `peer import`, and what the commands do beside a broken file."""

import fcntl
import json
import os

import pytest

A, B, C = "a" * 64, "b" * 64, "c" * 64
HUB = ["--endpoint", "one,two:9", "--rotate", "1h30m", "--keepalive", "off"]
CSV = f"""name,fingerprint,endpoint,rotate,keepalive,expect_rotation
hub,{A},"one,two:9",90m,off,
pi,{B},,,,true
"""


def add(host, name, fingerprint, *flags, **options):
    return host.pqkx("peer", "add", name, "--fingerprint", fingerprint, *flags, **options)


def load(host, text, *flags, **options):
    (host.folder / "list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return host.pqkx("peer", "import", "list", *flags, **options)


def files(host):
    return {path.name: path.read_text() for path in host.dir.glob("peers/*")}


@pytest.fixture
def added(new_host):
    """A host that was given the peers of CSV one by one."""
    other = new_host("other")
    add(other, "hub", A, *HUB)
    add(other, "pi", B, "--expect-rotation")
    return other


def test_the_newer_settings_are_saved_and_listed(added):
    hub, pi = added.json("peer", "list")["peers"]
    fields = ["endpoint", "rotate_seconds", "keepalive_seconds", "expect_rotation"]
    assert [hub[field] for field in fields] == ["one:7448,two:9", 5400, 0, False]
    assert [pi[field] for field in fields] == [None, None, None, True]
    assert "add --rotate" in add(added, "x", C, "--keepalive", "1m", status=2).stderr
    assert "brackets" in add(added, "x", C, "--endpoint", "fd23::2:7448", status=2).stderr


def test_each_command_says_whether_it_changed_anything(host):
    (host.folder / "list").write_text(CSV)
    for line in [
        f"add x --fingerprint {C}",
        "set x --endpoint x",
        "import list",
        "remove x --if-exists",
    ]:
        assert [host.json("peer", *line.split())["changed"] for _ in range(2)] == [True, False]
    assert "did you mean" not in host.pqkx("peer", "remove", "nope", status=1).stderr


def test_set_changes_only_what_it_names_and_keeps_comments(host):
    path = host.dir / "peers/hub.toml"
    path.parent.mkdir(parents=True)
    path.write_text(f"# Rack 4\nfingerprint='{A}'\nendpoint='a'  # Primary\nscheme='saber'")
    host.pqkx("peer", "set", "hub", "--endpoint", "b", "--rotate", "1m", "--unset", "scheme")
    assert path.read_text().splitlines() == [
        "# Rack 4",
        f"fingerprint='{A}'",
        'endpoint = "b:7448"  # Primary',
        'scheme = "x-wing"',
        'rotate = "60s"',
    ]
    path.write_text(f"fingerprint='{A}'\nendpoint=[\n'a',\n'b']\nexpect_rotation=true")
    peer = host.json("peer", "set", "hub", "--unset", "endpoint,expect-rotation")
    assert host.json("peer", "list")["peers"] == [{k: v for k, v in peer.items() if k != "changed"}]
    assert [peer["fingerprint"], peer["endpoint"], peer["expect_rotation"]] == [A, None, False]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("hub", 2, "name a setting"),
        ("hub --unset endpoint", 2, "--unset both"),
        ("hub --unset fingerprint", 2, "expected endpoint"),
        ("hub --unset rotate --rotate 1m", 2, "choose one"),
        (f"hub --fingerprint {B}", 1, "the same fingerprint"),
        ("hbu --rotate 1m", 1, "did you mean 'hub'"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(added, line, status, message):
    before = files(added)
    assert message in added.pqkx("peer", "set", *line.split(), status=status).stderr
    assert files(added) == before


def test_replace_says_what_it_dropped(added):
    notes = add(added, "hub", A, "--endpoint", "three", "--replace").stderr
    assert "dropped rotate 5400s" in notes
    assert "dropped keepalive off" in notes
    assert "dropped endpoint" not in notes


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r").rstrip(),
        "sep=;\nSensors, March;;\n\n" + CSV.replace(",", ";").replace('"one;two:9"', "one,two:9"),
        CSV.replace(",", "\t").replace("one\t", "one,"),
        CSV.replace(",", ", ").replace("\n", " ,,\n,,,\n"),
        CSV.replace("name,f", "Name,F").replace("t_r", "t R").replace("true", "TRUE"),
        CSV.replace(",,,,", ",NULL,-,N/A,"),
        CSV + CSV,
        f'note,name,fingerprint,endpoint,rotate_seconds,keepalive,expect_rotation\n"4"" caf\xe9\n'
        f'roof",hub,{A},"one,two:9",5.4E+03,OFF,no\n,pi,{B},,,,yes'.encode("cp1252"),
        json.dumps(
            [
                dict(name="hub", fingerprint=A, endpoint=["one", "two:9"], rotate="90m")
                | {"keepalive": "off", "tags": {"rack": 4}},
                dict(name="pi", fingerprint=B, expect_rotation=True),
            ]
        ),
    ],
    ids=range(11),
)
def test_a_list_is_read_as_people_save_it(host, added, text):
    load(host, text)
    assert files(host) == files(added)


def test_what_list_prints_can_be_piped_to_import(host, added):
    result = host.json("peer", "import", "-", input=added.pqkx("peer", "list", "--json").stdout)
    assert result == {"changed": True, "added": ["hub", "pi"], "replaced": [], "unchanged": 0}
    assert files(host) == files(added)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (CSV.encode("utf-16"), "CSV UTF-8"),
        (CSV.replace("endpoint", "endpiont"), "did you mean 'endpoint'"),
        (CSV.replace("rotate", "endpoint"), "line 2: two columns give endpoint"),
        (CSV.replace('9"', "9"), "line 2: a quote is never closed"),
        (f"name,fingerprint,endpoint\nx,{A},one,two", "line 2: it has more cells"),
        (CSV + "x,1.23E+63", "line 4: fingerprint: "),
        (CSV + "x", "line 4: the fingerprint is missing"),
        (CSV + f"../x,{C}", "line 4: '../x' cannot name a peer"),
        (CSV + f"x,{C},,1h", "line 4: rotate: "),
        (CSV + f"pi,{C}", "line 4: 'pi' is listed twice"),
        (CSV + f"x,{B}", "'pi' and 'x' have the same fingerprint"),
        ('[{"name": "x"}]', "peer 1: the fingerprint is missing"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(14),
)
def test_a_list_with_a_fault_is_refused_whole(host, text, message):
    assert message in load(host, text, status=1).stderr
    assert files(host) == {}


def test_import_changes_a_peer_only_with_replace(added):
    before = files(added)
    text = f"name,fingerprint\nnew,{C}\nhub,{A}\n"
    assert "--replace" in load(added, text, status=1).stderr
    assert files(added) == before
    done = load(added, text, "--replace", "--json")
    assert "peer 'hub': dropped endpoint one:7448,two:9" in done.stderr
    assert [json.loads(done.stdout)[field] for field in ["added", "replaced"]] == [["new"], ["hub"]]


@pytest.mark.slow
def test_a_full_hub_is_imported_in_one_go(server):
    rows = "name,fingerprint\n" + "".join(f"s{n},{n:064x}\n" for n in range(10_000))
    assert "limit of 10000" in load(server, rows + f"x,{A}", status=1).stderr
    load(server, rows)
    assert len(server.json("status")["peers"]) == 10_000
    assert "limit of 10000" in add(server, "x", A, status=1).stderr


def test_the_commands_work_beside_a_broken_file_and_say_so(host):
    add(host, "old", A)
    (host.dir / "peers/bad.toml").write_text('fingerprint = "abc"\n')
    for line in [f"add new --fingerprint {B}", "set new --expect-rotation", "remove old"]:
        assert "bad.toml line 1" in host.pqkx("peer", *line.split()).stderr
    listed = host.json("peer", "list", status=1)
    assert [peer["name"] for peer in listed["peers"]] == ["new"]
    assert "bad.toml line 1" in listed["problems"][0]

    assert "--replace" in add(host, "bad", C, status=1).stderr
    assert "mending" not in add(host, "bad", C, "--replace").stderr


@pytest.mark.slow
def test_a_held_lock_does_not_stop_a_removal(host):
    add(host, "pi", A)
    folder = os.open(host.dir / "peers", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    host.pqkx("peer", "remove", "pi")
    os.close(folder)
    assert files(host) == {}


def test_remove_says_when_the_host_remains_under_another_name(host):
    add(host, "pi", A)
    (host.dir / "peers/copy.toml").write_text(files(host)["pi.toml"])
    assert "still gets keys: peer 'copy'" in host.pqkx("peer", "remove", "pi").stderr
