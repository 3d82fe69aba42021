#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Usage: perfetto.py ARGUMENT...

Exports with those arguments, loads the result into Perfetto's trace processor, and compares
what its SQL finds with what tsync's own commands say. Prints how many of each it compared.
"""
import collections
import json
import re
import subprocess
import sys

from trace_processor import TraceProcessor

ARGUMENTS = sys.argv[1:]
# How the trace processor numbers the CPUs of other machines.
CPUS_PER_MACHINE = 4096


def tsync(*command):
    return subprocess.check_output(["tsync", *command, *ARGUMENTS], text=True)


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def same(what, ours, theirs):
    ours, theirs = collections.Counter(ours), collections.Counter(theirs)
    assert ours == theirs, (f"{what}: only in tsync {list((ours - theirs).items())[:5]}, "
                            f"only in Perfetto {list((theirs - ours).items())[:5]}")
    print(what, sum(ours.values()))


def cpu_times(sql, machines):
    """A task's time on a CPU, less that CPU's interrupts and the time out of its guest."""
    cpus = [(f"{machine['name']} CPU {cpu['cpu']}", CPUS_PER_MACHINE * i + cpu["cpu"], i)
            for i, machine in enumerate(machines) for cpu in machine["cpus"]]
    sql.execute(f"""
        CREATE TABLE cpus(name, cpu, is_guest);
        INSERT INTO cpus VALUES {",".join(f"({quoted(a)}, {b}, {c})" for a, b, c in cpus)};
        CREATE TABLE named AS SELECT ts, dur, depth, slice.name, track.name AS track
            FROM slice JOIN track ON track.id = track_id;
        CREATE PERFETTO TABLE runs AS
            SELECT ts, dur, cpu FROM named JOIN cpus ON track = cpus.name || ' vCPU'
            WHERE named.name = 'guest' AND dur > 0
            UNION ALL SELECT start_ts, end_ts - start_ts, cpu FROM trace_bounds, cpus
            WHERE NOT is_guest;
        CREATE PERFETTO TABLE interrupts AS
            SELECT ts, dur, cpu FROM named JOIN cpus ON track = cpus.name || ' interrupts'
            WHERE depth = 0 AND named.name != 'hrtimer' AND dur > 0;
        CREATE PERFETTO TABLE tasks AS SELECT ts, dur, cpu, tid FROM sched JOIN thread USING (utid)
            WHERE tid != 0 AND dur > 0;
        CREATE VIRTUAL TABLE held USING SPAN_JOIN(tasks PARTITIONED cpu, runs PARTITIONED cpu);
        CREATE PERFETTO TABLE held_rows AS SELECT * FROM held;
        CREATE VIRTUAL TABLE interrupted
            USING SPAN_JOIN(held_rows PARTITIONED cpu, interrupts PARTITIONED cpu)""")
    return sql.select("machine, tid, sum(dur)", f"""
        FROM (SELECT cpu / {CPUS_PER_MACHINE} AS machine, tid, dur FROM held_rows UNION ALL
              SELECT cpu / {CPUS_PER_MACHINE}, tid, -dur FROM interrupted)
        GROUP BY machine, tid HAVING sum(dur)""")


def compare_report(sql, machines):
    times = collections.Counter()
    for i, machine in enumerate(json.loads(tsync("report", "--json"))["machines"]):
        for task in machine["tasks"]:
            times[i, task["pid"]] += task["cpu_ns"]
    same("tasks", [(*task, ns) for task, ns in times.items() if ns], cpu_times(sql, machines))


def compare_names(sql):
    """Of the tasks that ran, by the names that they ended with."""
    theirs = set(sql.select("ifnull(machine_id, 0), tid, name", "FROM thread"))
    ours = {(i, task["pid"], task["task"])
            for i, machine in enumerate(json.loads(tsync("report", "--json"))["machines"])
            for task in machine["tasks"] if task["cpu_ns"] and task["task"].isprintable()}
    same("names", ours, ours & theirs)


def compare_delays(sql):
    delays = json.loads(tsync("why", "--json", "-n", "100"))["delays"]
    rows = sql.select("ts, dur, slice.name, arg_set_id",
                      "FROM slice JOIN track ON track.id = track_id WHERE track.name = 'Delays'")
    causes = collections.Counter()
    for arg_set, ns in sql.select("arg_set_id, int_value", "FROM args WHERE key GLOB 'debug.*'"):
        causes[arg_set] += ns
    same("delays", [(d["start"], d["total_ns"], d["total_ns"]) for d in delays],
         [(ts, dur, causes[arg_set]) for ts, dur, _, arg_set in rows])
    for delay in delays:
        names = [name for ts, _, name, _ in rows if ts == delay["start"]]
        culprit = delay["causes"][0].get("pid")
        assert not culprit or any(f"(pid {culprit})" in name for name in names), (delay, names)


def compare_events(sql, machines):
    index = {machine["name"]: i for i, machine in enumerate(machines)}
    events = collections.defaultdict(list)
    for line in tsync("dump", "--json").split("\n")[:-1]:
        event = json.loads(line)
        events[event.get("annotation", event["event"]) if event["event"] == "mark" else
               event["event"]].append(event)
    on_threads = """FROM slice JOIN thread_track ON thread_track.id = track_id
                    JOIN thread USING (utid) WHERE """
    where = "ts, ifnull(thread.machine_id, 0), tid"

    def places(events):
        return [(event["ts"], index[event["machine"]], event["pid"]) for event in events]

    same("exits", [event["ts"] for event in events["kvm_exit"] if "vcpu" in event],
         [ts for ts, in sql.select("ts", "FROM slice WHERE name GLOB 'exit: *' AND ts > "
                                   "(SELECT min(ts) FROM sched)")])
    same("marks", places(events["mark"]), sql.select(where, on_threads + "dur = 0"))
    same("ranges", places(e for e in events["begin"]),
         sql.select(where, on_threads + "dur > 0 AND ts > (SELECT min(ts) FROM sched)"))
    same("values", [(e["ts"], e["value"]) for e in events["counter"] if "text" in e],
         sql.select("ts, value", "FROM counter JOIN process_counter_track t ON t.id = track_id"))
    same("levels",
         [(e["ts"], e["value"]) for e in events["counter"] if e.get("counter") == "memory"],
         sql.select("ts, value", "FROM counter JOIN counter_track t ON t.id = track_id "
                    "WHERE name GLOB '* memory'"))
    same("samples", places(e for e in events["sample"] + events["overflow"] if e["mode"] != "idle"),
         sql.select(where, "FROM perf_sample JOIN thread USING (utid) WHERE callsite_id NOT NULL"))
    same("losses", [(e["ts"], f"lost {e['records']} records") for e in events["gap"]
                    if e["cause"] == "lost"],
         sql.select("ts, name", "FROM slice WHERE name GLOB 'lost * records'"))


def compare_stacks(sql):
    """Every named function that `tsync profile` finds under another is so in Perfetto."""
    theirs = set(sql.select("caller.name, callee.name", """
        FROM stack_profile_callsite a JOIN stack_profile_callsite b ON b.parent_id = a.id
        JOIN stack_profile_frame caller ON caller.id = a.frame_id
        JOIN stack_profile_frame callee ON callee.id = b.frame_id"""))
    names = {name for pair in theirs for name in pair}
    folded = subprocess.run(["tsync", "profile", "--folded", *ARGUMENTS], capture_output=True,
                            text=True).stdout
    ours = set()
    for line in folded.splitlines():
        frames = [re.sub(r"_\[k\]$", "", frame) for frame in line.rsplit(" ", 1)[0].split(";")]
        ours.update(pair for pair in zip(frames, frames[1:]) if names.issuperset(pair))
    same("calls", ours & theirs, theirs)


def main():
    tsync("export", "--format", "perfetto", "-o", "export.pftrace")
    sql = TraceProcessor("export.pftrace")
    errors = sql.select("name, value", "FROM stats WHERE value > 0 AND severity != 'info'")
    assert not errors, errors
    unfinished = sql.select("name", "FROM slice WHERE dur < 0")
    assert not unfinished, unfinished
    machines = json.loads(tsync("check", "--json"))["machines"]
    compare_report(sql, machines)
    if "--to" not in ARGUMENTS:
        compare_names(sql)
    compare_delays(sql)
    compare_events(sql, machines)
    compare_stacks(sql)


main()
