#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Usage: profile.py TEST ARGUMENT...

Judges profiles by what the workloads are known to do, by perf, and by the events that dump prints.
Programs are looked for under ./root.
"""
import collections
import json
import os
import re
import subprocess
import sys

SPLIT = ('three_quarters', 'one_quarter')


def run(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def profile(*arguments):
    return json.loads(run('tsync', 'profile', '--json', '--symfs', 'root', *arguments))


def folded(*arguments, root='root'):
    lines = run('tsync', 'profile', '--folded', '--symfs', root, *arguments).splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(' ', 1) for line in lines)}


def events(*arguments):
    return [json.loads(line) for line in run('tsync', 'dump', '--json', *arguments).splitlines()]


def self_weight(result, *names):
    return sum(row['self'] for row in result['functions'] if row['function'] in names)


def near(what, value, expected, tolerance):
    print(f'# {what}: {value:.1f}, against {expected:.1f}')
    assert abs(value - expected) <= tolerance, what


def test_split(perf_data, *arguments):
    result = profile(*arguments)
    ours = 100 * self_weight(result, SPLIT[0]) / self_weight(result, *SPLIT)
    near('percent in three_quarters', ours, 75, 3)
    if perf_data != '-':
        names = run('perf', 'script', '-f', '-i', perf_data, '--symfs', 'root', '-F', 'ip,sym').split()
        near('the same by perf', 100 * names.count(SPLIT[0]) / sum(map(names.count, SPLIT)), ours, 3)


def test_stack(file, task, pattern, *options):
    """The task's heaviest stack is this one. Starting a program takes time too."""
    stacks = folded('--task', task, file, *options)
    weights = collections.Counter()
    for stack, weight in stacks.items():
        weights[pattern if re.search(pattern, stack) else stack] += weight
    assert weights.most_common(1)[0][0] == pattern, weights.most_common(3)


def test_rebuilt(file):
    """With one bit of its build id changed, the same program is a stranger."""
    program = open('root/rig/bin/profile-load', 'rb').read()
    at = program.index(b'\x03\0\0\0GNU\0') + 8
    os.makedirs('other/rig/bin')
    open('other/rig/bin/profile-load', 'wb').write(
        program[:at] + bytes([program[at] ^ 1]) + program[at + 1:])
    stacks = folded('--task', 'deep', file, root='other')
    assert not any('level' in stack for stack in stacks)
    offset = int(re.search(r';profile-load\+(0x\w+)$', max(stacks, key=stacks.get))[1], 16)
    start, size = re.search(r'(\w+) +(\d+) FUNC .* level6',
                            run('readelf', '-sW', 'root/rig/bin/profile-load')).groups()
    assert 0 <= offset - int(start, 16) < int(size)


def test_kallsyms(file, kallsyms):
    assert folded(file) == folded(file, '--kallsyms', kallsyms)
    rows = [row for row in profile(file)['functions'] if row['kernel']]
    assert sum(row['resolved'] for row in rows) > 0.95 * len(rows)


def test_counters(file):
    """Each marked figure of the kernel's, against the next reading of ours."""
    pending, pairs = {}, collections.defaultdict(list)
    for event in events(file):
        if event['event'] == 'mark':
            name, value = event['text'].split()
            pending[name] = int(value)
        elif event['event'] == 'counter' and event['counter'] in pending:
            pairs[event['counter']].append((pending.pop(event['counter']), event['value']))
    assert len(pairs) == 6, pairs
    for name, ((theirs0, ours0), (theirs1, ours1)) in pairs.items():
        assert theirs1 > theirs0, name
        near(name, ours1 - ours0, theirs1 - theirs0, (theirs1 - theirs0) / 10)


def test_annotations(file):
    found = [(event.get('annotation'), event.get('name'), event.get('value'))
             for event in events(file) if event['event'] == 'mark']
    assert found[-4:] == [('begin', 'outer range', None), ('counter', 'queue', -2.5),
                          ('end', None, None), (None, None, None)], found


def test_overflows(file, function, expected, percent):
    near(f'events in {function}', self_weight(profile('--overflows', file), function),
         int(expected), int(expected) * int(percent) / 100)


def test_pace(file, counter):
    """The busiest stretch between two readings has an event in each nanosecond."""
    readings = [event for event in events(file) if event.get('counter') == counter and 'value' in event]
    near(f'{counter} in 100 ns', max(100 * (b['value'] - a['value']) / (b['ts'] - a['ts'])
                                     for a, b in zip(readings, readings[1:])), 100, 2)


def intervals(host, start, end, cpu=1):
    """The nanoseconds that a CPU spent in a guest, idle, and otherwise."""
    spent, state, last = collections.Counter(), None, start
    for event in events('--from', f'{start}ns', '--to', f'{end}ns', host):
        if event['cpu'] != cpu:
            continue
        spent[state] += event['ts'] - last
        last = event['ts']
        pid = event['next_pid'] if event['event'] == 'sched_switch' else event['pid']
        state = 'guest' if event['event'] == 'kvm_entry' else 'host' if pid else 'idle'
    return spent


def workload_window(host, guest):
    """The middle of the time when the workload ran in the guest."""
    times = [event['ts'] for event in events(host, guest) if event['event'] == 'sample' and
             event['mode'] == 'user' and event['comm'] == 'profile-load']
    start, end = times[len(times) // 10], times[-1]
    return start, end, ('--from', f'{start}ns', '--to', f'{end}ns')


def test_nested(host, guest):
    start, end, window = workload_window(host, guest)
    stacks = folded(*window, host, guest)
    heaviest = max(stacks, key=stacks.get)
    assert re.match(r'[^;]+;CPU 0/KVM;[^;]+;profile-load;.*main;run_split;three_quarters$', heaviest)
    assert not any(stack.endswith('[guest]') for stack in stacks)
    inside = sum(weight for stack, weight in stacks.items()
                 if stack.startswith(';'.join(heaviest.split(';')[:3]) + ';'))
    ran = intervals(host, start, end)['guest']
    near("the guest's stacks, in percent of its runs", 100 * inside / ran, 100, 10)

    # Alone, the host knows only that it was in a guest.
    alone = folded(*window, host)
    assert max(alone, key=alone.get).endswith(';CPU 0/KVM;[guest]')
    assert all(event['pc'] == '0x0' for event in events(host) if event.get('mode') == 'guest')


def test_stolen(host, guest):
    start, end, window = workload_window(host, guest)
    ran = 100 * intervals(host, start, end)['guest'] / (end - start)
    assert ran < 55, 'the hog took too little'
    for what, files in ('with the host', (*window, host, guest)), ('guest alone', (guest,)):
        if len(files) == 1:
            start, end, window = workload_window('--sync=pairing', guest)
            files = (*window, guest)
        charged = self_weight(profile(*files), *SPLIT)
        near(f'percent of the time charged, {what}', 100 * charged / (end - start), ran, 10)


def test_modes(host):
    times = [event['ts'] for event in events(host) if event['event'] == 'kvm_entry']
    spent = intervals(host, times[0], times[-1], cpu=0)
    split = profile('--from', f'{times[0]}ns', '--to', f'{times[-1]}ns', host)['machines'][0]
    sampled = {'guest': split['guest'], 'idle': split['idle'], 'host': split['kernel'] + split['user']}
    for state, ns in sampled.items():
        near(f'percent {state}', 100 * ns / sum(sampled.values()),
             100 * spent[state] / sum(spent.values()), 5)


def test_halts(host, slept):
    halts = [event for event in events(host) if event['event'] == 'kvm_vcpu_wakeup']
    assert sum(event['slept'] == int(slept) for event in halts) > 1000, len(halts)


def test_storm(file, stats):
    last, kinds = {}, collections.Counter()
    for event in events(file):
        assert event['ts'] >= last.get(event['cpu'], 0), event
        last[event['cpu']] = event['ts']
        kinds[event['event']] += 1
    assert kinds['sample'] and kinds['overflow'] and kinds['sched_switch'], kinds
    cpus = json.loads(run('tsync', 'check', '--json', file))['machines'][0]['cpus']
    written = dict(line.split() for line in open(stats))
    for cpu in cpus:
        assert cpu['decoded'] + cpu['lost'] + cpu['earlier'] == int(written[f"cpu{cpu['cpu']}"]), cpu
    print(f"# {kinds['sample']} samples, {kinds['overflow']} overflows")
    profile(file)


if __name__ == '__main__':
    globals()['test_' + sys.argv[1]](*sys.argv[2:])
