#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Profiling one machine: accuracy, stacks and names, all judged on another machine.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

copy_root /usr/lib/*/libz.so.1
load

# shellcheck disable=SC2086
record split.tsync --sample-hz 997 --stack-depth 16 -- \
	$PERF_RECORD -F 499 -o /tmp/perf.data profile-load split 4000
cp /tmp/perf.data "$OUT"
check "a 75/25 split, on which perf agrees" judge split perf.data split.tsync

# The first is older than the recording, and its file is gone.
cp /rig/bin/profile-load /tmp/early
/tmp/early split 60000 &
until [[ /proc/$!/exe -ef /tmp/early ]]; do sleep 0.05; done
mv /tmp/early "$OUT/root/early"
for name in deep library kernel corrupt brief; do
	ln -s /rig/bin/profile-load /tmp/$name
done
record stacks.tsync --sample-hz 997 --stack-depth 64 -- bash -c "sleep 0.2; kill $!
	/tmp/deep deep 100; /tmp/library library 300; /tmp/kernel kernel 100
	/tmp/brief split 100; /tmp/corrupt corrupt 500" >/dev/null
check "a user stack, frame by frame" judge stack stacks.tsync deep \
	';main;run_deep;level1;level2;level3;level4;level5;level6$'
check "a library from dlopen" judge stack stacks.tsync library ';adler32_z$'
check "a kernel stack, with no file but the recording" judge stack stacks.tsync kernel \
	';kernel;[^[]*;[^;]*_\[k\];.*vfs_read_\[k\];.*(read_(iter_)?zero|__arch_clear_user)_\[k\]'
check "a process that lives for 100 ms" judge stack stacks.tsync brief ';(three_quarters|one_quarter)$'
check "a process that came first, from a deleted file" judge stack stacks.tsync early \
	';(three_quarters|one_quarter)$'
check "broken chains of frames end at the break" judge stack stacks.tsync corrupt \
	';corrupt;(run_corrupt;)?break_chain;level6$'
check "another build of a program gives offsets, not names" judge rebuilt stacks.tsync

echo 16 >$TSYNC_SYS/stack_depth
echo 997 >$TSYNC_SYS/sample_hz
record_host plain.tsync
/tmp/kernel kernel 100 >/dev/null
end_host
echo 0 >$TSYNC_SYS/sample_hz
cat /proc/kallsyms >/tmp/kallsyms && mv /tmp/kallsyms "$OUT"
check "a recording by cat, with --kallsyms" judge stack plain.tsync kernel \
	'vfs_read_\[k\];.*(read_(iter_)?zero|__arch_clear_user)_\[k\]' --kallsyms kallsyms
check "the recorder's symbols are those of the whole list" judge kallsyms stacks.tsync kallsyms
finish
