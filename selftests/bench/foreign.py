#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Usage: foreign.py cost COMMAND...   the least CPU seconds of five runs, and the most KiB resident
       foreign.py repeat IN OUT N   a perf.data with its records N times over
"""
import resource
import struct
import subprocess
import sys


def cost(*command):
    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(["time", "-f", "%M", *command], check=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return sum(after[:2]) - sum(before[:2]), int(done.stderr.split()[-1])

    seconds, resident = zip(*(once() for _ in range(5)))
    print(min(seconds), max(resident))


def repeat(source, target, count):
    data = bytearray(open(source, "rb").read())
    start, size = struct.unpack_from("<2Q", data, 40)
    growth = size * (int(count) - 1)
    struct.pack_into("<Q", data, 48, size + growth)
    features = bin(int.from_bytes(data[72:104], "little")).count("1")
    for at in range(start + size, start + size + 16 * features, 16):
        struct.pack_into("<Q", data, at, struct.unpack_from("<Q", data, at)[0] + growth)
    with open(target, "wb") as to:
        to.writelines([data[:start], *[data[start:start + size]] * int(count), data[start + size:]])


globals()[sys.argv[1]](*sys.argv[2:])
