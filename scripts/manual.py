#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Usage: manual.py TSYNC [PAGE]. Rewrites the COMMANDS of tsync(1) from that program's --help.

The result is committed, since a cross build cannot run the program.
"""
import pathlib
import re
import subprocess
import sys

OPTION = re.compile(r"  ((?:-\w, )?--[\w-]+(?: (?:[A-Z\[][A-Z\[\]=|]+|N)(?= |$))?) *(.*)")


def help_of(*words):
    return subprocess.check_output([sys.argv[1], *words, "--help"], text=True)


def escape(text):
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + text if text.startswith(".") else text


def styled(text):
    """Capitals stand for values, and the rest is typed as it is."""
    return r"\fB" + re.sub(r"\b[A-Z_]+\b", r"\\fI\g<0>\\fB", escape(text)) + r"\fR"


def section(command):
    lines = [f".SS {command}"]
    for line in help_of(command).splitlines():
        if line.startswith("Usage: "):
            lines += [styled(line.removeprefix("Usage: ")), ".PP"]
        elif line.startswith("Example: "):
            lines += ["Example:", ".EX", escape(line.removeprefix("Example: ")), ".EE"]
        elif option := OPTION.fullmatch(line):
            lines += [".TP", styled(option[1]), escape(option[2])]
        else:
            lines.append(escape(line.strip()) or ".PP")
    return "\n".join(filter(None, lines)).replace(".PP\n.TP", ".TP") + "\n"


page = pathlib.Path(sys.argv[2] if sys.argv[2:] else f"{sys.path[0]}/../docs/man/tsync.1")
head, tail = re.fullmatch(r"(.*\.SH COMMANDS\n[^\n]*\n).*?(\.SH .*)", page.read_text(), re.S).groups()
commands = re.findall(r"^  ([a-z]+) ", help_of(), re.M)
page.write_text(head + "".join(map(section, commands)) + tail)
