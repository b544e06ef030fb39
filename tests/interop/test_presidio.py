"""PII detection through Presidio's real analyzer, with spaCy's small English model."""

from pathlib import Path

import pytest
from support.process import Process, output_of

HERE = Path(__file__).parent
SAMPLES = {
    "email": "Write to jo@example.com",
    "phone": "My phone is (415) 555-2671",
    "ssn": "It reads 536-22-1847",
    "credit_card": "Charge 4111 1111 1111 1111",
    "ip_address": "The login came from 203.0.113.7",
    "bank_account": "Pay into DE89370400440532013000",
    "mac_address": "The laptop has 3c:22:fb:0a:91:7e",
    "name": "I spoke to Margaret Thompson about it",
    "address": "She lives in San Francisco",
    "passport": "My passport is A12345678",
    "drivers_license": "My driver license is H12234567",
    "tax_id": "My taxpayer ITIN is 912-70-1234",
}


@pytest.fixture(scope="module")
def presidio_flags():
    python = Path(output_of("venv", HERE / "presidio-requirements.txt"), "bin", "python")
    with Process([python, HERE / "presidio_server.py", output_of("spacy-model")]) as server:
        url = server.wait_for_log(r"Listening on (\S+/)\n", timeout_s=180)[1]
        yield ["--feature-gates=PII=true", "--pii-analyzer=presidio", f"--pii-presidio-url={url}"]


def test_the_default_types_are_found_at_the_default_threshold(
    start_router, backend, presidio_flags
):
    router = start_router(*presidio_flags, backends=[backend])
    for name in ["email", "phone", "ssn", "credit_card", "ip_address"]:
        assert router.chat(SAMPLES[name]).json()["error"]["types"] == [name]
    for text in ["Why is the sky blue?", "Charge 4111 1111 1111 1112", SAMPLES["name"], ""]:
        assert router.chat(text).status == 200, text


def test_every_other_type_has_a_recognizer(start_router, backend, presidio_flags):
    flags = ["--pii-types", ",".join(SAMPLES), "--pii-score-threshold=0.4"]
    router = start_router(*presidio_flags, *flags, backends=[backend])
    for name, text in SAMPLES.items():
        assert name in router.chat(text).json()["error"]["types"]
    assert router.chat("Why is the sky blue?").status == 200


def test_text_beyond_one_window_is_analyzed(start_router, backend, presidio_flags):
    router = start_router(*presidio_flags, "--pii-presidio-timeout=25", backends=[backend])
    prose = "Nothing of note happened on that day. " * 1800
    assert router.chat(prose + SAMPLES["email"]).json()["error"]["types"] == ["email"]
