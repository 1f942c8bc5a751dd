"""The mutation scores of docs/mutation.md. Exits with 1 if one is below the target."""

import subprocess
import sys

TARGET_PERCENT = 90
#: Mutants and seed.
RUNS = {"fast": (130, 3), "ternary": (120, 1), "pointwise": (130, 2), "conv": (130, 2)}

if __name__ == "__main__":
    statuses = []
    for name in sys.argv[1:] or RUNS:
        mutants, seed = RUNS[name]
        options = f"--mutants {mutants} --seed {seed} --min-score {TARGET_PERCENT} --no-html"
        command = [sys.executable, "-m", "bittrue", "mutate", name, *options.split()]
        statuses.append(subprocess.run(command, check=False).returncode)
    sys.exit(max(statuses))
