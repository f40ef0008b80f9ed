"""Schemathesis makes requests from the OpenAPI document, good and bad, and checks each reply against it."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.logs import simulated
from tests.support.processes import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.slow
def test_no_500_and_no_reply_outside_the_document(store, recs):
    recs.ingest(simulated(200))
    with Server(**store) as server:
        operations = sum(map(len, server.get("/openapi.json")[1]["paths"].values()))
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            CHECKS,
        ]
        command += [
            "--max-examples",
            "8",
            "--seed",
            "0",
            "--phases",
            "examples,coverage,fuzzing",
            "--suppress-health-check",
            "all",
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, server.log) == (0, ""), done.stdout[-5000:]
    assert operations > 0 and f"Tested: {operations}\n" in done.stdout
