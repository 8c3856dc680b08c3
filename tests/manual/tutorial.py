"""Follows docs/tutorial.md in an empty folder, as a reader would. Usage: tutorial.py CHECKOUT FOLDER PORT

A `console` block is run, and must print the lines that it shows, in which `…` stands for anything. Any other block
follows a file's name: a `diff` is applied to that file, `xml` must be in it, and `rust` replaces it.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PROMPT = "customer> "
# The caller has run this already, to get the command that is being tried.
INSTALL = 'cargo install --locked --git "$AGENTML" agentml-cli\n'
BUILD_SECONDS, REPLY_SECONDS = 900, 30


@dataclass
class Block:
    language: str
    file: str | None
    text: str


def blocks(page: str) -> Iterator[Block]:
    for found in re.finditer(r"(?:^`([^`\n]+)`(?: has)?:\n\n)?^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        yield Block(language=found[2], file=found[1], text=found[3])


def pattern(text: str) -> str:
    """Matches whole lines. A line that is only `…` stands for any number of them."""
    lines = ("(?:.*\n)*?" if line == "…" else re.escape(line).replace("…", "(.*)") + "\n" for line in text.splitlines())
    return "(?m)^" + "".join(lines)


def patched(text: str, diff: str) -> str:
    old, new = ("".join(f"{line[1:]}\n" for line in diff.splitlines() if line[:1] != other) for other in "+-")
    matches = list(re.finditer(pattern(old), text))
    if len(matches) != 1:
        sys.exit(f"the file has these lines {len(matches)} times:\n{old}")
    for kept in matches[0].groups():
        new = new.replace("…", kept, 1)
    return text[: matches[0].start()] + new + text[matches[0].end() :]


class Shell:
    """One bash for the whole page, so that its folder, variables and jobs last."""

    def __init__(self, folder: Path) -> None:
        self.scratch, self.folder, self.commands = folder, folder, 0
        pipe = subprocess.PIPE
        self.bash = subprocess.Popen(["bash"], cwd=folder, stdin=pipe, stdout=pipe, text=True, start_new_session=True)

    def run(self, command: str, typed: str = "") -> tuple[bool, Path]:
        """Gives whether it succeeded, and the file that gets its output."""
        assert self.bash.stdin and self.bash.stdout
        self.commands += 1
        source, output = (self.scratch / f"{self.commands}.{kind}" for kind in ("in", "out"))
        source.write_text(typed)
        print(f"{{ {command}\n}} <'{source}' >'{output}' 2>&1; echo $? $PWD", file=self.bash.stdin, flush=True)
        status, folder = self.bash.stdout.readline().rstrip("\n").split(" ", 1)
        self.folder = Path(folder)
        return status == "0", output

    def follow(self, command: str, shown: str) -> None:
        print(f"$ {command}", flush=True)
        typed = "".join(f"{line.removeprefix(PROMPT)}\n" for line in shown.splitlines() if line.startswith(PROMPT))
        # Piped messages are printed back, and commands are not.
        wanted = pattern(re.sub(f"(?m)^{PROMPT}/.*\n", "", shown))
        is_page = command.startswith("agentml dev")
        is_job = is_page or command.endswith("&")
        is_poll = command.startswith("curl") and bool(shown)
        deadline = time.monotonic() + (BUILD_SECONDS if is_job else REPLY_SECONDS)

        succeeded, output = self.run(f"{command} &" if is_page else command, typed)
        while not re.search(wanted, output.read_text()):
            is_waiting = is_poll or (is_job and self.run("kill -0 $!")[0])
            if not is_waiting or time.monotonic() > deadline:
                sys.exit(f"it should have printed:\n{shown}\nIt printed:\n{output.read_text()}")
            time.sleep(0.2)
            if is_poll:
                succeeded, output = self.run(command)
        if succeeded == shown.startswith("error"):
            sys.exit(f"it has {'succeeded' if succeeded else 'failed'}, and printed:\n{output.read_text()}")
        if is_page:
            self.run("kill $!; wait $!")


def apply(block: Block, shell: Shell, checkout: Path) -> None:
    match block:
        case Block("console", None, text):
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
                shell.follow(command, shown)
                if command.startswith("cd "):
                    # With the project's own versions, most dependencies have been built already.
                    shutil.copy(checkout / "Cargo.lock", shell.folder)
        case Block("diff", str(file), diff):
            (shell.folder / file).write_text(patched((shell.folder / file).read_text(), diff))
        case Block("rust", str(file), text):
            (shell.folder / file).write_text(text)
        case Block("xml", str(file), text):
            if " ".join(text.split()) not in " ".join((shell.folder / file).read_text().split()):
                sys.exit(f"{file} does not have:\n{text}")
        case _ if block.text != INSTALL:
            sys.exit(f"nothing can be done with this block:\n{block.text}")


def main(checkout: Path, folder: Path, port: str) -> None:
    page = (checkout / "docs/tutorial.md").read_text().replace("127.0.0.1:3000", f"127.0.0.1:{port}")
    shell = Shell(folder)
    try:
        for block in blocks(page):
            apply(block, shell, checkout)
    finally:
        os.killpg(shell.bash.pid, signal.SIGTERM)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
