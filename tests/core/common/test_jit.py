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


def test_a_loop_is_compiled_again_just_when_something_in_it_has_changed(tmp_path):
    sources = {
        "plain": "STEP = 1\ndef describe(): return 'a step'",
        "inner": "from loops.plain import STEP, describe\n"
        "from rsvr.core.common.jit import jit\n@jit\ndef rise(x): return x + STEP",
        "outer": "from loops.inner import rise\n"
        "from rsvr.core.common.jit import jit\n@jit\ndef twice(x): return 2 * rise(x)",
    }
    script = "from loops.outer import twice; print(twice(10), len(twice.stats.cache_hits))"
    (tmp_path / "loops").mkdir()

    def answer_and_hits(old="", new=""):
        for name in sources:
            sources[name] = sources[name].replace(old, new)
            (tmp_path / f"loops/{name}.py").write_text(sources[name])
        lasting = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-B", "-c", script], env=lasting).split()

    assert answer_and_hits() == [b"22", b"0"]
    assert answer_and_hits("a step", "one step") == [b"22", b"1"]
    assert answer_and_hits("x + STEP", "x - STEP") == [b"18", b"0"]
    assert answer_and_hits("STEP = 1", "STEP = 3") == [b"14", b"0"]
