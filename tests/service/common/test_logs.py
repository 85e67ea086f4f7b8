import json
import subprocess
import sys

SCRIPT = """
import logging
from rsvr.service.common.logs import configure_logging, log_context

configure_logging("debug")
cell = "Ada " + "Lovelace"
logger = logging.getLogger("rsvr.test")
with log_context(request_id="r1"), log_context(job_id="j1"):
    try:
        float(cell)
    except ValueError:
        logger.exception("two\\nlines", extra={"rows": 3})
logger.debug("after")
logging.getLogger("sqlalchemy.engine").info(cell)
for _ in range(5):
    logging.getLogger("dbos").warning("no database")
"""


def test_lines_are_json_with_ids_and_without_data():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    failure, after, outage = map(json.loads, log.splitlines())
    assert (failure["request_id"], failure["job_id"], failure["rows"]) == ("r1", "j1", 3)
    assert failure["exception"] == "ValueError"
    assert "job_id" not in after
    assert outage["message"] == "no database"
    assert "Lovelace" not in log
