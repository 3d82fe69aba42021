/* SPDX-License-Identifier: GPL-2.0 */
/* The little of the kernel that the ring needs, so that it builds and runs in user space. */
#ifndef TSYNC_TEST_KERNEL_H
#define TSYNC_TEST_KERNEL_H

#include <string.h>

#include "../../../user/lib/base.h"

#define ____cacheline_aligned __attribute__((aligned(64)))

#define cpu_to_le16 __cpu_to_le16
#define cpu_to_le32 __cpu_to_le32
#define cpu_to_le64 __cpu_to_le64
#define le32_to_cpu __le32_to_cpu

#define max_t(type, a, b) MAX((type)(a), (type)(b))
#define round_up(value, step) ((((value) + (step)) - 1) & ~((step) + ~0U))

#define READ_ONCE(object) __atomic_load_n(&(object), __ATOMIC_RELAXED)
#define WRITE_ONCE(object, value) __atomic_store_n(&(object), value, __ATOMIC_RELAXED)
/* The ring's barriers, as C11 has them. */
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
/* Likewise. */
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
/* Fences of those kinds are at least as strong as these. */
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
/* Likewise. */
#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)

#include "../../../module/ring.h"

#endif
