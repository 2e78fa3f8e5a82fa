"""What newer versions of Python bring to the reading of a model."""

import subprocess
import sys

import pytest

import tmbpy as tmb

TYPED = """import tmbpy as tmb
def helper(x):
    return (lambda z: z * z)(x)

@tmb.model
def typed(x):
    return 2 * helper(x)

print("value", tmb.make_adfun(typed, {}, {"x": 3.0}).fn())
def helper(x):
    return x

print("value", tmb.make_adfun(typed, {}, {"x": 3.0}).fn())
"""

ANNOTATED = """import dataclasses, tmbpy as tmb
@dataclasses.dataclass
class Pair:
    a: Undefined
    b: Undefined
@tmb.model
def annotated(x: Undefined) -> Undefined:
    def inner(z: Undefined[x]) -> Undefined:
        return Pair(z, z).b
    y: Undefined = inner(x)
    return y * y
"""


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older prompts keep no source")
def test_a_model_typed_at_the_prompt():
    done = subprocess.run([sys.executable, "-iq"], input=TYPED, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["value 18.0", "value 6.0"], done.stderr


@pytest.mark.skipif(sys.version_info < (3, 14), reason="older versions evaluate annotations at once")
def test_annotations_are_never_evaluated(tmp_path):
    (file := tmp_path / "annotated.py").write_text(ANNOTATED)
    assert tmb.make_adfun(file, {}, {"x": 3.0}).fn() == 9
