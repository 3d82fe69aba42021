# SPDX-License-Identifier: GPL-2.0
obj-m := tsync.o

tsync-y := main.o control.o names.o probe.o queue.o reader.o ring.o settings.o stream.o
tsync-y += stack.o sync.o sysfs.o writer.o
tsync-y += sources/irq.o sources/mark.o sources/power.o sources/sampler.o sources/sched.o
tsync-y += sources/counters.o sources/timer.o
tsync-y += $(if $(CONFIG_PERF_EVENTS),sources/pmu.o)
tsync-y += $(if $(CONFIG_KVM),sources/kvm.o)
tsync-y += $(if $(CONFIG_X86),arch/x86.o arch/x86_vectors.o,arch/arm.o)
tsync-y := $(addprefix module/,$(tsync-y))

ccflags-y := -I$(obj)/module -D'pr_fmt(format)=KBUILD_MODNAME ": " format'
# The probes are on the kernel's hottest paths: no ftrace hook in each of them.
ccflags-remove-y := $(CC_FLAGS_FTRACE)

quiet_cmd_features = PROBE   $@
      cmd_features = $(CONFIG_SHELL) $< $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h $(KBUILD_CPPFLAGS) \
	$(KBUILD_CFLAGS) -DMODULE -DKBUILD_MODNAME='"tsync"' > $@ && : $(KERNELRELEASE)

$(obj)/module/features.h: $(src)/module/features.sh FORCE
	$(call if_changed,features)

$(addprefix $(obj)/,$(tsync-y)): $(obj)/module/features.h
targets += module/features.h
