"""A broker with TLS, SASL and ACLs, on which memstream has only what `init --print` asks for."""

import json
from types import SimpleNamespace

import pytest
from confluent_kafka import admin

from memstream.ops.local.processes import LOOPBACK, free_port
from memstream.ops.local.servers import Broker, Servers
from memstream.schemas.errors import Outage, SetupError
from memstream.schemas.settings import Settings
from memstream.sinks.stores import Stores
from support.rig import Rig, one_line_error, run_cli, succeeded
from support.scratch import throwaway_supervisor
from support.waiting import SECONDS, wait_for

PASSWORD = "wide-open-sesame"


def done(futures):
    return [future.result(SECONDS) for future in futures.values()]


@pytest.fixture(scope="module")
def broker(kafka_program, certificates):
    """Its plain port is the administrators'."""
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    login = "org.apache.kafka.common.security.{} required{};".format
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates.server,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates.ca,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login("plain.PlainLoginModule", f' user_app="{PASSWORD}"'),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login("scram.ScramLoginModule", ""),
    }
    with throwaway_supervisor("acls") as supervisor:
        own = Servers(supervisor)
        plain = own.kafka(ports, properties)["KAFKA_BOOTSTRAP_SERVERS"]
        own.wait()
        client = admin.AdminClient({"bootstrap.servers": plain, "log_level": 0})
        scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
        done(client.alter_user_scram_credentials([admin.UserScramCredentialUpsertion("app", scram, PASSWORD.encode())]))
        # The first question about a group makes a new broker set up its coordinator, and may fail until it has.
        wait_for(lambda: not client.describe_consumer_groups(["any"])["any"].exception(SECONDS), "the coordinator")
        secure = {
            "KAFKA_BOOTSTRAP_SERVERS": f"{LOOPBACK}:{ports['SASL_SSL']}",
            "MEMSTREAM_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
            "MEMSTREAM_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
            "MEMSTREAM_KAFKA_USERNAME": "app",
            "MEMSTREAM_KAFKA_PASSWORD": PASSWORD,
            "MEMSTREAM_KAFKA_CA_FILE": str(certificates.ca),
        }
        mutual = {
            "KAFKA_BOOTSTRAP_SERVERS": f"{LOOPBACK}:{ports['SSL']}",
            "MEMSTREAM_KAFKA_SECURITY_PROTOCOL": "ssl",
            "MEMSTREAM_KAFKA_CA_FILE": str(certificates.ca),
            "MEMSTREAM_KAFKA_CERT_FILE": str(certificates.client),
        }
        yield SimpleNamespace(admin=client, plain=plain, secure=secure, mutual=mutual)


def grant(broker, acls):
    bindings = [
        admin.AclBinding(acl["resource_type"].upper(), acl["name"], "LITERAL", "User:app", "*", operation, "ALLOW")
        for acl in acls
        for operation in acl["operations"]
    ]
    done(broker.admin.create_acls(bindings))
    everything = admin.AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    # The controller has stored them, and the broker learns of them a moment later.
    wait_for(lambda: set(bindings) <= set(broker.admin.describe_acls(everything).result(SECONDS)), "the ACLs")


def test_the_printed_topics_and_acls_are_enough_for_every_process(broker, supervisor, servers):
    environment = servers.environment | {"KAFKA_BOOTSTRAP_SERVERS": broker.plain}
    rig = Rig(supervisor, SimpleNamespace(environment=environment, broker=Broker.KAFKA), broker.secure, prepare=False)
    needs = json.loads(succeeded(rig.cli("init", "--print", "--json")))
    assert rig.topic("internal.graph") in succeeded(run_cli("init", "--print", environment=rig.environment))
    assert "init --print" in one_line_error(rig.cli("init"))

    topics = {t["name"]: admin.NewTopic(t["name"], t["partitions"], 1, config=t["configs"]) for t in needs["topics"]}
    facts, results = topics.pop(rig.topic("facts")), topics.pop(rig.topic("results"))
    wrong = admin.NewTopic(facts.topic, 2, 1, config={"cleanup.policy": "compact"})
    done(broker.admin.create_topics([*topics.values(), wrong]))
    first, *others, last = needs["acls"]
    grant(broker, [first | {"operations": ["READ"]}, *others])
    checked = rig.cli("init", "--check")
    assert checked.returncode == 1
    assert checked.stderr.replace("memstream: ", "").splitlines()[:5] == [
        f"this client lacks WRITE, DESCRIBE_CONFIGS on the topic {first['name']}",
        f"the topic {facts.topic} has 2 partitions, and needs 4",
        f"the topic {facts.topic} is compacted, which loses records: it needs cleanup.policy=delete",
        f"the topic {results.topic} does not exist",
        f"this client lacks READ, DESCRIBE on the group {last['name']}",
    ]
    assert results.topic not in broker.admin.list_topics(timeout=SECONDS).topics
    assert rig.milvus.list_collections() == []

    done(broker.admin.delete_topics([facts.topic]))
    wait_for(lambda: facts.topic not in broker.admin.list_topics(timeout=SECONDS).topics)
    done(broker.admin.create_topics([facts, results]))
    grant(broker, [first, last])
    succeeded(rig.cli("init"))
    try:
        worker, rig.api = rig.start_worker(wait=False), rig.start_api(wait=False)
        succeeded(rig.cli("init", "--check"))
        succeeded(rig.cli("send", "--user", "ana", stdin='{"content": "I keep bees"}'))
        succeeded(rig.cli("drain", "--close"))
        memory = {"user_id": "ana", "content": "Locker 417 is mine"}
        assert rig.api.wait_ready().http.post("/api/v1/memories", json=memory).status_code in (200, 201)
        assert "I keep bees" in succeeded(rig.cli("tail", "facts"))
        assert PASSWORD not in worker.child.log.read_text() + rig.api.child.log.read_text()
    finally:
        rig.close()


async def ping(environment):
    async with Stores(Settings.load(environment | {"MEMSTREAM_STORE_TIMEOUT_SECONDS": "10"})) as stores:
        return await stores.cluster.partition_counts()


async def test_plain_and_a_client_certificate_work_too(broker):
    assert await ping(broker.secure | {"MEMSTREAM_KAFKA_SASL_MECHANISM": "plain"}) == await ping(broker.secure)
    assert await ping(broker.mutual) == {}  # the certificate's owner has been granted no topic
    with pytest.raises(Outage):
        await ping(broker.mutual | {"MEMSTREAM_KAFKA_CERT_FILE": ""})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"PASSWORD": "wrong"}, "Authentication failed"),
        ({"PASSWORD": ""}, "MEMSTREAM_KAFKA_PASSWORD"),
        ({"SASL_MECHANISM": "SCRAM-SHA-256"}, "UnsupportedSaslMechanism"),
        ({"CA_FILE": ""}, "certificate verify failed"),
        ({"CA_FILE": "absent.pem"}, "MEMSTREAM_KAFKA_CA_FILE"),
        ({"CA_FILE": __file__}, "PEM"),
        ({"SECURITY_PROTOCOL": "PLAINTEXT"}, "SASL_SSL"),
    ],
)
async def test_a_wrong_credential_is_named_as_the_cause(broker, change, cause):
    with pytest.raises((Outage, SetupError), match=cause):
        await ping(broker.secure | {f"MEMSTREAM_KAFKA_{name}": value for name, value in change.items()})
