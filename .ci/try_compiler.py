"""With the compiler in CXX, each kind of model is right and survives a mistake, or is refused."""

import os
import tempfile
from pathlib import Path

import tmbpy as tmb

TEMPLATE = """#include <TMB.hpp>
std::vector<double> scales = {1, 2};
template <class Type> Type objective_function<Type>::operator()() {
  DATA_INTEGER(k);
  DATA_STRING(name);
  PARAMETER(x);
  std::ostringstream text;
  text << name << k;
  if (k < 0) throw std::runtime_error(text.str().replace(0, 1, "N"));
  return scales[k] * x * x;
}
"""


def python_model(k, name, x):
    if k < 0:
        raise RuntimeError(f"Name{k}")
    return [1, 2][k] * x * x


def message(model, k):
    try:
        tmb.make_adfun(model, {"k": k, "name": "name"}, {"x": 3.0})
    except tmb.ModelError as error:
        return str(error)
    return ""


with tempfile.TemporaryDirectory() as os.environ["TMBPY_CACHE_DIR"]:
    (template := Path(os.environ["TMBPY_CACHE_DIR"], "template.cpp")).write_text(TEMPLATE)
    for name, model in ("A Python model", python_model), ("A template", template):
        if (refusal := message(model, 1)) and model is template:
            assert "pip install" in refusal, refusal
            print(f"{name} is refused: {refusal}")
            continue
        assert tmb.make_adfun(model, {"k": 1, "name": "name"}, {"x": 3.0}).gr() == [12]
        assert "Name-1" in message(model, -1), message(model, -1)
        assert "out of" in message(model, 2) and "[k] * x * x" in message(model, 2), message(model, 2)
        print(f"{name} works.")
