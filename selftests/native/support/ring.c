// SPDX-License-Identifier: GPL-2.0
/* The module's own ring, in user space. */
#include "kernel.h"

#include "../../../module/ring.c"
