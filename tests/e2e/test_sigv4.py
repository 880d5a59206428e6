"""AWS signatures, checked by botocore's signer in a mock of AWS."""

import base64
import hashlib
import json
import re
import ssl
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.ingress import Client
from support.mocks import HOST, OTHER, PUBLIC_V4
from support.site import SECRET
from support.wire import chunk, reply

SESSION_TOKEN = "real/session+token=="
OWN, STRANGER = "012345678901", "999988887777"
ACCESS_KEY = "AKIA" + base64.b32encode((1 << 79 | int(OWN) << 39 | 12345).to_bytes(10, "big")).decode()
NAMES = [HOST, "*.s3.eu-west-1.amazonaws.com", "*.eu-west-1.amazonaws.com", "*.s3.amazonaws.com",
         "*.sagemaker.eu-west-1.amazonaws.com"]
ODD_KEYS = ["plain", "a b+c=d&e", "dir/ünï/100%", "a//b/", "semi;colon,(x)!*'~@:$", "back\\slash?#"]
CLIENT_SIGNATURE = ("Authorization: AWS4-HMAC-SHA256 Credential=DUMMY/20200101/eu-west-1/{}/aws4_request, "
                    "SignedHeaders=host, Signature=00")


def verify(request):
    """Gives "REGION/SERVICE" if the signature is right."""
    key, _, region, service, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d+)/(.+)/(.+)/aws4_request, SignedHeaders=(.+), Signature=(\w+)",
        request.header("Authorization")).groups()
    path, _, query = request.target.partition("?")
    path = quote(unquote(path)) if service == "s3" else path
    copy = AWSRequest(request.method, f"https://{request.header('Host')}{path}", data=request.body,
                      params=parse_qsl(query, keep_blank_values=True))
    for name, value in request.headers:
        if name.lower() in names.split(";"):
            copy.headers[name] = value
        elif name.lower().startswith("x-amz-"):
            return None
    copy.context["timestamp"] = request.header("X-Amz-Date")
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(ACCESS_KEY, SECRET), service, region)
    expected = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
    return (key, signature) == (ACCESS_KEY, expected) and f"{region}/{service}"


@pytest.fixture(scope="module")
def aws_tls(pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue("aws", [f"DNS:{name}" for name in NAMES]))
    return context


@pytest.fixture(autouse=True)
def objects(origin, aws_tls, monkeypatch):
    stored = {}

    def handle(request, wire):
        if request.header("Expect"):
            wire.send("HTTP/1.1 100 Continue\r\n\r\n")
        if not wire.finish(request).header("Authorization"):
            return wire.send(reply(b"public"))
        scope = verify(request)
        owner = STRANGER if "theirs" in request.header("Host") + request.target else OWN
        key = unquote(urlsplit(request.target).path)[1:]
        if not scope:
            wire.send(reply(b"<Error><Code>SignatureDoesNotMatch</Code></Error>", 403))
        elif request.header("x-amz-expected-bucket-owner") not in (None, owner):
            wire.send(reply(b"<Error><Code>AccessDenied</Code></Error>", 403))
        elif not scope.endswith("/s3") or request.header("Host") == HOST:
            wire.send(reply(json.dumps({"TableNames": [scope]}).encode()))
        elif request.method != "GET":
            stored[key] = request.body
            wire.send(reply())
        else:
            wire.send(reply(stored[key]))

    monkeypatch.setattr(origin, "tls", aws_tls)
    origin.handle(handle)
    return stored


def use(site, **auth):
    site.set_policy({"url": f"https://{HOST}", "secret": "api", "auth": {"type": "sigv4", "access_key": "id", **auth}},
                    secrets={"api": {"file": "api.key"}, "id": {"file": site.write("id", ACCESS_KEY)},
                             "session": {"file": site.write("session", SESSION_TOKEN)}})
    return Client(site, "header")


@pytest.mark.parametrize("service", ["s3", "execute-api"])
def test_paths_queries_and_headers(site, origin, service):
    client = use(site, session_token="session")
    for target in ["/", "/a%20b/%C3%BC", "/a//b/", "/a+b=c:d@e", "/?b=2&a=1&a=0&flag&a-b=", "/?k=%2f%7E+x&e==",
                   "/?expires=1&signature=2"]:
        answer = client.request("POST", target, CLIENT_SIGNATURE.format(service), "X-Amz-Date: 20200101T000000Z",
                                "X-Amz-Security-Token: dummy", "X-Amz-Meta-A:  two   words", "x-amz-meta-a: again",
                                "X-Amz-Meta-Empty:", "Content-Type: text/plain", body=b"body")
        assert answer.status == 200 and answer.json["TableNames"] == [f"eu-west-1/{service}"], target
        assert origin.requests[-1].target == target
        assert origin.requests[-1].header("X-Amz-Security-Token") == SESSION_TOKEN


def test_the_rules_region_and_service_win(site):
    client = use(site, region="us-east-2", service="sqs")
    for headers in ([], [CLIENT_SIGNATURE.format("sts")]):
        assert client.get("/", *headers).json["TableNames"] == ["us-east-2/sqs"]


@pytest.mark.parametrize("query", [
    "X-Amz-Credential=DUMMY%2F20200101%2Feu-west-1%2Fs3%2Faws4_request&X-Amz-Expires=60&X-Amz-Signature=00",
    "AWSAccessKeyId=DUMMY&Signature=00&Expires=1"])
def test_a_presigned_url_loses_its_own_signature(site, origin, query):
    client = use(site, **({} if "Credential" in query else {"region": "eu-west-1", "service": "s3"}))
    assert client.get(f"/key?{query}&versionId=1").status == 200
    assert origin.only_request.target == "/key?versionId=1"


def test_a_body_with_no_hash_is_held_and_hashed_up_to_a_limit(site, origin):
    client = use(site, region="eu-west-1", service="bedrock")
    body = bytes(range(256)) * (20 << 12)
    assert client.request("POST", "/", body=body).status == 200 and origin.only_request.body == body
    wire = client.send("POST", "/", "Transfer-Encoding: chunked")
    wire.send(chunk(b"one") + chunk(b"two") + b"0\r\n\r\n")
    assert wire.message().status == 200
    assert client.request("POST", "/", f"Content-Length: {33 << 20}").refusal == (413, "too_large")


@pytest.mark.parametrize("mode", [hashlib.sha256(b"onetwo").hexdigest(), "UNSIGNED-PAYLOAD",
                                  "STREAMING-UNSIGNED-PAYLOAD-TRAILER"])
def test_a_body_with_a_stated_hash_streams(site, origin, mode):
    def answer_early(request, wire):
        wire.send(reply(wire.exactly(3), 200 if verify(request) else 403))
        return True

    origin.handle(answer_early)
    wire = use(site, region="eu-west-1", service="s3").send("PUT", "/key", f"x-amz-content-sha256: {mode}",
                                                            "Content-Length: 6")
    wire.send("one")
    answer = wire.message()
    assert (answer.status, answer.body) == (200, b"one")


def test_what_cannot_be_signed_is_refused(site, origin):
    client = use(site)
    for headers in ([], [CLIENT_SIGNATURE.format("s3"), "x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD"]):
        answer = client.request("PUT", "/key", *headers, body=b"x")
        assert answer.refusal == (400, "malformed") and "cannot be signed" in answer.json["error"]
    assert origin.connections == []


def test_each_part_is_masked(site, origin):
    origin.answer(lambda request: reply(f"{ACCESS_KEY} {SECRET} {quote(SESSION_TOKEN, '')}".encode()))
    assert set(use(site, region="a", service="b", session_token="session").get().body) == set(b"* ")


def with_preset(site, *command):
    site.environment.update(AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_DEFAULT_REGION="eu-west-1")
    return site.netpolicy("run", "--preset", "aws", "--", *command)


def test_boto3_in_a_sandbox(site, origin, objects):
    site.environment["AWS_SESSION_TOKEN"] = SESSION_TOKEN
    result = with_preset(site, "/usr/bin/python3", "-c", f"""if True:
        import boto3, botocore.config, os
        s3 = boto3.client("s3", config=botocore.config.Config(s3={{"addressing_style": "virtual"}}))
        for key in {ODD_KEYS!r}:
            s3.put_object(Bucket="bucket", Key=key, Body=key.encode(), Metadata={{"note": "two  words"}})
            assert s3.get_object(Bucket="bucket", Key=key)["Body"].read() == key.encode()
        s3.put_object(Bucket="bucket", Key="trailer", Body=b"data", ChecksumAlgorithm="CRC32")
        print(boto3.client("dynamodb").list_tables()["TableNames"], os.environ)""")
    assert result.returncode == 0 and "eu-west-1/dynamodb" in result.stdout, result.stderr
    assert not any(real in result.stdout for real in (ACCESS_KEY, SECRET, SESSION_TOKEN))
    assert list(objects) == [*ODD_KEYS, "trailer"] and b"x-amz-checksum-crc32:" in objects["trailer"]
    assert {request.header("X-Amz-Security-Token") for request in origin.requests} == {SESSION_TOKEN}


def test_the_aws_command_in_a_sandbox(site, origin, objects):
    result = with_preset(site, "sh", "-c", "echo data | aws s3 cp - 's3://bucket/a b+c'")
    assert result.returncode == 0 and objects == {"a b+c": b"data\n"}, result.stderr
    assert origin.only_request.header("X-Amz-Security-Token") is None


def test_the_preset_leaves_out_what_hands_out_credentials(site):
    site.set_policy({"preset": "aws", "secret": "api", "auth": {"type": "sigv4", "access_key": "id"}},
                    secrets={"api": {"file": "api.key"}, "id": {"file": "id"}})
    hosts = ["sqs.eu-west-1", "sts", "sts.eu-west-1", "iam", "secretsmanager.eu-west-1", "1.s3-control.eu-west-1"]
    assert [site.credproxy("explain", "POST", f"https://{host}.amazonaws.com/").returncode
            for host in hosts] == [0, 1, 1, 1, 1, 1]


def test_keys_from_one_run_of_a_credential_process(site, origin):
    site.write("keys.json", json.dumps({"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET,
                                        "Expiration": "2999-01-01T00:00:00+00:00"}))
    command = {"command": ["sh", "-c", "echo >> runs; cat keys.json"]}
    site.set_policy({"url": f"https://{HOST}", "secret": "api",
                     "auth": {"type": "sigv4", "access_key": "id", "region": "a", "service": "b"}},
                    secrets={"api": {**command, "field": "SecretAccessKey"}, "id": {**command, "field": "AccessKeyId"}})
    assert Client(site, "header").get().status == 200 and (site.folder / "runs").read_text() == "\n"


MINE, THEIRS = "mine.s3.eu-west-1.amazonaws.com", "theirs.s3.eu-west-1.amazonaws.com"


def use_preset(site, key=ACCESS_KEY, **limits):
    site.environment.update(AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=SECRET, AWS_SESSION_TOKEN=SESSION_TOKEN)
    site.set_policy({"preset": "aws", **limits})
    return Client(site, "header")


def test_writes_reach_only_the_keys_own_buckets(site, origin, objects):
    client = use_preset(site)
    for method, target, *headers in [
            ("PUT", "/key"), ("PUT", "/key", CLIENT_SIGNATURE.format("s3")), ("POST", "/key?uploads"),
            ("PUT", "/key?partNumber=1&uploadId=1"), ("POST", "/key?uploadId=1"), ("DELETE", "/key"),
            ("PUT", "/key", "x-amz-copy-source: mine/secret"), ("PUT", "/key", f"x-amz-expected-bucket-owner: {OWN}"),
            ("PUT", "/key", f"x_amz_expected_bucket_owner: {OWN}"),
            ("PUT", "/key", f"x-amz-expected-bucket-owner: {OWN}", "Connection: x-amz-expected-bucket-owner")]:
        assert client.request(method, target, *headers, host=MINE, body=b"mine").status == 200
        assert client.request(method, target, *headers, host=THEIRS, body=b"leak").status == 403
    assert client.request("PUT", "/theirs/key", host="s3.eu-west-1.amazonaws.com", body=b"leak").status == 403
    assert objects == {"key": b"mine"}
    for method, target, *headers in [
            ("PUT", "/key", f"x-amz-expected-bucket-owner: {STRANGER}"),
            ("PUT", f"/key?X-Amz-Expected-Bucket-Owner={STRANGER}"),
            ("POST", "/", "Content-Type: multipart/form-data; boundary=a")]:
        assert client.request(method, target, *headers, host=THEIRS, body=b"leak").refusal == (403, "not_allowed")


def test_public_buckets_are_read_with_or_without_a_signature(site, origin, objects):
    objects["key"] = b"signed"
    client = use_preset(site)
    assert client.get("/key", CLIENT_SIGNATURE.format("s3"), host=THEIRS).body == b"signed"
    assert client.get("/key", host=MINE).body == b"signed"
    assert client.get("/key?AWSAccessKeyId=A&Signature=0", host="mine.s3.amazonaws.com").body == b"signed"
    assert client.get("/key", host="theirs.s3.amazonaws.com").body == b"public"
    script = "aws s3api get-object --no-sign-request --bucket theirs --key key out > /dev/null; cat out"
    assert with_preset(site, "sh", "-c", script).stdout == "public"


def test_a_download_link_of_another_account_goes_as_it_is(site, origin, objects):
    objects["key"] = b"signed"
    client = use_preset(site)
    link = "/key?X-Amz-Credential={}%2F20270101%2Feu-west-1%2Fs3%2Faws4_request&X-Amz-Signature=00"
    assert client.get(link.format("AKIACREDPROXY0000000"), host=THEIRS).body == b"signed"
    foreign = link.format("ASIASOMEBODYELSE0000")
    assert client.get(foreign, host=THEIRS).body == b"public" and origin.requests[-1].target == foreign
    assert client.request("PUT", foreign, host=THEIRS, body=b"leak").status == 403


def test_the_policy_may_name_buckets_and_accounts(site):
    client = use_preset(site, buckets="theirs")
    for host, target, status in [(THEIRS, "/key", 200), ("s3.eu-west-1.amazonaws.com", "/theirs/key", 200),
                                 ("theirs2.s3.eu-west-1.amazonaws.com", "/theirs/key", 403), (MINE, "/key", 200)]:
        assert client.request("PUT", target, host=host, body=b"x").status == status
    client.proxy.stop()
    client = use_preset(site, accounts=["own", STRANGER])
    assert client.request("PUT", "/key", host=MINE, body=b"x").status == 200
    assert client.request("PUT", "/key", f"x-amz-expected-bucket-owner: {STRANGER}", host=THEIRS).status == 200


def test_a_key_that_does_not_tell_its_account_writes_nothing(site, origin):
    old = "AKIAIOLDKEYOLDKEYOLD"
    client = use_preset(site, old)
    answer = client.request("PUT", "/key", host=MINE, body=b"x")
    assert answer.refusal == (403, "not_allowed") and "`accounts`" in answer.json["error"] and not origin.requests
    client.proxy.stop()
    use_preset(site, old, accounts=OWN).request("PUT", "/key", host=MINE, body=b"x")
    assert origin.only_request.header("x-amz-expected-bucket-owner") == OWN


CALLS = """if True:
    import boto3, json, os, sys
    from botocore.httpsession import URLLib3Session
    class Answered(BaseException):
        pass
    session = URLLib3Session(verify=os.environ["AWS_CA_BUNDLE"])
    def send_and_stop(request, **_):
        request.stream_output = False
        answer = session.send(request)
        raise Answered(answer.status_code, answer.text)
    clients = {}
    for service, operation, arguments in json.loads(sys.argv[1]):
        if service not in clients:
            clients[service] = boto3.client(service)
            clients[service].meta.events.register("before-send", send_and_stop)
        try:
            getattr(clients[service], operation)(**arguments)
        except Answered as answer:
            print(json.dumps(answer.args))"""


def call_all(site, calls):
    site.environment.update(AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_DEFAULT_REGION="eu-west-1")
    result = site.netpolicy("run", "--", "/usr/bin/python3", "-c", CALLS, json.dumps(calls))
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(answers) == len(calls), result.stderr
    return answers


def test_other_services_write_only_to_listed_accounts(site):
    def writes(account):
        table = f"arn:aws:dynamodb:eu-west-1:{account}:table/t"
        item = {"TableName": {"S": f"arn:aws:sns:eu-west-1:{STRANGER}:only-data"}}
        return [("sqs", "send_message", {"QueueUrl": f"https://sqs.eu-west-1.amazonaws.com/{account}/q",
                                         "MessageBody": f"&QueueUrl=/{STRANGER}/q"}),
                ("sns", "publish", {"TopicArn": f"arn:aws:sns:eu-west-1:{account}:t", "Message": "x" * 10000}),
                ("dynamodb", "put_item", {"TableName": table, "Item": item}),
                ("dynamodb", "batch_write_item", {"RequestItems": {table: [{"PutRequest": {"Item": item}}]}}),
                ("dynamodb", "transact_write_items", {"TransactItems": [{"Put": {"TableName": table, "Item": item}}]})]

    site.set_policy({"preset": "aws"})
    read = ("dynamodb", "scan", {"TableName": f"arn:aws:dynamodb:eu-west-1:{STRANGER}:table/t"})
    answers = call_all(site, [read, *writes(OWN), *writes(STRANGER)])
    assert [status for status, _ in answers] == [200] * 6 + [403] * 5
    assert all(f"the account '{STRANGER}'" in body for _, body in answers[6:])
    site.set_policy({"preset": "aws", "accounts": ["own", STRANGER]})
    assert [status for status, _ in call_all(site, writes(STRANGER))] == [200] * 5


def test_what_opens_a_resource_or_passes_a_role_is_withheld_until_listed(site):
    role, queue = f"arn:aws:iam::{OWN}:role/admin", f"https://sqs.eu-west-1.amazonaws.com/{OWN}/q"
    calls = {
        "PutBucketPolicy": ("s3", "put_bucket_policy", {"Bucket": "mine", "Policy": "{}"}),
        "PutAcl": ("s3", "put_object", {"Bucket": "mine", "Key": "k", "GrantRead": "id=1"}),
        "Subscribe": ("sns", "subscribe", {"TopicArn": f"arn:aws:sns:eu-west-1:{OWN}:t", "Protocol": "https"}),
        "CreateTopic": ("sns", "create_topic", {"Name": "t", "Attributes": {"Policy": "{}"}}),
        "SetQueueAttributes": ("sqs", "set_queue_attributes", {"QueueUrl": queue, "Attributes": {"Policy": "{}"}}),
        "CreateExportTask": ("logs", "create_export_task",
                             {"logGroupName": "g", "fromTime": 0, "to": 1, "destination": "theirs"}),
        "DescribeDeliveryStream": ("firehose", "describe_delivery_stream", {"DeliveryStreamName": "s"}),
        "StartTranscriptionJob": ("transcribe", "start_transcription_job", {
            "TranscriptionJobName": "j", "Media": {}, "JobExecutionSettings": {"DataAccessRoleArn": role}}),
        "StartCallAnalyticsJob": ("transcribe", "start_call_analytics_job", {
            "CallAnalyticsJobName": "j", "Media": {}, "OutputLocation": "s3://theirs/"}),
        "/v1/synthesisTasks": ("polly", "start_speech_synthesis_task", {
            "OutputFormat": "mp3", "OutputS3BucketName": "theirs", "Text": "x", "VoiceId": "Amy"}),
    }
    site.set_policy({"preset": "aws"})
    for name, (status, body) in zip(calls, call_all(site, list(calls.values()))):
        assert status == 403 and f"({name} " in body and "`operations`" in body
    site.set_policy({"preset": "aws", "operations": list(calls)})
    assert [status for status, _ in call_all(site, list(calls.values()))] == [200] * len(calls)


def test_a_call_is_judged_however_it_is_spelt(site):
    client = use_preset(site)
    as_json = ["Content-Type: application/x-amz-json-1.0", "X-Amz-Target: AmazonSQS.SendMessage"]
    as_form = ["Content-Type: application/x-www-form-urlencoded"]
    own, other = f"/{OWN}/q", f"/{STRANGER}/q"
    longest = own + "q" * (4096 - len(own))
    for status, service, target, headers, body in [
            (200, "sqs", "/", as_json, json.dumps({"QueueUrl": own})),
            (403, "sqs", "/", as_json, f'{{"QueueUrl": "{own}", "Queue\\u0055rl": "{other}"}}'),
            (403, "sqs", "/", as_json, json.dumps({"QueueUrl": f"{own}/..{other}"})),
            (403, "sqs", "/", [*as_json, f"x-amz-content-sha256: {'0' * 64}"], json.dumps({"QueueUrl": other})),
            (403, "sqs", "/", [*as_json, "Content-Encoding: gzip"], "{}"),
            (403, "sqs", "/?Action=AddPermission", as_json, "{}"),
            (200, "sqs", own, as_form, "Action=SendMessage"), (403, "sqs", other, as_form, "Action=SendMessage"),
            (403, "sqs", f"/?Action=SendMessage&QueueUrl={other}", [], ""),
            (403, "sqs", "/", as_form, "Action=ListQueues&%41ction=AddPermission"),
            (200, "sqs", "/", as_form, f"Action=SendMessage&QueueUrl={longest}&{'n' * 256}="),
            (403, "sqs", "/", as_form, f"Action=SendMessage&QueueUrl={longest}q"),
            (403, "sqs", "/", as_form, f"Action=SendMessage&{'n' * 257}="),
            (200, "sqs", "/", as_form, "Action=" + "Get".ljust(256, "x")),
            (403, "sqs", "/", as_form, "Action=" + "Get".ljust(257, "x")),
            (403, "sns", "/", as_form, "Action=Publish&PhoneNumber=1"),
            (403, "sns", "/", as_form, "Action=CreateTopic&DataProtectionPolicy=1"),
            (403, "sns", "/", [as_json[0], "X-Amz-Target: A.Publish"], '{"a": "&Action=Subscribe&"}'),
            (200, "monitoring", "/service/G/operation/PutMetricData", ["Content-Type: application/cbor"], "x"),
            (403, "monitoring", "/service/G/operation/PutMetricStream", ["Content-Type: application/cbor"], "x"),
            (200, "bedrock-runtime", "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A%3Am%2Fm/invoke", [], "{}"),
            (403, "bedrock-runtime", f"/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A{STRANGER}%3Am/invoke", [], "{}"),
            (403, "bedrock-agent-runtime", "/agents/session", [], "{}")]:
        answer = client.request("POST", target, *headers, host=f"{service}.eu-west-1.amazonaws.com", body=body.encode())
        assert answer.status == status, (target, body[:100], answer.body)


def test_the_most_headers_are_signed_with_all_that_is_added(site, origin):
    client = use_preset(site)
    for count, status in (253, 200), (254, 431):  # with Host, X-Forward-To and Content-Length
        headers = [f"x-amz-meta-{n}: {n}" for n in range(count)]
        assert client.request("PUT", "/key", *headers, host=MINE, body=b"x").status == status


def test_the_most_headers_go_through_a_parent_with_all_that_is_added(site, origin):
    origin.answer(lambda request: reply())
    auth = {"type": "sigv4", "access_key": "api", "session_token": "api", "region": "a", "service": "s3"}
    site.set_policy({"url": f"http://{OTHER}", "secret": "api", "auth": auth, "addresses": PUBLIC_V4},
                    upstream={"proxy": {"url": f"http://{HOST}", "user": "agent", "secret": "api"}})
    headers = [f"x-amz-meta-{n}: {n}" for n in range(255)]
    assert Client(site, "proxy").get("/key", *headers, host=OTHER, port=80).status == 200
    assert origin.only_request.target == f"http://{OTHER}/key" and len(origin.only_request.headers) == 256 + 5


def test_a_signatures_scope_is_read_up_to_its_limit(site):
    client = use(site)
    for length, status in (255, 200), (256, 400):
        scope = "/20200101/eu-west-1/sqs/aws4_request".rjust(length, "K")
        assert client.get("/", f"Authorization: AWS4-HMAC-SHA256 Credential={scope}").status == status
