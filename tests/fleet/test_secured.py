"""All three roles on a Kafka and a Redis that demand TLS, credentials and ACLs."""

import re
import subprocess
from contextlib import closing

import pytest
import trustme
from kafka import admin as kafka_admin

from heapwatch_core import kafka
from heapwatch_core.errors import UnavailableError
from heapwatch_core.settings import KafkaSettings
from tests.support.envelopes import create_topics
from tests.support.fleet import Fleet, Stack, running_stack
from tests.support.processes import REPOSITORY, eventually, free_port, heapwatch

PASSWORDS = {"worker": "worker-s3cret", "server": "server-s3cret", "redis": "redis-s3cret"}
PRINCIPALS = {"agent": "User:agent", "worker": "User:worker", "server": "User:server"}


class SecuredStack(Stack):
    """The plain listener stays, as the administrator's way in."""

    def start(self):
        folder, authority = self.folder, trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        for name in ("127.0.0.1", "agent"):
            issued = authority.issue_cert(name, common_name=name)
            issued.private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
        # Kafka reads only PKCS#8 keys.
        key = subprocess.check_output(["openssl", "pkey", "-in", folder / "127.0.0.1.pem"])
        certificate = subprocess.check_output(["openssl", "x509", "-in", folder / "127.0.0.1.pem"])
        (folder / "broker.pem").write_bytes(key + certificate)
        plain, controller, redis, self.tls_port, self.sasl_port, self.redis_port = (
            free_port() for _ in range(6)
        )
        (folder / "ports").write_text(f"{plain} {controller} {redis}\n")
        ports = {
            "PLAINTEXT": plain,
            "CONTROLLER": controller,
            "SSL": self.tls_port,
            "SASL_SSL": self.sasl_port,
        }
        modules = "org.apache.kafka.common.security"
        (folder / "kafka.extra.properties").write_text(f"""
listeners={",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/ca.pem
ssl.principal.mapping.rules=RULE:^.*CN=([^,]*).*$/$1/
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.sasl_ssl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required \
user_server="{PASSWORDS["server"]}";
""")
        (folder / "redis.extra.conf").write_text(f"""
tls-port {self.redis_port}
tls-cert-file {folder}/broker.pem
tls-key-file {folder}/broker.pem
tls-auth-clients no
requirepass {PASSWORDS["redis"]}
""")
        super().start()
        scram = kafka_admin.UserScramCredentialUpsertion("worker", "SCRAM-SHA-512", PASSWORDS["worker"])
        with closing(kafka.admin_client(KafkaSettings(kafka=self.kafka))) as admin:
            admin.alter_user_scram_credentials([scram])

    def credentials(self, role):
        password_file = self.folder / f"{role}.password"
        password_file.write_text(PASSWORDS.get(role, "") + "\r\n")
        values = {"kafka_ca_file": self.folder / "ca.pem", "log_level": "debug"}
        if role == "agent":
            values |= {"kafka": f"127.0.0.1:{self.tls_port}", "kafka_cert_file": self.folder / "agent.pem"}
        else:
            values |= {
                "kafka": f"127.0.0.1:{self.sasl_port}",
                "kafka_sasl": "PLAIN" if role == "server" else "SCRAM-SHA-512",
                "kafka_username": role,
                "kafka_password_file": password_file,
                "redis": f"rediss://127.0.0.1:{self.redis_port}",
                "redis_ca_file": self.folder / "ca.pem",
                "redis_password": PASSWORDS["redis"],
            }
        return {f"HEAPWATCH_{name.upper()}": value for name, value in values.items()}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("secured"), SecuredStack) as stack:
        yield stack


def grant_documented_acls(fleet):
    manual = (REPOSITORY / "docs/security.md").read_text()
    acls = [
        kafka_admin.ACL(
            PRINCIPALS[role],
            "*",
            kafka_admin.ACLOperation[operation.upper()],
            kafka_admin.ACLPermissionType.ALLOW,
            kafka_admin.ResourcePattern(
                kafka_admin.ResourceType["GROUP" if setting == "group" else "TOPIC"], fleet.values[setting]
            ),
        )
        for role, setting, operations in re.findall(r"^\| (\w+) \| `(\w+)` \| (.*) \|$", manual, re.MULTILINE)
        for operation in operations.split(", ")
    ]
    with closing(kafka.admin_client(fleet.settings)) as admin:
        admin.create_acls(acls)


def doctor(fleet, secured, role, **changes):
    variables = fleet.variables | secured.credentials(role) | {"HEAPWATCH_LOG_LEVEL": "info"} | changes
    return heapwatch("doctor", "--role", role, "--data-dir", fleet.processes.folder, **variables)


def test_the_roles_work_with_the_documented_acls_and_log_no_secret(secured, processes, tmp_path):
    fleet = Fleet(secured, processes)
    create_topics(fleet)
    grant_documented_acls(fleet)
    log = tmp_path / "gc.log"
    log.write_text("[0.100s][info][gc] GC(0) Pause Young (Allocation Failure) 9M->2M(64M) 4.250ms\n")
    roles = {
        name: fleet.role(name, *(["--watch", log] if name == "agent" else []), **secured.credentials(name))
        for name in PRINCIPALS
    }
    eventually(
        lambda: [process["pauses"]["total_ns"] for process in roles["server"].processes()] == [4_250_000]
    )
    for name, role in roles.items():
        eventually(lambda role=role: role.get("/healthz")["status"] == "ok")
        assert role.stop() == 0
        assert "s3cret" not in role.log()
        checked = doctor(fleet, secured, name)
        assert checked.returncode == 0, checked.stdout + checked.stderr


def test_doctor_names_what_is_not_permitted(secured, processes):
    fleet = Fleet(secured, processes)
    create_topics(fleet)
    checked = doctor(fleet, secured, "worker", HEAPWATCH_REDIS_PASSWORD="wrong")
    assert checked.returncode == 1
    assert f"not permitted on {fleet.values['windows_topic']}: Read, Write" in checked.stdout
    assert f"not permitted on the group {fleet.values['group']}" in checked.stdout
    assert "refuses the password" in checked.stdout


def test_a_worker_with_no_rights_says_so_in_one_line(secured, processes):
    fleet = Fleet(secured, processes)
    worker = fleet.role("worker", **secured.credentials("worker") | {"HEAPWATCH_LOG_LEVEL": "warning"})
    eventually(lambda: worker.get("/healthz")["failing"] == ["fold"])
    assert worker.stop() == 0
    [line] = worker.log().splitlines()
    assert "not permitted" in line
    assert "heapwatch doctor" in line


def test_a_worker_with_no_right_to_its_group_says_so_and_waits_for_it(secured, processes):
    fleet = Fleet(secured, processes)
    create_topics(fleet)
    grant_documented_acls(fleet)
    fleet.values["group"] += "-other"
    worker = fleet.role("worker", **secured.credentials("worker"))
    eventually(lambda: "not permitted: `heapwatch doctor`" in worker.log())
    grant_documented_acls(fleet)
    eventually(lambda: "took over partition 0" in worker.log())


@pytest.mark.parametrize(
    ("role", "changes", "words"),
    [
        ("server", {"kafka_password_file": "wrong"}, "refuses the credentials"),
        ("worker", {"kafka_password_file": "wrong"}, "refuses the credentials"),
        ("worker", {"kafka_sasl": "SCRAM-SHA-256"}, "refuses the credentials: check kafka_sasl"),
        ("server", {"kafka_ca_file": "other.pem"}, "has an untrusted certificate"),
        ("server", {"kafka_ca_file": None}, "check kafka_tls"),
        ("server", dict.fromkeys(["kafka_sasl", "kafka_username", "kafka_password_file"]), "kafka_sasl"),
        ("agent", {"kafka_cert_file": None}, "kafka_cert_file"),
    ],
)
def test_each_way_to_be_turned_away_is_named(secured, tmp_path, monkeypatch, role, changes, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kafka, "_CONNECT_TIMEOUT_MS", 1000)
    (tmp_path / "wrong").write_text("wrong-s3cret")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    given = {
        name.removeprefix("HEAPWATCH_").lower(): value for name, value in secured.credentials(role).items()
    }

    def check():
        with pytest.raises(UnavailableError) as refusal:
            kafka.admin_client(KafkaSettings(**given | changes))
        assert words in str(refusal.value)
        assert "s3cret" not in str(refusal.value)

    # A busy broker may not have answered within the time.
    eventually(check)
