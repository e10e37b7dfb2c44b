"""Shell examples: splitting them into commands, and running them so that no failure goes unseen."""

import re
import subprocess
from pathlib import Path

LANGUAGES = {"console", "shell-session", "bash", "sh", "shell"}
UNREACHED = "the rest of the cell did not run"

# A failure inside $(...) ends only that subshell, so the subshell signals its parent.
# So does a misspelt command, which not even "|| true" may hide.
_STRICT = """set -Eeo pipefail
trap 'exit 1' USR1
trap '((BASH_SUBSHELL == 0)) || kill -USR1 $$' ERR
trap 'exit 127' USR2
command_not_found_handle() { echo "$1: command not found" >&2; kill -USR2 $$; return 127; }
"""
# "set -e" overlooks a failure to the left of "&&". This line turns it into one that counts.
_CHECK_STATUS = "_status=$?; ((_status == 0)) || exit $_status"


def commands(text: str, prompts: bool = True) -> list[str]:
    """The commands of an example, without prompts. A backslash continues one on the next line."""
    found = []
    for line in re.split(r"(?<!\\)\n", text):
        if not line.strip():
            continue
        if prompts and not line.startswith("$ "):
            raise ValueError(f"{line!r} does not start with '$ '; the build supplies the output")
        found.append(line.removeprefix("$ "))
    return found


def folders_entered(lines: list[str]) -> list[str]:
    return [move[1] for line in lines if (move := re.fullmatch(r"cd ([^;&|]+)", line.strip()))]


def run_by_ci(command: str, root: Path) -> bool:
    """Whether each step of a command is, word for word, an unindented line of ``.ci/run``."""
    script = root / ".ci" / "run"
    lines = script.read_text(encoding="utf-8").splitlines() if script.is_file() else []
    steps = re.sub(r"\s+#.*", "", command).split("&&")
    return all(step.strip() in lines and not step.startswith("#") for step in steps)


def run_strictly(script: str, preamble: str) -> subprocess.CompletedProcess[str]:
    """Run a Bash script that stops at the first line that fails."""
    *earlier, last = [f"{statement}\n{_CHECK_STATUS}\n" for statement in _statements(script)] or [""]
    checked = "".join([f"trap 'echo {UNREACHED} >&2' EXIT\n", *earlier, "trap - EXIT\n", last])
    return _bash("-c", _STRICT + preamble + checked)


def _statements(script: str) -> list[str]:
    """Group lines into complete statements. Bash's own parser says where one ends."""
    statements = [""]
    for line in script.splitlines():
        statements[-1] += line + "\n"
        if not line.endswith("\\") and not _bash("-n", "-c", statements[-1]).stderr:
            statements.append("")
    return [statement for statement in statements if statement.strip()[:1] not in ("", "#")]


def _bash(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["bash", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
