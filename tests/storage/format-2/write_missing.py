"""Save each case of tests/every_model.py that has no file here yet. A file that exists is never rewritten.

Run it as: PYTHONPATH=tests python tests/storage/format-2/write_missing.py
"""

import json
from pathlib import Path

from every_model import CASES

import nearkin as nk

if __name__ == "__main__":
    for name, case in CASES.items():
        path = Path(__file__).with_name(f"{name}.nk")
        if not path.exists():
            model = case.fit()
            answers = {method: values.tolist() for method, values in case.answers(model).items()}
            path.with_suffix(".json").write_text(json.dumps(answers) + "\n")
            nk.save(model, path)
            print(f"wrote {path.name}")
