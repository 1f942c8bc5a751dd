"""The mutation scores of docs/mutation.md. Exits with 1 if one is below the target."""

import subprocess
import sys

BENCHES = ("fast", "ternary", "pointwise", "conv")
#: Enough mutants that 100 or more are left when the equivalent ones are taken out.
OPTIONS = ("--mutants", "160", "--seed", "2026", "--min-score", "90", "--no-html")

if __name__ == "__main__":
    mutate = [sys.executable, "-m", "bittrue", "mutate"]
    runs = [subprocess.run([*mutate, n, *OPTIONS], check=False) for n in sys.argv[1:] or BENCHES]
    sys.exit(max(run.returncode for run in runs))
