import os
import subprocess
import sys


def test_loops_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "loop.py").write_text("from rsvr.core.common.jit import jit\nprint(jit(lambda x: x + 1)(2))")
    # A file in a folder's place stops even the superuser.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert subprocess.check_output([sys.executable, tmp_path / "loop.py"], env=os.environ | folders) == b"3\n"
