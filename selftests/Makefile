# SPDX-License-Identifier: GPL-2.0
#
# The programs that run inside the test machines. rig/build.sh calls this with OUTPUT, and with
# KSELFTEST naming tools/testing/selftests of a kernel source tree.

TEST_PROGS := $(wildcard vm/*.sh)
TEST_GEN_PROGS := $(basename $(wildcard vm/*.c))
TEST_GEN_FILES := $(basename $(wildcard helpers/*.c bench/*.c))
TEST_GEN_FILES += rig/init rig/channel-run rig/channel-serve

# Frame pointers let the profiling tests walk the workloads' stacks.
CFLAGS += -O2 -g -fno-omit-frame-pointer -Wall -pthread -I.. -isystem $(KSELFTEST)
CFLAGS += -D_FILE_OFFSET_BITS=64
LDLIBS += -lm
LOCAL_HDRS := $(wildcard ../uapi/*.h vm/*.h helpers/*.h bench/*.h rig/*.h)

include $(KSELFTEST)/lib.mk

$(shell mkdir -p $(addprefix $(OUTPUT)/,vm helpers bench rig))

$(OUTPUT)/rig/channel-run $(OUTPUT)/rig/channel-serve: rig/channel.c
# init runs before there are libraries, and static programs start faster.
$(OUTPUT)/rig/%: LDFLAGS += -static
