#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Judges snapshots and recovered recordings. Usage: crash.py FUNCTION ARGUMENT..."""
import json
import mmap
import os
import random
import struct
import subprocess
import sys
import tempfile
import time


def require(condition, complaint):
    if not condition:
        sys.exit(complaint)


def tsync(*arguments):
    return subprocess.run(["tsync", *arguments], check=True, stdout=subprocess.PIPE).stdout


def events(*files):
    return [json.loads(line) for line in tsync("dump", "--json", *files).splitlines()]


def words(tag, files):
    """The marks of last-words, as (number, its own clock, ts): each intact, and none skipped."""
    found = []
    for line in tsync("dump", "--json", *files).splitlines():
        if f'"text":"{tag} '.encode() not in line:
            continue
        event = json.loads(line)
        _, number, raw_ns, padding = event["text"].split(" ")
        number = int(number)
        require(padding == chr(ord("a") + number % 26) * (1 + number * 7 % 97), f"torn: {event}")
        require(not found or number == found[-1][0] + 1, f"after {found[-1:]} comes {event}")
        found.append((number, int(raw_ns), event["ts"]))
    require(found, f"no mark '{tag}' in {files}")
    return found


def witnessed(dump, tag):
    """How many marks the writer had seen succeed, by its own memory in the dump."""
    name = f"witness of {tag}".encode().ljust(32, b"\0")
    with open(dump, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as memory:
        at = memory.find(name)
        require(at >= 0, f"{dump} has no witness of {tag}")
        return struct.unpack_from("<Q", memory, at + len(name))[0]


def last_word(dump, tag, *files):
    """The last mark is the last that the writer saw succeed, or the one that it was writing."""
    written, found = witnessed(dump, tag), words(tag, files)
    print(f"{written} marks written; {found[0][0]} to {found[-1][0]} recovered")
    require(found[-1][0] in (written - 1, written), "that is not the last")


def absolute_times(tag, file):
    """Each mark lies between the writer's reading of the clock before it and the next one."""
    found = words(tag, [file])
    require(len(found) > 5, f"only {found}")
    for (_, before, ts), (_, after, _) in zip(found, found[1:]):
        require(before <= ts <= after, f"{ts} is not between {before} and {after}")


def named(*files):
    """Every task that was switched to has a name."""
    switches = [event for event in events(*files) if event["event"] == "sched_switch"]
    require(switches, "no switch")
    for event in switches:
        require(event["next_comm"] not in (None, "", "<...>", "?"), f"unnamed: {event}")


def blocks_of(path):
    """The bytes of each block in a recording, by (ring, CPU, seq)."""
    blocks, at = {}, 0
    with open(path, "rb") as file:
        data = file.read()
    while at < len(data):
        kind, ring, cpu, seq, length = struct.unpack_from("<9xBxBH2xII", data, at)
        at += 24 + length
        if kind == 0:
            blocks[ring, cpu, seq] = blocks.get((ring, cpu, seq), b"") + data[at - length:at]
    return blocks


def monitor(command):
    subprocess.run(["bash", "-c", 'host_monitor "$0"', command], check=True)


def take_dumps(count, tag, memory):
    """Stops the machine at random moments, and recovers dumps of it into 0/, 1/ and so on."""
    moments = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        dump = f"{scratch}/dump"
        for number in range(int(count)):
            time.sleep(moments.uniform(0, 0.03))
            monitor("stop")
            monitor(f'pmemsave 0 {memory} "{dump}"' if number % 2 else f"dump-guest-memory {dump}")
            monitor("cont")
            (machine,) = json.loads(tsync("recover", "--json", "-o", str(number), dump))["machines"]
            require(not machine["damaged_blocks"] and not machine["missing"], f"holes: {machine}")
            last_word(dump, tag, machine["file"])
            os.remove(dump)


def match_live(count, live):
    """Recovered blocks have the bytes that a live reader got, wherever that kept up."""
    truth, total, whole, unfinished = blocks_of(live), 0, 0, 0
    for number in range(int(count)):
        for key, block in blocks_of(f"{number}/host.tsync").items():
            known = truth.get(key, b"")
            require(known[:len(block)] == block[:len(known)], f"dump {number}: {key} differs")
            total += 1
            whole += len(block) <= len(known)
            unfinished += len(block) < len(known)
    print(f"{whole} of {total} blocks compared in full, {unfinished} of them unfinished")
    require(whole > total / 4 and unfinished >= int(count), "that is too few")


globals()[sys.argv[1]](*sys.argv[2:])
