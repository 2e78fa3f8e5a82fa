"""Writes recorded.json afresh, or just the named fits. It needs Rscript with glmmTMB and jsonlite."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent

if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent))
    import formula_cases as cases

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases.simulated().to_csv(folder / "data.csv", index=False)
        cases.new_rows().to_csv(folder / "new.csv", index=False)
        fits = {name: cases.FITS[name] for name in sys.argv[1:] or cases.FITS}
        (folder / "cases.json").write_text(json.dumps({"fits": fits, "designs": cases.DESIGNS}))
        subprocess.run(["Rscript", HERE / "record.R", folder], check=True)
        results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    results = (cases.recorded() if sys.argv[1:] else {}) | results
    lines = [
        f"{json.dumps(name)}: {json.dumps(each, separators=(',', ':'))}" for name, each in results.items()
    ]
    cases.RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
