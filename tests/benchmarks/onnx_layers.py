"""Compares the references with onnxruntime on each layer of a model: MODEL [NAME=VALUE]..."""

import sys
from pathlib import Path

from suites.onnx.reading.layers import layers_of
from tests.support.onnx_models import disagreement

if __name__ == "__main__":
    dims = {name: int(size) for name, size in (word.split("=") for word in sys.argv[2:])}
    found = [
        (disagreement(entry.case.layer), entry.case.id) for entry in layers_of(Path(sys.argv[1]), dims, None)
    ]
    print(f"{len(found)} layers. The largest differences, as a share of the output's largest number:")
    for share, case_id in sorted(found, reverse=True)[:5]:
        print(f"{share:.2g}  {case_id}")
