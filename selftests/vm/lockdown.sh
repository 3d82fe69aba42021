#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The stream holds kernel addresses, so lockdown closes it. Needs lsm=lockdown; last in its row.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

mount -t securityfs none /sys/kernel/security
load
echo integrity >/sys/kernel/security/lockdown
check "integrity lockdown allows reading" tsync-record snapshot -o /dev/null
echo confidentiality >/sys/kernel/security/lockdown
check "confidentiality does not" refused "locked down" tsync-record snapshot -o /dev/null
finish
