# SPDX-License-Identifier: GPL-2.0
# Builds the fuzzer and its seed writer in $(O). run.sh runs this from the top of the tree.

include user/flags.mk

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := $(TSYNC_CFLAGS) -MMD -MP -w -O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link -I. \
	 $(shell pkg-config --cflags $(PACKAGES))
LIBS := $(shell pkg-config --libs $(PACKAGES)) -lm

objects = $(patsubst %.c,$(O)/%.o,$(filter-out %/main.c,$(wildcard $(1))))
TOOL := $(call objects,user/*/*.c user/lib/*/*.c)
SUPPORT := $(call objects,selftests/native/support/*.c)

all: $(O)/fuzz $(O)/seeds

$(O)/fuzz: $(O)/selftests/fuzz/fuzz.o $(TOOL)
	clang $(SANITIZE) -fsanitize=fuzzer $^ -o $@ $(LIBS)

$(O)/seeds: $(O)/selftests/fuzz/seeds.o $(TOOL) $(SUPPORT)
	clang $(SANITIZE) $^ -o $@ $(LIBS)

$(O)/%.o: %.c
	mkdir -p $(@D)
	clang $(FLAGS) -c $< -o $@

-include $(TOOL:.o=.d) $(SUPPORT:.o=.d) $(wildcard $(O)/selftests/fuzz/*.d)
