"""The `bittrue` command."""

import io
import sys
import traceback

from bittrue.errors import DeviceError, InputError, ToolError

__all__ = ["main"]

_STATUS = {DeviceError: 1, InputError: 2, ToolError: 3}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may be plain ASCII.
    try:
        from bittrue.cli.app import app

        app(prog_name="bittrue")
    except (DeviceError, InputError, ToolError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(_STATUS[type(error)])
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(3)
    except Exception:
        # Python's own status would be 1, which says that the device is wrong.
        traceback.print_exc()
        print("error: this is a fault in bittrue, not in the device", file=sys.stderr)
        sys.exit(3)
