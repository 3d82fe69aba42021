#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Usage: foreign.py TEST ARGUMENT...

Judges what `tsync export` and `tsync correlate` write by what trace-cmd and perf read.
Each TEST is a function below; the arguments that it does not name are tsync's recordings.
"""
import bisect
import collections
import ctypes
import json
import re
import subprocess
import sys

Event = collections.namedtuple("Event", "stream pid cpu time name rest")
CLOCK_FIELDS = {"local_clock": "local_ns", "sched_clock": "sched_ns", "MONOTONIC": "mono_ns"}
SLACK_NS = 10000
SCRIPT_LINE = re.compile(r" *(-?\d+) +(?:\[(-?\d+)\] +)?([\d.]+): (.*)")
REPORT_LINE = re.compile(
    r"(?:\s*(\S+): )?.*?-(-?\d+) +\[(\d+)\] *(\d+\.?\d*): (\w+): *(.*)")


def run(*command):
    """The tools must neither fail nor complain, but for lacking the guest's symbols or unwinder."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    complaints = re.sub(r"(No kallsyms or vmlinux|unwind: target platform)\b.*\n", "", done.stderr)
    assert not done.returncode and not complaints, f"{command}: {done.stderr}"
    return done.stdout


def report(*paths):
    inputs = [word for path in paths for word in ("-i", path)]
    events = []
    text = run("trace-cmd", "report", "-t", *inputs)
    for line in re.sub(r"CPU:\d+ \[\d* ?EVENTS DROPPED\]\n", "", text).split("\n"):
        if match := REPORT_LINE.match(line):
            stream, pid, cpu, time, name, rest = match.groups()
            events.append(Event(stream, int(pid), int(cpu), int(time.replace(".", "")), name, rest))
        else:
            assert re.search(r"^$|cpus=\d+$|is empty$", line), line
    return events


def same_as_dump(*recordings):
    """trace-cmd interleaves the exported files into the events of `tsync dump`."""
    files = run("tsync", "export", "--format", "trace.dat", "-o", "export.dat", *recordings).split()
    machines = json.loads(run("tsync", "check", "--json", *recordings))["machines"]
    names = {path.split("/")[-1]: machine["name"] for path, machine in zip(files, machines)}
    theirs, ours = collections.defaultdict(list), collections.defaultdict(list)
    events = report(*names)
    for event in events:
        assert "FIND FIELD" not in event.rest and "FAILED" not in event.rest, event
        machine = names[event.stream] if len(names) > 1 else machines[0]["name"]
        theirs[machine, event.cpu].append((event.time, event.name, event.pid))
    for line in run("tsync", "dump", "--json", *recordings).split("\n")[:-1]:
        event = json.loads(line)
        ours[event["machine"], event["cpu"]].append(
            (event["ts"], event["event"], event.get("pid", -1)))
    assert events and all(a.time <= b.time for a, b in zip(events, events[1:])), "out of order"
    for cpu in ours.keys() | theirs.keys():
        assert ours[cpu] == theirs[cpu], next(
            (pair for pair in zip(ours[cpu], theirs[cpu]) if pair[0] != pair[1]), cpu)
    print(f"{len(events)} events are the same")


class KsharkLink(ctypes.Structure):
    _fields_ = [("guest", ctypes.c_int), ("host", ctypes.c_int), ("name", ctypes.c_char_p),
                ("cpus", ctypes.c_int), ("threads", ctypes.POINTER(ctypes.c_int))]


def kernelshark(*recordings):
    """KernelShark's library loads every event, and finds the vCPUs for its KVM combo plot."""
    files = run("tsync", "export", "--format", "trace.dat", "-o", "export.dat", *recordings).split()
    machines = json.loads(run("tsync", "check", "--json", *recordings))["machines"]
    kshark = ctypes.CDLL("libkshark.so.2")
    context, entries, links = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.POINTER(KsharkLink)()
    assert kshark.kshark_instance(ctypes.byref(context))
    for i, path in enumerate(files):
        assert kshark.kshark_open(context, path.encode()) == i
    assert kshark.kshark_load_all_entries(context, ctypes.byref(entries)) == \
        run("tsync", "dump", *recordings).count("\n")
    count = kshark.kshark_tracecmd_get_hostguest_mapping(ctypes.byref(links))
    found = [(link.host, link.guest, link.name.decode(), link.threads[:link.cpus])
             for link in links[:count]]
    assert found and found == [
        (0, i, machine["name"], [cpu["vcpu"]["thread"] for cpu in machine["cpus"]])
        for i, machine in enumerate(machines) if i], found


class Runs:
    """From the host's ftrace: each vCPU's entries, and the exits that follow them."""

    def __init__(self, path, recordings):
        guest = json.loads(run("tsync", "check", "--json", *recordings))["machines"][1]
        cpus = {cpu["vcpu"]["thread"]: cpu["cpu"] for cpu in guest["cpus"]}
        self.events = collections.defaultdict(list)
        for event in report(path):
            self.events[cpus[event.pid]].append((event.time, event.name))

    def hold(self, cpu, time):
        if cpu is None:
            return any(self.hold(cpu, time) for cpu in list(self.events))
        events = self.events[cpu]
        n = bisect.bisect(events, (time, "kvm_ex"))
        return 0 < n < len(events) and events[n - 1][1] == "kvm_entry"


def correlate(path, recordings):
    before = open(path, "rb").read()
    result = json.loads(
        run("tsync", "correlate", "--json", "-i", path, "-o", "on-host-" + path, *recordings))
    assert open(path, "rb").read() == before, "the input changed"
    return result


def judge(before, after, runs, result):
    """Events are the same but for their times, which are now in runs, and were not before.

    ftrace's runs are a little shorter than tsync's, so an ambiguous event may miss them.
    """
    def timeless(events):
        return collections.Counter(event._replace(time=0) for event in events)

    assert len(before) > 50 and timeless(before) == timeless(after), "the events differ"
    outside = [event for event in after if not runs.hold(event.cpu, event.time)]
    ambiguous = sum(cpu["ambiguous"] for cpu in result["cpus"])
    assert len(outside) <= ambiguous, f"{len(outside)} are outside their runs: {outside[0]}"
    assert not all(runs.hold(event.cpu, event.time) for event in before), "nothing to correct"
    print(f"{len(after)} events; {len(outside)} outside their runs; {ambiguous} ambiguous; "
          f"error {max(cpu['error_ns'] for cpu in result['cpus'])} ns")


def within(result, events, recordings, window):
    """A far tighter bound than a run: each event lies in a window of the guest's tsync events.

    window(events, i) gives the first and last of one that is about event i, or a false value.
    """
    field = CLOCK_FIELDS[result["cpus"][0]["clock"]]
    clocks, cpus, windows = [], collections.defaultdict(list), collections.defaultdict(list)
    for line in run("tsync", "dump", "--json", *recordings).split("\n")[:-1]:
        if '"machine":"host"' not in line:
            event = json.loads(line)
            cpus[event["cpu"]].append(event)
        elif '"event":"clock"' in line:
            clocks.append(json.loads(line))
    for own in cpus.values():
        for i in range(1, len(own) - 1):
            if ends := window(own, i):
                windows[own[i]["pid"]].append((ends[0]["ts"] - SLACK_NS, ends[1]["ts"] + SLACK_NS))
    stray = []
    for event in events:
        clock = min(clocks, key=lambda clock: abs(clock[field] - event.time))
        time = event.time - clock[field] + clock["ts"]
        if not any(start <= time <= end for start, end in windows[event.pid]):
            stray.append(event)
    assert events and len(stray) <= sum(cpu["ambiguous"] for cpu in result["cpus"]), stray
    print(f"{len(events) - len(stray)} of {len(events)} lie where tsync saw the same happen")


def corrected_dat(path, host_trace, *recordings):
    """tsync's probe runs first, so a switch also lies between its own and the next event."""
    result = correlate(path, recordings)
    after = report("on-host-" + path)
    judge(report(path), after, Runs(host_trace, recordings), result)
    assert all(a.time <= b.time for a, b in zip(after, after[1:])), "out of order"
    if result["cpus"][0]["clock"] in CLOCK_FIELDS:
        within(result, [event for event in after if event.name == "sched_switch"], recordings,
               lambda events, i: events[i]["event"] == "sched_switch" and events[i:i + 2])


def perf_events(path, strict):
    """Every record that has a time. perf warns of the order in a file whose clock stepped."""
    command = ["perf", "script", "-i", path, "--ns", "-G", "--show-task-events",
               "--show-mmap-events", "-F", "-comm,-sym,-symoff,-dso"]
    text = run(*command) if strict else subprocess.run(
        command, check=True, capture_output=True, text=True).stdout
    events = []
    for line in text.splitlines():
        pid, cpu, time, rest = SCRIPT_LINE.match(line).groups()
        if float(time):
            events.append(Event(None, int(pid), cpu and int(cpu), int(time.replace(".", "")),
                                "cpu-clock" if " cpu-clock" in rest else "other", rest))
    return events


def record_counts(path):
    text = subprocess.run(["perf", "report", "--stats", "-i", path], check=True,
                          capture_output=True, text=True).stdout
    counts = re.findall(r"(\w+) events: +(\d+)", text)
    assert counts, text
    return [pair for pair in counts if pair[0] not in ("TOTAL", "COMPRESSED", "TIME_CONV")]


def corrected_perf(path, host_trace, *recordings):
    """cpu-clock samples also lie in a timer's handler under their task, which needs no CPU."""
    result = correlate(path, recordings)
    after = perf_events("on-host-" + path, True)
    judge(perf_events(path, False), after, Runs(host_trace, recordings), result)
    assert record_counts(path) == record_counts("on-host-" + path), "records are missing"
    within(result, [event for event in after if event.name == "cpu-clock"], recordings,
           lambda events, i: events[i]["event"] == "hrtimer_expire_entry" and next(
               (events[i], end) for end in events[i:i + 99] + events[-1:]
               if end["event"] == "hrtimer_expire_exit" or end is events[-1]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
