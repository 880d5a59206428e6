"""A container under netpolicy-oci, as its user sees it."""

from support.mocks import HOST
from support.site import SECRET, output_of

CALL = f"curl -sS https://{HOST}/"


def test_an_unchanged_image_calls_an_api_with_a_credential_that_it_never_holds(engine, origin):
    engine.serve()
    assert output_of(engine.run("echo plain", runtime=None)) == "plain\n"
    assert output_of(engine.run(CALL, "--name", "worker")) == "hello"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
