import subprocess
import sys

from tests.serve.support import url_of


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(start, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{url_of(start())}/openapi.json",
        "--checks",
        checks,
    ]
    options = [
        "--seed",
        "1",
        "--max-examples",
        "10",
        "--phases",
        "examples,fuzzing",
        "--suppress-health-check",
        "all",
    ]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "passed" in result.stdout
