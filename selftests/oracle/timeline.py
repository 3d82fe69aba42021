#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Usage: timeline.py TEST ARGUMENT...

Judges the output of `tsync dump` and `tsync check` by other means than theirs.
Each TEST is a function below; the arguments that it does not name go to tsync.
"""
import collections
import dataclasses
import json
import re
import subprocess
import sys


def run(command, args):
    return subprocess.run(["tsync", command, "--json", *args], check=True,
                          stdout=subprocess.PIPE, text=True).stdout


def dump(*args):
    events = json.loads("[" + run("dump", args).rstrip().replace("\n", ",") + "]")
    assert all(a["ts"] <= b["ts"] for a, b in zip(events, events[1:])), "time went back"
    return events


def check(*args):
    return json.loads(run("check", args))


def relay(count, *args):
    """Marks `relay N`, written in turn on several machines, come out in that order."""
    turns = [int(e["text"].split()[1]) for e in dump(*args)
             if e["event"] == "mark" and e["text"].startswith("relay ")]
    assert [turn for turn in turns if turn < int(count)] == list(range(int(count))), turns


def contained(least, least_moves, *args):
    """At least so many guest events, each inside a run of its vCPU, as that changes host CPUs."""
    threads = {(machine["name"], cpu["cpu"]): cpu["vcpu"]["thread"]
               for machine in check(*args)["machines"] for cpu in machine["cpus"] if cpu["vcpu"]}
    running, moves, last_on, count = {}, collections.Counter(), {}, 0
    for event in dump(*args):
        thread = threads.get((event["machine"], event["cpu"]))
        if thread:
            assert thread in running.values(), event
            count += 1
        elif event["event"] == "kvm_entry":
            running[event["cpu"]] = event["pid"]
            moves[event["pid"]] += last_on.get(event["pid"], event["cpu"]) != event["cpu"]
            last_on[event["pid"]] = event["cpu"]
        elif event["event"] != "beacon_done":
            running[event["cpu"]] = None
    print(f"{count} guest events; moves between host CPUs: {dict(moves)}")
    assert count >= int(least) and all(moves[t] >= int(least_moves) for t in threads.values())


def guest_times(*args):
    """The time of each guest record, which its CPU and the marks and samples before it name."""
    times = {}
    for event in dump(*args):
        if event["event"] == "clock" and event["machine"] != "host":
            times[event["cpu"], event["raw_ns"]] = event
        elif event["event"] == "mark" and event["machine"] != "host":
            times[event["text"]] = event
    return times


def bounded(method, *files):
    """Where a method places a guest's event, its bound holds the exact time."""
    exact, other = guest_times(*files), guest_times("--sync", method, *files)
    both = exact.keys() & other.keys()
    assert len(both) >= 4, f"only {len(both)} events are placed by both"
    for key in both:
        assert abs(other[key]["ts"] - exact[key]["ts"]) <= other[key]["error_ns"], \
            (exact[key], other[key])
    print(max(abs(other[key]["ts"] - exact[key]["ts"]) for key in both),
          max(other[key]["error_ns"] for key in both))


def wall_clock(path):
    """A guest's mark holds the host's date before it was written, and the next one after."""
    marks = [e for e in dump(path) if e["event"] == "mark" and e["text"].startswith("date ")]
    assert len(marks) >= 2
    for mark, after in zip(marks, marks[1:]):
        assert int(mark["text"][5:]) <= mark["ts"] <= int(after["text"][5:]), (mark, after)


FTRACE_SWITCH = re.compile(r"\[(\d+)\].* sched_switch: prev_comm=(.*) prev_pid=(\d+) prev_prio=\S+ "
                           r"prev_state=(\S+) ==> next_comm=(.*) next_pid=(\d+) ")
FTRACE_WAKING = re.compile(r"-(\d+) +\[(\d+)\].* sched_waking: comm=(.*) pid=(\d+) ")


def state(letters):
    """A zombie can be reaped from another CPU between one tracer's look and the other's."""
    return letters.replace("X", "Z")


@dataclasses.dataclass(eq=False)
class Name:
    """The kernel announces a rename before making it, and PREEMPT_RT can switch in between."""
    announced: str
    old: str

    def __eq__(self, other):
        return other in (self.announced, self.old)


def like_ftrace(least, trace, path):
    """On each CPU, ftrace's switches and wakings are one unbroken stretch of ours."""
    theirs, ours = collections.defaultdict(list), collections.defaultdict(list)
    with open(trace, encoding="utf-8") as lines:
        for line in lines:
            if match := FTRACE_SWITCH.search(line):
                theirs[int(match[1])].append((match[2], match[3], state(match[4]),
                                              match[5], match[6]))
            # A task that wakes itself has interrupts on, so the two may order it differently.
            elif (match := FTRACE_WAKING.search(line)) and match[1] != match[4]:
                theirs[int(match[2])].append(match.group(3, 4))
    renaming, before = {}, {}

    def name(event, whose):
        return Name(event[whose + "comm"], renaming.get(event[whose + "pid"]))
    for e in dump(path):
        if e["event"] == "sched_switch":
            ours[e["cpu"]].append((name(e, ""), str(e["pid"]), state(e["prev_state"]),
                                   name(e, "next_"), str(e["next_pid"])))
            if e["prev_state"] == "S":
                renaming.pop(e["pid"], None)
        elif e["event"] == "sched_waking" and e["pid"] != e["target_pid"]:
            ours[e["cpu"]].append((name(e, "target_"), str(e["target_pid"])))
        elif e["event"] == "task_rename" and e["pid"] == e["target_pid"]:
            renaming[e["pid"]] = before.get(e["cpu"])
        if "comm" in e:
            before[e["cpu"]] = e.get("next_comm", e["comm"])
    assert sum(map(len, theirs.values())) >= int(least)
    for cpu, wanted in theirs.items():
        have = ours[cpu]

        def common(start, have=have, wanted=wanted):
            pairs = zip(range(start, len(have)), wanted)
            return next((i - start for i, event in pairs if have[i] != event),
                        min(len(have) - start, len(wanted)))
        start = max(range(len(have)), key=common)
        n = common(start)
        assert n == len(wanted), (cpu, n, wanted[n:n + 3], have[start + n:start + n + 3])


def accounted(stats, path, marks):
    """Decoded plus lost is what the module wrote, and marks are missing only across a loss."""
    with open(stats, encoding="utf-8") as lines:
        written = {key: int(value) for key, value in map(str.split, lines)}
    for cpu in check(path)["machines"][0]["cpus"]:
        print(cpu["cpu"], cpu["decoded"], "decoded", cpu["lost"], "lost")
        assert cpu["decoded"] + cpu["lost"] == written[f"cpu{cpu['cpu']}"], (cpu, written)
        assert cpu["lost"] and len(cpu["gaps"]) > 1 and not cpu["earlier"], cpu
    expected, may_skip = collections.Counter(), collections.Counter()
    for event in dump(path):
        cpu = event["cpu"]
        assert event.get("comm") != "<...>" and event.get("next_comm") != "<...>", event
        if event["event"] == "gap":
            may_skip[cpu] += event["records"]
        elif event["event"] == "mark":
            number = int(event["text"].split()[1])
            assert 0 <= number - expected[cpu] <= may_skip[cpu], event
            expected[cpu], may_skip[cpu] = number + 1, 0
    assert all(0 <= int(marks) - expected[cpu] <= may_skip[cpu] for cpu in may_skip)


def hotplugged(cycles, cpus, path):
    """Each CPU records only while online, samples itself, and keeps each time's last mark."""
    online, counts = {}, collections.Counter()
    for event in dump(path):
        cpu = event["cpu"]
        if event["event"] == "state":
            online[cpu] = event["cause"] in ("start", "online")
            counts[cpu, event["cause"]] += 1
        elif event["event"] in ("sample", "mark"):
            assert online[cpu], event
            counts[cpu, event["event"]] += 1
    for cpu in range(1, int(cpus)):
        assert [counts[cpu, what] for what in ("online", "offline", "mark")] == [int(cycles)] * 3, \
            counts
        assert counts[cpu, "sample"], counts


def apart(seconds, path, *uptimes):
    """Two marks on a silent CPU are as far apart as /proc/uptime around each says, to its 10 ms."""
    events = dump(path)
    first, second = [e for e in events if e["event"] == "mark"]
    a, b, c, d = map(float, uptimes)
    gap = (second["ts"] - first["ts"]) / 1e9
    assert float(seconds) <= c - b - 0.011 <= gap <= d - a + 0.011, (gap, uptimes)
    times = [e["ts"] for e in events if e["cpu"] == first["cpu"]]
    assert max(b - a for a, b in zip(times, times[1:])) >= float(seconds) * 1e9


def victims(stalls, *args):
    """While the host held a thread, its guest CPU's spinner alone did not run."""
    events = dump(*args)
    spinners = {e["cpu"]: e["comm"] for e in events
                if e["event"] == "sched_switch" and e["comm"].startswith("spinner")}
    vcpus = {cpu["vcpu"]["thread"]: cpu["cpu"] for cpu in check(*args)["machines"][1]["cpus"]}
    starts = [e for e in events if e["event"] == "mark" and e["text"].startswith("hold ")]
    ends = [e for e in events if e["event"] == "mark" and e["text"] == "release"]
    assert len(starts) == len(ends) == int(stalls)
    for start, end in zip(starts, ends):
        _, thread, victim = start["text"].split()
        ran = {e.get("comm") for e in events if start["ts"] < e["ts"] < end["ts"]}
        assert spinners[vcpus[int(thread)]] == victim, (start, spinners, vcpus)
        assert set(spinners.values()) - ran == {victim}, (start, ran)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
