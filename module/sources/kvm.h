/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_KVM_H
#define TSYNC_KVM_H

#if IS_ENABLED(CONFIG_KVM)
void tsync_kvm_init(void);
#else
static inline void tsync_kvm_init(void)
{
}
#endif

#endif
