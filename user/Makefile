# SPDX-License-Identifier: GPL-2.0
# Builds tsync and the static tsync-record, in $(O).
O ?= .
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -flto=auto

include flags.mk

objects = $(patsubst %.c,$(O)/%.o,$(1))
RECORD := $(call objects,$(filter-out record/main.c,$(wildcard record/*.c)))
TOOL := $(call objects,$(wildcard $(addsuffix /*.c,cli $(LIBRARY_DIRS))))
ALL := $(RECORD) $(TOOL) $(O)/record/main.o

all: $(O)/tsync $(O)/tsync-record

$(O)/tsync: $(TOOL) $(RECORD)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

$(O)/tsync-record: $(O)/record/main.o $(RECORD)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -o $@ $^

$(TOOL): TSYNC_CFLAGS += $(shell $(PKG_CONFIG) --cflags $(PACKAGES))

$(O)/%.o: %.c Makefile flags.mk
	@mkdir -p $(@D)
	$(CC) $(TSYNC_CFLAGS) -MMD -MP $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

clean:
	$(RM) $(O)/tsync $(O)/tsync-record $(ALL) $(ALL:.o=.d)

-include $(ALL:.o=.d)
.PHONY: all clean
