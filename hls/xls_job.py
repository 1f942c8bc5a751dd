"""Runs XLS: `xls_job.py JOB.json OUTPUT.v`.

It imports nothing of bittrue's, since XLS's wheel may need another Python than bittrue runs on.
"""

import json
import sys
from pathlib import Path

import xls

if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text("utf-8"))
    for name, source in job["imports"]:
        Path(f"{name}.x").write_text(source, "utf-8")
    try:
        ir = xls.convert_dslx_to_ir(
            job["source"], f"{job['kernel']}.x", job["kernel"], additional_search_paths=["."]
        )
        package = xls.Package.parse_ir(xls.optimize_ir(ir, job["top"]))
        verilog = package.schedule_and_codegen(**job["options"]).get_verilog_text()
    except RuntimeError as error:
        sys.exit(" ".join(f"error: {error}".split()))
    Path(sys.argv[2]).write_text(verilog, "utf-8")
